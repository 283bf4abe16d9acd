"""Where raters differ: the queue for adjudication, and one key's answers side by side."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from django.db import models

from annotate.stats.categories import categorise
from annotate.stats.disagreement import disagreement
from annotate.stats.matching import match_patterns, match_tally
from annotate.studies.answers import (
    Answer,
    FinalAnswer,
    Status,
    counted_answers,
    final_answers,
    study_answers,
)
from annotate.studies.models import Adjudication, Annotation, Assignment, Study, Task
from annotate.studies.patterns import masks_of

_LAYOUT = re.compile(r"[\n\r\t]|^ {2}")


class Show(models.TextChoices):
    WAITING = "waiting", "To adjudicate"
    ADJUDICATED = "adjudicated"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Dispute:
    task: int
    layer: int
    index: int
    answers: int
    wanted: int
    skips: int
    disagreement: float | None
    """The share of prefixes that two raters put in different categories, averaged over pairs."""
    unmatched_patterns: int
    """Patterns with no counterpart in the other rater's answer, summed over pairs."""
    adjudicated: bool
    outdated: bool
    """An answer has begun, or ceased, to count since the adjudication."""


@dataclass(frozen=True, slots=True)
class ShownPattern:
    label: str
    description: str
    kind: str
    basis: str
    ranks: list[int]
    matches: list[str]
    """The labels of other raters' patterns that cover much the same prefixes."""


@dataclass(frozen=True, slots=True)
class ShownAnswer:
    label: str
    """A letter, dealt anew for each key."""
    note: str
    patterns: list[ShownPattern]


@dataclass(frozen=True, slots=True)
class Row:
    rank: int
    opening: str
    last_token: str
    categories: list[str]
    """One for each answer."""
    disputed: bool
    role: str = ""

    @property
    def opens(self) -> bool:
        """Whether it is shown by its end, and whole on request."""
        return len(self.opening) > 600 or bool(_LAYOUT.search(self.opening))

    @property
    def has_blank_end(self) -> bool:
        return self.last_token.isspace() or bool(_LAYOUT.search(self.last_token))


@dataclass(frozen=True, slots=True)
class Comparison:
    answers: list[ShownAnswer]
    rows: list[Row]
    """Disputed prefixes first, and then by rank."""
    skip_reasons: list[str]
    final: FinalAnswer | None
    latest_answer: int
    """Names the answers shown, so that one that arrives meanwhile is not passed over."""


def real_tasks(study: Study) -> models.QuerySet[Task]:
    """Decoys and excluded keys enter no layer's figures, so they are not adjudicated.

    Only patterns are, so a study of questions only has nothing to adjudicate.
    """
    tasks = study.tasks.filter(key__decoy="", excluded=False)
    return tasks if study.asks_patterns else tasks.none()


def disputes(study: Study, show: str = Show.WAITING) -> list[Dispute]:
    """Keys that have an answer or a skip, the most disputed first."""
    counted = counted_answers(study)
    in_order = Adjudication.objects.filter(task__study=study).only(
        "task", "answer_count", "created_at"
    )
    standing = {final.task_id: final for final in in_order}
    to_adjudicated = Annotation.objects.filter(
        assignment__task__study=study, assignment__task__adjudications__isnull=False
    )
    submitted = dict(to_adjudicated.values_list("id", "submitted_at"))
    skips = Counter(_skips(study).values_list("task_id", flat=True))
    reshuffled = _changed_by_exclusions(study, standing.values(), counted)
    found = []
    for task, layer, index, size, wanted in real_tasks(study).values_list(
        "id", "key__layer", "key__index", "key__size", "wanted"
    ):
        answers, final = counted.get(task, []), standing.get(task)
        outdated = final is not None and (
            len(answers) > final.answer_count
            or task in reshuffled
            or any(submitted[answer.id] > final.created_at for answer in answers)
        )
        belongs = {
            Show.WAITING: outdated or (bool(answers) and final is None),
            Show.ADJUDICATED: final is not None,
            Show.SKIPPED: skips[task] > 0,
        }
        if belongs[Show(show)]:
            assert index is not None
            masks = [masks_of(answer.patterns) for answer in answers]
            tallies = [match_tally(*pair) for pair in combinations(masks, 2)]
            found.append(
                Dispute(
                    task=task,
                    layer=layer,
                    index=index,
                    answers=len(answers),
                    wanted=wanted,
                    skips=skips[task],
                    disagreement=disagreement(masks, size),
                    unmatched_patterns=sum(t.patterns - 2 * t.matches for t in tallies),
                    adjudicated=final is not None,
                    outdated=outdated,
                )
            )
    return sorted(
        found,
        key=lambda d: (d.disagreement is None, -(d.disagreement or 0), -d.unmatched_patterns),
    )


