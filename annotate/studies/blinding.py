"""Who may see layers, decoys and other people's answers.

Views declare what they reveal (`annotate.web.reveals`), and `guard` decides. It never unblinds
anyone: only `unblind` does, and only a POST reaches that.

A person is told what looking will cost, and chooses. A script cannot be asked. It is refused if
its owner is a blind rater, or an admin who could still become one. Otherwise it reads, and the
`Look` that is left unblinds its owner only if they are later made a rater.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from rest_framework.request import Request

from annotate.accounts.access import Researchers, person
from annotate.accounts.models import User
from annotate.runs.key_spaces import maybe_same_weights
from annotate.runs.models import Job, Key
from annotate.studies.models import Assignment, Look, Member, Study, Task, Unblinding
from annotate.studies.shared_keys import SharedKeys, drawing_on, places_of
from annotate.web.reveals import AnyRequest


@dataclass(frozen=True)
class Cost:
    """What someone gives up by looking."""

    studies: list[Study]
    """They would be unblinded in these."""
    jobs: list[Job]
    """They could not label the keys of these blind in a study made later."""

    def __bool__(self) -> bool:
        return bool(self.studies or self.jobs)


class Blind(PermissionDenied):
    """The API answers 403. A page offers the choice, through `BlindMiddleware`."""

    def __init__(self, cost: Cost) -> None:
        names = ", ".join(f"“{study.name}” (study {study.pk})" for study in cost.studies)
        routes = " and ".join(f"/api/v1/studies/{study.pk}/unblind/" for study in cost.studies)
        super().__init__(
            f"You are still blind in {names}, and this would show what raters must not see. "
            f"Unblind yourself first, with a POST to {routes}. Labels that you make afterwards "
            "will not count."
            if cost.studies
            else "This would show keys that you could still label blind. Open the run's keys in "
            "the browser to choose, or use a token."
        )
        self.cost = cost


def is_unblinded(user: User, study: Study) -> bool:
    """Whether a label that `user` makes now must be flagged."""
    return Unblinding.objects.filter(user=user, study=study).exists()


def seen_by(study: Study) -> QuerySet[User]:
    """Those who are unblinded, and those who would be as raters, since their script has read it."""
    return User.objects.filter(
        Q(pk__in=study.unblindings.values("user")) | Q(pk__in=study.looks.values("user"))
    )


def has_seen(user: User, study: Study) -> bool:
    return seen_by(study).filter(pk=user.pk).exists()


def guard(request: AnyRequest, shown: Sequence[Study | Job], **_: Any) -> None:
    """Let a view that `reveals` these go on, or raise."""
    user = person(request)
    if not user.is_researcher:
        raise PermissionDenied(Researchers.message)
    cost = cost_of(user, shown)
    if refused := _to_be_asked(request, cost):
        raise Blind(refused)
    if cost:
        _note(user, cost)


def hiding(request: AnyRequest, study: Study) -> bool:
    """Whether `guard` would refuse the study's results."""
    return bool(_to_be_asked(request, cost_of(person(request), [study])))


def cost_of(user: User, shown: Iterable[Study | Job]) -> Cost:
    unseen = Study.objects.exclude(unblindings__user=user).order_by("id")
    studies: list[Study] = []
    jobs: list[Job] = []
    for each in shown:
        if isinstance(each, Study):
            studies += _given_away(each, unseen, user)
            continue
        # A prompt finds any key of the model, at either end, whichever run it was typed under.
        studies += unseen.filter(drawing_on(Job.objects.filter(maybe_same_weights(each))))
        source = each.source_run or each
        if (source.is_run or source.about.reuses_triggers) and _has_new_keys(source, user):
            jobs.append(source)
    return Cost(list(dict.fromkeys(studies)), list(dict.fromkeys(jobs)))


def unblind(user: User, studies: Iterable[Study], jobs: Iterable[Job] = ()) -> None:
    """It cannot be undone. The slots that they held go to people whose answers can count."""
    studies = list(studies)
    with transaction.atomic():
        rows = [Unblinding(user=user, study=study) for study in studies]
        Unblinding.objects.bulk_create(rows, ignore_conflicts=True)
        looks = [Look(user=user, job_id=job.pk, agreed=True) for job in jobs]
        Look.objects.bulk_create(looks, ignore_conflicts=True)
        held = Assignment.objects.filter(member__user=user, member__study__in=studies)
        held.exclude(reserved_until=None).update(reserved_until=None)


def _to_be_asked(request: AnyRequest, cost: Cost) -> Cost:
    if not cost or not _from_a_script(request):
        return cost
    at_stake = Study.objects.filter(_must_choose(person(request)))
    return Cost(list(at_stake.filter(pk__in=[study.pk for study in cost.studies])), [])


def _from_a_script(request: AnyRequest) -> bool:
    """A script may sign in with a password too, but only a browser also calls itself Mozilla."""
    if not isinstance(request, Request):
        return False
    return bool(request.auth) or not request.headers.get("User-Agent", "").startswith("Mozilla/")


def _must_choose(user: User) -> Q:
    """On studies. A closed one counts for its raters, since it can be reopened."""
    own = Member.objects.filter(study=OuterRef("pk"), user=user)
    rates = Q(Exists(own.filter(active=True)))
    if not user.is_admin:
        return rates
    # In a small lab the admin labels too, and a stray call must not cost them that.
    read = Look.objects.filter(study=OuterRef("pk"), user=user)
    return rates | Q(~Exists(own), ~Exists(read), ~Q(state=Study.State.CLOSED), open_to_all=True)


def _given_away(study: Study, unseen: QuerySet[Study], user: User) -> list[Study]:
    """A study's results also give away its runs' decoys, and its keys wherever else they are."""
    same_run, shared = drawing_on(study.runs), SharedKeys(study)
    exposed = list(unseen.filter(same_run))
    if others := shared.studies.filter(pk__in=unseen).exclude(same_run):
        withheld = set(user.withheld.values_list("task", flat=True))
        for other in others:
            if shared.tasks(key for key, task in places_of(other).items() if task not in withheld):
                exposed.append(other)
    return exposed


def _has_new_keys(job: Job, user: User) -> bool:
    if job.looks.filter(user=user, agreed=True).exists():
        return False
    seen = Task.objects.filter(key=OuterRef("pk"), study__unblindings__user=user)
    # An imported analysis has no rows of keys. A flagged key is one that studies seldom take.
    new = Key.objects.filter(~Exists(seen), run=job.pk, decoy="", flags=[])
    return not job.is_run or new.exists()


def _note(user: User, cost: Cost) -> None:
    """Only what is new, so that a script that polls never holds up an annotator's save."""
    known = set(user.looks.values_list("study", "job"))
    wanted = [(each.pk, None) for each in cost.studies] + [(None, each.pk) for each in cost.jobs]
    new = [Look(user=user, study_id=s, job_id=j) for s, j in wanted if (s, j) not in known]
    Look.objects.bulk_create(new, ignore_conflicts=True)
