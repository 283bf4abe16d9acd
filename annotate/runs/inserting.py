"""Inserting many rows in the least time, since on SQLite every other writer waits meanwhile.

`bulk_create` spends most of its time making models and compiling SQL, all of it under the lock.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

from django.db import connection
from django.db.models import Model

_ROWS_AT_ONCE = 500
"""Few enough for every database's limit on parameters."""


def insert_rows(
    model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> list[int]:
    """Insert values that are as the database takes them. Returns the rows' ids, in their order."""
    quoted = connection.ops.quote_name
    start = f"INSERT INTO {quoted(model._meta.db_table)} ({', '.join(map(quoted, columns))})"
    slots = f"({', '.join(['%s'] * len(columns))})"
    ids: list[int] = []
    rows = iter(rows)
    with connection.cursor() as cursor:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            values = ", ".join([slots] * len(batch))
            cursor.execute(f"{start} VALUES {values} RETURNING id", [*chain.from_iterable(batch)])
            # Ids rise with the rows, but SQLite may return them in any order.
            ids += sorted(pk for (pk,) in cursor.fetchall())
    return ids
