"""A model rater's answers on its superset: the study's keys, and more of the run's at random."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotate.rating.models import ModelAnswer, RatingJob
from annotate.runs.models import Key
from annotate.studies.answers import Status, study_answers
from annotate.studies.models import Assignment, Member, Study
from annotate.studies.patterns import PatternData


class RatedKey(NamedTuple):
    """A real key. No `patterns` means "no pattern", and None that there is no answer."""

    key: int
    """The id of its `Key`."""
    run: int
    layer: int
    number: int
    """Its index in the layer."""
    size: int
    last_token_share: float | None
    task: int | None
    """None for a key that people are not asked about."""
    hand_picked: bool | None
    """As on its task. False for a key that has none."""
    patterns: list[PatternData] | None
    failed: bool


@dataclass(frozen=True)
class Superset:
    """Each list is in the order of layers and indexes."""

    member: Member
    answered: list[RatedKey]
    failed: list[RatedKey]
    waiting: list[RatedKey]
    """Not asked about yet. Keys are asked about in a random order, so these are a random part."""


def model_raters(study: Study, *, with_excluded: bool = False) -> QuerySet[Member]:
    """Those that label, whether built in or through the API."""
    verifiers = RatingJob.objects.filter(work=RatingJob.Work.VERIFY).values("member")
    raters = study.members.filter(user__is_model=True).exclude(pk__in=verifiers)
    return raters if with_excluded else raters.filter(excluded=False)


def read_superset(study: Study, member: Member, *, with_excluded: bool = False) -> Superset:
    """Decoys are left out, and so are excluded keys unless it is read `with_excluded`.

    A rater that works through the API has only the study's keys, and its skips are its failures.
    """
    own = member.model_answers.all()
    answers: dict[int, list[PatternData]] = {}
    failed: set[int] = set()
    for key, state, answer in own.values_list("key", "state", "answer"):
        if state == ModelAnswer.State.ANSWERED:
            answers[key] = [PatternData(**pattern) for pattern in answer or ()]
        elif state == ModelAnswer.State.FAILED:
            failed.add(key)

    tasks = study.tasks.filter(key__decoy="")
    of_key = {row[0]: row[1:] for row in tasks.values_list("key", "id", "hand_picked")}
    key_of = {task: key for key, (task, _) in of_key.items()}
    for each in study_answers(study, excluding=()):
        if each.member_id == member.pk and each.status is Status.MODEL and each.task_id in key_of:
            answers[key_of[each.task_id]] = each.patterns
    skipped = member.assignments.filter(state=Assignment.State.SKIPPED)
    failed.update(skipped.values_list("task__key", flat=True))

    keys = Key.objects.filter(
        Q(pk__in=tasks.values("key")) | Q(pk__in=own.filter(drawn=True).values("key"))
    )
    if not with_excluded:
        keys = keys.exclude(pk__in=tasks.filter(excluded=True).values("key"))
    found = Superset(member, [], [], [])
    for row in keys.values_list("id", "run", "layer", "index", "size", "last_token_share"):
        patterns = answers.get(key := row[0])
        lost = patterns is None and key in failed
        rated = RatedKey._make((*row, *of_key.get(key, (None, False)), patterns, lost))
        group = found.failed if lost else found.waiting if patterns is None else found.answered
        group.append(rated)
    return found
