"""A digest of all that is stored about a study, to tell whether anything has changed.

It is taken from the rows themselves, and the tables are found by their foreign keys. So no writer
has to announce a change, and a new table or column is covered unless it is left out below.
"""

import hashlib
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import Aggregate, Func, Model, Q, QuerySet, TextField

from annotate.accounts.models import User
from annotate.studies.models import Assignment, OtherRun, Pattern, Study

LEFT_OUT: dict[type[Model], set[str]] = {
    Assignment: {"public_id", "reserved_until", "draft", "revision", "writer", "claimed_at"},
    User: {"password", "last_login"},
}
"""Work in hand and signing in, which go on all the time and change no result. A model of an app
above this one names such columns in its `NOT_IN_FINGERPRINT`."""
WRITTEN_ONCE = (Pattern,)
"""Most of a study's rows. They are written with their answer and never changed, so it stands for
them. Likewise a key stands for its triggers."""


def fingerprint(study_id: int) -> str:
    digest = hashlib.sha256()
    for rows in covered_rows(study_id):
        names = [field.name for field in rows.model._meta.concrete_fields]
        kept = [name for name in names if name not in left_out(rows.model)]
        digest.update(f"{rows.model._meta.label} {kept} {_as_text(rows, kept)}\n".encode())
    return digest.hexdigest()


def left_out(model: type[Model]) -> set[str]:
    return LEFT_OUT.get(model) or getattr(model, "NOT_IN_FINGERPRINT", set())


def covered_rows(study_id: int) -> Iterator[QuerySet[Any]]:
    """The rows that belong to the study, and those elsewhere that they refer to."""
    paths = _paths_to_study()
    for model, path in paths.items():
        rows = model._base_manager.filter(**{path: study_id})
        if model not in WRITTEN_ONCE:
            yield rows.filter(~Q(state=Assignment.State.OPEN)) if model is Assignment else rows
            yield from _referred_to(rows, {*paths})


def _referred_to(rows: QuerySet[Any], known: set[type[Model]]) -> Iterator[QuerySet[Any]]:
    for field in rows.model._meta.concrete_fields:
        if field.is_relation and (model := field.related_model._meta.concrete_model) not in known:
            found = model._base_manager.filter(pk__in=rows.values(field.name))
            yield found
            if rows.model in (Study, OtherRun):
                yield from _referred_to(found, {*known, model})


@cache
def _paths_to_study() -> dict[type[Model], str]:
    """Each model that belongs to a study → the shortest lookup from it to the study's id."""
    paths: dict[type[Model], str] = {Study: "pk"}
    # A key that may be null is followed only where there is no other, since it misses rows.
    for null in (False, True):
        waiting = deque(paths)
        while waiting:
            parent = waiting.popleft()
            links: list[Any] = [*parent._meta.get_fields(include_hidden=True)]
            for link in links:
                owned = link.auto_created and not link.concrete and (null or not link.field.null)
                if owned and link.related_model not in paths:
                    paths[link.related_model] = f"{link.field.name}__{paths[parent]}"
                    waiting.append(link.related_model)
    return paths


class _Joined(Aggregate):
    output_field = TextField()


def _as_text(rows: QuerySet[Any], columns: list[str]) -> str | None:
    """Put together by the database, which is several times faster than reading them."""
    if connection.vendor == "sqlite":
        joined = _Joined(
            Func(*columns, function="json_array", output_field=TextField()), function="group_concat"
        )
    else:
        # The hash that PostgreSQL partitions by. It is linear in the columns, so it is hashed
        # again, or two rows that swapped a value would add up to the same.
        row = Func(
            *columns,
            template="hash_record_extended(ROW(%(expressions)s), 0)::text",
            output_field=TextField(),
        )
        joined = _Joined(row, template="sum(hashtextextended(%(expressions)s, 0))::text")
    text: str | None = rows.aggregate(text=joined)["text"]
    return text
