"""How far a study has come. It tells no task from another, so blind raters may see it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean, median

from django.db.models import Count, Max, Sum
from django.utils import timezone

from annotate.stats.categories import Pattern, categorise
from annotate.studies.answers import Answer, Status, study_answers
from annotate.studies.models import (
    Annotation,
    Assignment,
    Member,
    Study,
    Verification,
    WithheldTask,
)
from annotate.studies.patterns import masks_of


@dataclass(slots=True)
class RaterProgress:
    member: int
    username: str
    is_model: bool
    active: bool
    unblinded: bool
    excluded: bool
    labelled: int = 0
    """Tasks answered, whether or not the answer counts. Practice is apart."""
    counted: int = 0
    skipped: int = 0
    reserved: int = 0
    verified: int = 0
    median_seconds: float | None = None
    """Active time for a task, revisions included."""
    practice_done: int = 0
    practice_agreement: float | None = None
    """The share of a practice key's prefixes put in the same category as its answer has them."""


@dataclass(frozen=True, slots=True)
class Progress:
    tasks: int
    """Keys and decoys together."""
    complete: int
    given_up: int
    """Tasks that are short of answers because every rater who could give one skipped."""
    short_of_raters: int
    """Tasks that cannot be completed until someone else joins."""
    finished: bool
    answers_wanted: int
    answers_counted: int
    reserved: int
    skips: int
    median_seconds: float | None
    seconds_left: float | None
    """Of everyone's work together, at the median pace."""
    practice_keys: int
    raters: list[RaterProgress]


def answer_counts(study: Study) -> tuple[int, int]:
    """How many answers count, and how many the study wants."""
    counted = sum(a.status is Status.COUNTED for a in study_answers(study, patterns=False))
    wanted = study.tasks.filter(excluded=False).aggregate(total=Sum("wanted", default=0))
    return counted, wanted["total"]


def study_progress(study: Study) -> Progress:
    answers = study_answers(study, patterns=False)
    practice_tasks = list(study.tasks.filter(practice__active=True).values_list("id", flat=True))
    practised = study_answers(study, practice_tasks)
    turns = Assignment.objects.filter(task__study=study, task__practice=None)
    ended = list(
        turns.exclude(state=Assignment.State.OPEN).values_list("task_id", "member_id", "state")
    )
    # Whoever verified a key has read an answer to it, so they have had their turn too.
    verifiers = Verification.objects.filter(member__study=study)
    verified = set(verifiers.values_list("annotation__assignment__task_id", "member_id"))
    # And so has anyone from whom it is withheld.
    withheld = WithheldTask.objects.filter(task__study=study, user__memberships__study=study)
    verified.update(withheld.values_list("task", "user__memberships"))
    # Read after what raters have done, so that none who did anything is missing.
    raters = _raters(study)
    counted: Counter[int] = Counter()
    for answer in answers:
        if answer.status is Status.COUNTED:
            counted[answer.task_id] += 1
            raters[answer.member_id].counted += 1

    people = {pk for pk, r in raters.items() if not (r.is_model or r.excluded)}
    able = {pk for pk in people if raters[pk].active and not raters[pk].unblinded}
    had_turn = Counter(task for task, member in verified if member in able)
    skips: Counter[int] = Counter()
    for task, member, state in ended:
        had_turn[task] += member in able
        if state == Assignment.State.SKIPPED:
            raters[member].skipped += 1
            skips[task] += member in people
        else:
            raters[member].labelled += 1

    wanted = dict(study.tasks.filter(practice=None, excluded=False).values_list("id", "wanted"))
    missing = {task: n - counted[task] for task, n in wanted.items() if counted[task] < n}
    given_up = {t for t, n in missing.items() if had_turn[t] == len(able) and skips[t] >= n}
    left = {task: n for task, n in missing.items() if task not in given_up}
    _add_practice(study, practised, raters)
    pace = _add_times(study, raters)
    return Progress(
        tasks=len(wanted),
        complete=len(wanted) - len(missing),
        given_up=len(given_up),
        short_of_raters=sum(len(able) - had_turn[t] + skips[t] < n for t, n in left.items()),
        finished=not left,
        answers_wanted=sum(wanted.values()),
        answers_counted=counted.total(),
        reserved=sum(rater.reserved for rater in raters.values()),
        skips=sum(skips[task] for task in wanted),
        median_seconds=pace,
        seconds_left=None if pace is None else pace * sum(left.values()),
        practice_keys=len(practice_tasks),
        raters=sorted(raters.values(), key=lambda rater: rater.username),
    )


def _raters(study: Study) -> dict[int, RaterProgress]:
    unblinded = set(study.unblindings.values_list("user_id", flat=True))
    held = Assignment.objects.filter(
        member__study=study, state=Assignment.State.OPEN, reserved_until__gt=timezone.now()
    )
    reserved = Counter(held.values_list("member_id", flat=True))
    checks = Verification.objects.filter(member__study=study, submitted_at__isnull=False)
    verified = dict(checks.values_list("member_id").annotate(Count("id")))
    return {
        member.pk: RaterProgress(
            member=member.pk,
            username=member.user.username,
            is_model=member.user.is_model,
            active=member.active and member.user.is_active,
            unblinded=member.user_id in unblinded,
            excluded=member.excluded,
            reserved=reserved[member.pk],
            verified=verified.get(member.pk, 0),
        )
        for member in Member.objects.filter(study=study).select_related("user")
    }


def _add_times(study: Study, raters: dict[int, RaterProgress]) -> float | None:
    """Give each rater their median time, and return that of the people who count."""
    timed = Annotation.objects.filter(
        assignment__task__study=study, assignment__task__practice=None, active_seconds__isnull=False
    )
    times = defaultdict(list)
    # A revision's time includes that of the submissions before it.
    for member, _, seconds in timed.values_list("assignment__member_id", "assignment_id").annotate(
        Max("active_seconds")
    ):
        times[member].append(seconds)
    people = []
    for member, rater in raters.items():
        if times[member]:
            rater.median_seconds = median(times[member])
            people += [] if rater.is_model or rater.excluded else times[member]
    return median(people) if people else None


def practice_scores(study: Study, answers: list[Answer]) -> list[float]:
    """For each answer to a practice key, the share of its prefixes in the given category."""
    expected = {
        task: categorise([Pattern.of(p["kind"], p["ranks"]) for p in answer], len(prefixes))
        for task, answer, prefixes in study.practice_keys.values_list("task", "answer", "prefixes")
    }
    scores = []
    for answer in answers:
        right = expected[answer.task_id]
        given = categorise(masks_of(answer.patterns), len(right))
        scores.append(fmean(a == b for a, b in zip(given, right, strict=True)))
    return scores


def _add_practice(study: Study, answers: list[Answer], raters: dict[int, RaterProgress]) -> None:
    scores: dict[int, dict[int, float]] = defaultdict(dict)
    for answer, score in zip(answers, practice_scores(study, answers), strict=True):
        # The first try: any other was made after seeing the answer.
        scores[answer.member_id].setdefault(answer.task_id, score)
    for member, by_task in scores.items():
        raters[member].practice_done = len(by_task)
        raters[member].practice_agreement = fmean(by_task.values())
