"""The rows of a built-in model rater's tables, whose keys need not be the study's."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from annotate.exports.contents import Contents, Item
from annotate.rating.jobs import jobs_of
from annotate.rating.models import ModelAnswer
from annotate.stats.categories import categorise
from annotate.studies.patterns import PatternData, masks_of

Rows = Iterator[tuple[Item, tuple[Any, ...]]]
"""Each row's key, and its other columns."""
RowsOf = Callable[[Contents], Rows]

_KEY = ("key", "key__run", "key__layer", "key__index", "key__decoy", "key__size")


def answers(contents: Contents) -> Rows:
    item_of = _items(contents)
    rows = ModelAnswer.objects.filter(member__study=contents.study)
    in_order = rows.order_by("member", "key__run", "key__layer", "key__index", "id")
    columns = ("member", "job__model", "state", "error", "answer", "responses")
    found = in_order.values_list(*_KEY, *columns)
    for *key, member, model, state, error, answer, responses in found.iterator(2000):
        item, text, categories = item_of(*key), None, None
        if answer is not None and contents.study.asks_patterns:
            masks = masks_of(PatternData(**pattern) for pattern in answer)
            text, categories = _json(answer), categorise(masks, item.size)
        rater = contents.raters[member], model, True
        given = text, categories, _json(responses) if responses else None
        yield item, (*rater, bool(item.task_id), state, error or None, *given)


def requests(contents: Contents) -> Rows:
    item_of = _items(contents)
    columns = (
        *("attempt", "prompt", "ranks", "reply", "finish_reason", "served_by"),
        *("prompt_tokens", "completion_tokens", "error", "at"),
    )
    for number, job in enumerate(jobs_of(contents.study), 1):
        rater = contents.raters[job.member_id], True, number, job.work
        sent = job.endpoint, job.model, _json(job.options), job.instructions
        for row in job.exchanges.values_list(*_KEY, *columns).iterator(200):
            rest = (None if value == "" else value for value in row[len(_KEY) :])
            yield item_of(*row[: len(_KEY)]), (*rater, *sent, *rest)


def _items(contents: Contents) -> Callable[..., Item]:
    """From the columns of `_KEY` to an item, whose task is 0 if it is none of the study's."""
    tasks = {item.key_id: item for item in contents.items}

    def item_of(key: int, run: int, layer: int, index: int | None, decoy: str, size: int) -> Item:
        if key in tasks:
            return tasks[key]
        source = contents.study.source(run)
        # A decoy that has left the study has lost its number.
        name = "decoy" if index is None else contents.key_name(source, layer, index)
        return Item(name, layer, index, decoy or None, 0, key, size, None, source=source)

    return item_of


def _json(value: Any) -> str:
    """Sorted, since PostgreSQL reorders fields and the bytes should not depend on the database."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
