"""The tables of a study archive.

A row has its model's fields, so a new field travels with no change here: an older archive gives
it its default. A new model must be added to `PARTS`, with the version that it came in. Rows are
numbered from 1 in the order of their ids, since that order decides which answers count, and refer
to each other by those numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import Field, Model, Q, QuerySet

from annotate.accounts.models import User
from annotate.crowd.models import CODES, Participant, StudyLink
from annotate.rating import models as rating
from annotate.runs.models import Corpus, Job, Key, Trigger
from annotate.studies import models as studies
from annotate.studies.models import Study

FORMAT, VERSION = "keylore.study", 2


def store_of(run: int) -> str:
    """The member that holds a run's triggers, by the run's number in the archive."""
    return "triggers.store" if run == 1 else f"triggers-{run}.store"


@dataclass(frozen=True)
class Part:
    name: str
    model: type[Model]
    of: Callable[[Study], Q]
    without: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    since: int = 1
    """Archives of an earlier version lack it."""

    @property
    def member(self) -> str:
        return f"{self.name}.jsonl"

    @property
    def fields(self) -> "list[Field[Any, Any]]":
        return [
            field
            for field in self.model._meta.concrete_fields
            if not field.primary_key
            and field.name not in self.without
            and (not self.only or field.name in self.only)
        ]

    def rows(self, study: Study) -> QuerySet[Any]:
        chosen = self.model._base_manager.filter(self.of(study))
        return self.model._base_manager.filter(pk__in=chosen.values("pk")).order_by("pk")


def _under(path: str, **also: Any) -> Callable[[Study], Q]:
    return lambda study: Q(**{path: study.pk}, **also)


def _of_runs(path: str) -> Callable[[Study], Q]:
    return lambda study: Q(**{f"{path}__in": [run.pk for run in study.runs]})


def _people(study: Study) -> Q:
    adjudicators = studies.Adjudication.objects.filter(task__study=study).values("user")
    return (
        Q(pk__in=study.members.values("user"))
        | Q(pk__in=adjudicators)
        | Q(pk__in=study.events.values("by"))
    )


def _ended(study: Study) -> Q:
    return Q(task__study=study) & (~Q(state="open") | Q(annotations__isnull=False))


PEOPLE = Part("people", User, _people, only=("username", "is_model"))
# Each comes after those it refers to. Drafts, reservations, passwords and corpus files stay behind,
# and public ids are drawn afresh, so that one archive can be imported twice.
PARTS = (
    PEOPLE,
    Part("corpus", Corpus, _of_runs("jobs"), only=("name", "credit", "options")),
    Part(
        "run",
        Job,
        _of_runs("pk"),
        only=(
            *("name", "model", "revision", "dtype", "layers", "corpus", "corpus_options"),
            *("options", "header", "started_at", "finished_at"),
        ),
    ),
    Part("keys", Key, _of_runs("run")),
    Part("triggers", Trigger, _of_runs("key__run")),
    Part("study", Study, _under("pk"), without=("importing", "archived")),
    Part("other_runs", studies.OtherRun, _under("study"), since=2),
    Part("members", studies.Member, _under("study")),
    Part(
        "unblindings",
        studies.Unblinding,
        lambda study: Q(study=study, user__memberships__study=study),
    ),
    Part("guidelines", studies.Guideline, _under("study")),
    Part("practice_keys", studies.PracticeKey, _under("study")),
    Part("tasks", studies.Task, _under("study")),
    Part(
        "assignments",
        studies.Assignment,
        _ended,
        without=("public_id", "reserved_until", "draft", "revision", "writer"),
    ),
    Part("annotations", studies.Annotation, _under("assignment__task__study")),
    Part("patterns", studies.Pattern, _under("annotation__assignment__task__study")),
    Part("adjudications", studies.Adjudication, _under("task__study")),
    Part("adjudicated_patterns", studies.AdjudicatedPattern, _under("adjudication__task__study")),
    Part(
        "verifications",
        studies.Verification,
        _under("member__study", submitted_at__isnull=False),
        without=("public_id",),
    ),
    Part("exclusions", studies.Exclusion, _under("study"), since=2),
    Part("history", studies.Event, _under("study"), since=2),
    # Participants' ids are in another table, which stays behind with all that opens or pays.
    Part(
        "links",
        StudyLink,
        _under("study"),
        without=("secret", "redirect_url", *CODES.values()),
        since=2,
    ),
    Part("participants", Participant, _under("link__study"), since=2),
    # With no admin and no lease, no worker takes up a job that was under way.
    Part(
        "model_jobs",
        rating.RatingJob,
        _under("member__study"),
        without=("created_by", "worker", "lease_until"),
        since=2,
    ),
    Part("model_answers", rating.ModelAnswer, _under("member__study"), since=2),
    Part("model_requests", rating.Exchange, _under("job__member__study"), since=2),
)


def target_of(field: "Field[Any, Any]") -> Any:
    """The table that a foreign key points at, or None for any other field."""
    related: Any = field.related_model
    return related._meta.concrete_model if related else None
