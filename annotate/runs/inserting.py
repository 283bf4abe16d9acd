"""Writing many rows without keeping an annotator's save waiting.

SQLite has one writer at a time. So rows are made ready beforehand, and written in short turns.
`bulk_create` would spend most of a turn making models and compiling SQL.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import Model, QuerySet

_ROWS_AT_ONCE = 500
"""Few enough for every database's limit on parameters."""

_Item = TypeVar("_Item")


def batches(items: Iterable[_Item], size: int = 0) -> Iterator[list[_Item]]:
    items = iter(items)
    return iter(lambda: list(islice(items, size or _ROWS_AT_ONCE)), [])


def in_turns(items: Iterable[_Item], size: int = 0) -> Iterator[list[_Item]]:
    """Batches for the caller to write, with the database left free for as long as each took.

    SQLite keeps no queue. Its writers try again now and then, and would never find a gap.
    """
    free_until = 0.0
    for batch in batches(items, size):
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            time.sleep(max(0, free_until - time.monotonic()))
        began = time.monotonic()
        yield batch
        free_until = 2 * time.monotonic() - began


def insert_rows(
    model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]], then: str = ""
) -> list[int]:
    """Insert values that are as the database takes them. Returns the rows' ids, in their order.

    Other columns get their defaults. `then` is an ON CONFLICT clause. Outside a transaction, each
    batch is committed by itself.
    """
    defaults = {
        str(field.column): field.get_db_prep_save(field.get_default(), connection)
        for field in model._meta.concrete_fields
        if not field.primary_key and field.column not in columns
    }
    quoted, names = connection.ops.quote_name, [*columns, *defaults]
    start = f"INSERT INTO {quoted(model._meta.db_table)} ({', '.join(map(quoted, names))})"
    slots = f"({', '.join(['%s'] * len(names))})"
    ids: list[int] = []
    for batch in in_turns([*row, *defaults.values()] for row in rows):
        statement = f"{start} VALUES {', '.join([slots] * len(batch))} {then} RETURNING id"
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement, [*chain.from_iterable(batch)])
            # Ids rise with the rows, but SQLite may return them in any order.
            ids += sorted(pk for (pk,) in cursor.fetchall())
    return ids


def delete_with_dependants(rows: QuerySet[Any]) -> None:
    """Delete `rows` in turns, after every row that refers to them, though it be protected."""
    if not (ids := list(rows.values_list("pk", flat=True))):
        return
    for link in rows.model._meta.get_fields(include_hidden=True):
        if link.auto_created and not link.concrete:
            others = link.related_model._base_manager
            delete_with_dependants(others.filter(**{f"{link.field.name}__in": rows.values("pk")}))
    for batch in in_turns(ids):
        rows.model._base_manager.filter(pk__in=batch).delete()