def compare(task: Task) -> Comparison:
    """The answers that count, in an order that says nothing of who gave them."""
    assert task.key is not None
    answers = counted_answers(task.study, [task.pk]).get(task.pk, [])
    random.Random(f"{task.study.seed}:{task.pk}").shuffle(answers)
    notes = dict(Annotation.objects.filter(assignment__task=task).values_list("id", "note"))
    masks = [masks_of(answer.patterns) for answer in answers]
    shown = [_shown(answer, _letter(n), notes[answer.id]) for n, answer in enumerate(answers)]
    for one, other in combinations(range(len(answers)), 2):
        for match in match_patterns(masks[one], masks[other]):
            first, second = shown[one].patterns[match.first], shown[other].patterns[match.second]
            first.matches.append(second.label)
            second.matches.append(first.label)

    categories = [categorise(patterns, task.key.size) for patterns in masks]
    rows = []
    for trigger in task.key.triggers.filter(rank__lt=task.key.size):
        given = [each[trigger.rank] for each in categories]
        token = trigger.prefix[trigger.last_token_start :]
        last = token if _LAYOUT.search(token) else token.lstrip() or token
        opening = trigger.prefix.removesuffix(last)
        rows.append(Row(trigger.rank, opening, last, given, len(set(given)) > 1, trigger.role))
    return Comparison(
        answers=shown,
        rows=sorted(rows, key=lambda row: not row.disputed),
        skip_reasons=sorted(
            _skips(task.study).filter(task=task).values_list("skip_reason", flat=True)
        ),
        final=final_answers(task.study, [task.pk]).get(task.pk),
        latest_answer=max((answer.id for answer in answers), default=0),
    )


def _changed_by_exclusions(
    study: Study, finals: Iterable[Adjudication], counted: dict[int, list[Answer]]
) -> set[int]:
    """The tasks where other answers would count, were the exclusions as at their adjudication."""
    spans = list(study.exclusions.exclude(member=None).values_list("member", "at", "undone_at"))
    now = {member for member, _, undone in spans if undone is None}
    by_excluded = defaultdict(set)
    for final in finals:
        made = final.created_at
        then = {member for member, at, undone in spans if at <= made <= (undone or made)}
        if then != now:
            by_excluded[frozenset(then)].add(final.task_id)
    changed = set()
    for excluded, tasks in by_excluded.items():
        answers = study_answers(study, patterns=False, excluding=excluded)
        before = {(a.task_id, a.id) for a in answers if a.status is Status.COUNTED}
        after = {(task, answer.id) for task in tasks for answer in counted.get(task, [])}
        changed |= tasks & {task for task, _ in before ^ after}
    return changed


def _skips(study: Study) -> models.QuerySet[Assignment]:
    skipped = Assignment.objects.filter(task__study=study, state=Assignment.State.SKIPPED)
    return skipped.filter(member__user__is_model=False, member__excluded=False)


def _letter(number: int) -> str:
    return chr(ord("A") + number % 26) * (number // 26 + 1)


def _shown(answer: Answer, letter: str, note: str) -> ShownAnswer:
    patterns = [
        ShownPattern(f"{letter}{number}", *pattern, matches=[])
        for number, pattern in enumerate(answer.patterns, 1)
    ]
    return ShownAnswer(letter, note, patterns)
