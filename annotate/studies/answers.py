"""Which answers count. Every figure, export and claim takes its answer from here.

A person's answer to a task is their latest submission from before they were unblinded. A task
counts the first `wanted` people to submit, passing over those who are excluded. Everything else is
kept, with a status that says why it does not count.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from annotate.questions import Responses
from annotate.studies.models import (
    AdjudicatedPattern,
    Adjudication,
    Annotation,
    Pattern,
    Study,
)
from annotate.studies.patterns import PatternData

TaskIds = Collection[int] | None
"""Some of a study's tasks, or None for all of them."""

_AT_ONCE = 5000


class Status(StrEnum):
    COUNTED = "counted"
    SURPLUS = "surplus"
    """A person's answer to a task that already had its number of people."""
    SUPERSEDED = "superseded"
    """Its author revised it."""
    LATER = "later"
    """Made after its author was unblinded."""
    PRACTICE = "practice"
    MODEL = "model"
    """A model rater's standing answer."""
    EXCLUDED = "excluded"
    """A standing answer whose author or key is excluded. It holds no place."""


@dataclass(slots=True)
class Answer:
    """One submission. Where the study asks for patterns, having none means "no pattern"."""

    id: int
    """The annotation's."""
    task_id: int
    member_id: int
    by_model: bool
    status: Status
    patterns: list[PatternData] = field(default_factory=list)


class FinalAnswer(NamedTuple):
    """The adjudication that stands for a task."""

    id: int
    task_id: int
    user_id: int
    note: str
    created_at: datetime
    patterns: list[PatternData]


def study_answers(
    study: Study,
    tasks: TaskIds = None,
    *,
    patterns: bool = True,
    excluding: Collection[int] | None = None,
) -> list[Answer]:
    """Every submission with its status, by task and then in the order they were made.

    `excluding` asks what would count if just those members were excluded, and no key.
    """
    answers = _statuses(study, tasks, excluding)
    if patterns:
        # Read second: a submission that arrives in between is then wholly absent, and is never
        # mistaken for "no pattern".
        by_id = {answer.id: answer for answer in answers}
        rows = Pattern.objects.filter(_of("annotation__assignment__task", study, tasks))
        for owner, pattern in _patterns(rows, "annotation_id"):
            if answer := by_id.get(owner):
                answer.patterns.append(pattern)
    return answers


def counted_answers(study: Study, tasks: TaskIds = None) -> dict[int, list[Answer]]:
    """Task id → the answers that enter people's figures. Decoys' tasks are among them."""
    counted = (answer for answer in study_answers(study, tasks) if answer.status is Status.COUNTED)
    return {task: list(group) for task, group in groupby(counted, attrgetter("task_id"))}


def study_responses(study: Study, tasks: TaskIds = None) -> dict[int, Responses]:
    """An answer's id → its responses. Read it after `study_answers`, which says which count."""
    if not study.questions:
        return {}
    rows = Annotation.objects.filter(_of("assignment__task", study, tasks)).order_by()
    return dict(rows.values_list("id", "responses").iterator(_AT_ONCE))


def final_answers(study: Study, tasks: TaskIds = None) -> dict[int, FinalAnswer]:
    """Task id → its latest adjudication, whether or not its key is excluded."""
    rows = Adjudication.objects.filter(_of("task", study, tasks)).order_by("id")
    found = list(rows.values_list("id", "task_id", "user_id", "note", "created_at"))
    patterns = defaultdict(list)
    written = AdjudicatedPattern.objects.filter(_of("adjudication__task", study, tasks))
    for owner, pattern in _patterns(written, "adjudication_id"):
        patterns[owner].append(pattern)
    return {row[1]: FinalAnswer(*row, patterns[row[0]]) for row in found}


def _of(path: str, study: Study, tasks: TaskIds) -> Q:
    within = Q(**{f"{path}__study": study})
    return within if tasks is None else within & Q(**{f"{path}__in": tasks})


def _patterns(
    rows: QuerySet[Pattern] | QuerySet[AdjudicatedPattern], owner: str
) -> Iterator[tuple[int, PatternData]]:
    columns = (owner, "description", "kind", "basis", Cast("ranks", TextField()))
    found = rows.order_by("id").values_list(*columns).iterator(_AT_ONCE)
    while chunk := list(islice(found, _AT_ONCE)):
        owners, *words, texts = zip(*chunk, strict=True)
        # Parsed together, which is several times faster than one by one.
        ranks = json.loads(f"[{','.join(texts)}]")
        yield from zip(owners, map(PatternData, *words, ranks), strict=True)


def _statuses(study: Study, tasks: TaskIds, excluding: Collection[int] | None) -> list[Answer]:
    rows = Annotation.objects.filter(_of("assignment__task", study, tasks))
    answers = []
    current_task = people = 0
    standing: dict[int, Answer] = {}
    for pk, task, member, by_model, unblinded, wanted, practice, *excluded in rows.order_by(
        "assignment__task_id", "id"
    ).values_list(
        "id",
        "assignment__task_id",
        "assignment__member_id",
        "assignment__member__user__is_model",
        "unblinded",
        "assignment__task__wanted",
        "assignment__task__practice_id",
        "assignment__member__excluded",
        "assignment__task__excluded",
    ):
        if task != current_task:
            current_task, people, standing = task, 0, {}
        if practice is not None:
            status = Status.PRACTICE
        elif unblinded:
            status = Status.LATER
        elif earlier := standing.get(member):
            # A revision takes over the place that its author's first submission won.
            status, earlier.status = earlier.status, Status.SUPERSEDED
        elif any(excluded) if excluding is None else member in excluding:
            status = Status.EXCLUDED
        elif by_model:
            status = Status.MODEL
        else:
            people += 1
            status = Status.COUNTED if people <= wanted else Status.SURPLUS
        answers.append(Answer(pk, task, member, by_model, status))
        if not unblinded:
            standing[member] = answers[-1]
    return answers
