"""The rows of the tables of a built-in model rater, whose keys need not be the study's."""

import json
from collections.abc import Iterator
from typing import Any

from annotate.exports.contents import Contents, Item
from annotate.rating.jobs import jobs_of
from annotate.rating.models import Exchange, ModelAnswer, RatingJob
from annotate.stats.categories import categorise
from annotate.studies.patterns import PatternData, masks_of

_KEY = ("key", "key__layer", "key__index", "key__decoy")


def model_answers(contents: Contents, items: list[Item]) -> Iterator[tuple[Any, ...]]:
    tasks = {item.key_id: item for item in items}
    verifiers = jobs_of(contents.study).filter(work=RatingJob.Work.VERIFY).values("member")
    rows = ModelAnswer.objects.filter(member__study=contents.study).exclude(member__in=verifiers)
    columns = (*_KEY, "member", "job__model", "drawn", "state", "error", "answer", "key__size")
    in_order = rows.order_by("member", "key__layer", "key__index", "id").values_list(*columns)
    for *key, member, model, drawn, state, error, answer, size in in_order.iterator(2000):
        rater = contents.raters[member], model, True, key[0] in tasks, drawn
        found: tuple[Any, ...] = None, None
        if answer is not None:
            patterns = [PatternData(**pattern) for pattern in answer]
            found = _json(answer), categorise(masks_of(patterns), size)
        yield *_named(tasks, *key), *rater, state, error or None, *found


def model_requests(contents: Contents, items: list[Item]) -> Iterator[tuple[Any, ...]]:
    tasks = {item.key_id: item for item in items}
    columns = (
        *("attempt", "prompt", "ranks", "reply", "finish_reason", "served_by"),
        *("prompt_tokens", "completion_tokens", "error", "at"),
    )
    for number, job in enumerate(jobs_of(contents.study), 1):
        about = contents.raters[job.member_id], number, job.work, job.endpoint, job.model
        for row in Exchange.objects.filter(job=job).values_list(*_KEY, *columns).iterator(200):
            sent = _json(job.options), job.instructions
            rest = (None if value == "" else value for value in row[len(_KEY) :])
            yield *_named(tasks, *row[: len(_KEY)]), *about, *sent, *rest


def _named(
    tasks: dict[int | None, Item], key: int, layer: int, index: int | None, decoy: str
) -> tuple[Any, ...]:
    # A decoy that failed may since have left the study, and so lost its number.
    name = tasks[key].name if key in tasks else "decoy" if decoy else f"L{layer}N{index}"
    return name, layer, index, decoy or None


def _json(value: Any) -> str:
    """Sorted, since PostgreSQL reorders fields and the bytes should not depend on the database."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
