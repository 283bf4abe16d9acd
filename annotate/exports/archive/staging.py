"""An archive's rows, checked and made ready for the database before any transaction begins."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, connections

from annotate.exports.archive.checking import checked
from annotate.exports.archive.layout import Part, target_of
from annotate.exports.packages import Damaged, PackageReader
from annotate.runs.inserting import insert_rows

Counts = dict[Any, int]
"""Model → how many rows of it the archive has."""
Ids = dict[Any, list[int]]
"""Model → the id here of each of its rows in the archive."""


@dataclass(frozen=True)
class Staged:
    """One table, waiting in a scratch file. Its foreign keys are still the archive's numbers."""

    part: Part
    count: int
    scratch: IO[bytes]

    def insert(self, ids: Ids) -> list[int]:
        columns = [str(field.column) for field in _stored_fields(self.part)]
        links = [
            (columns.index(str(field.column)), ids[to])
            for field in self.part.fields
            if (to := target_of(field))
        ]
        return insert_rows(self.part.model, columns, self._linked(links))

    def _linked(self, links: list[tuple[int, list[int]]]) -> Iterator[list[Any]]:
        self.scratch.seek(0)
        while batch := pickle.load(self.scratch):
            for row in batch:
                for place, ids in links:
                    row[place] = row[place] and ids[row[place] - 1]
                yield row


def stage(
    package: PackageReader, part: Part, counts: Counts, fixed: dict[str, Any], scratch: IO[bytes]
) -> Staged:
    """`fixed` gives fields that the archive has no say in."""
    fields, database = _stored_fields(part), connections[DEFAULT_DB_ALIAS]
    made = (part.model(**row, **fixed) for row in checked_rows(package, part, counts))
    rows = ([f.get_db_prep_save(f.pre_save(one, True), database) for f in fields] for one in made)
    count = 0
    while batch := list(islice(rows, 1000)):
        pickle.dump(batch, scratch)
        count += len(batch)
    pickle.dump([], scratch)
    return Staged(part, count, scratch)


def checked_rows(package: PackageReader, part: Part, counts: Counts) -> Iterator[dict[str, Any]]:
    if package.manifest["version"] < part.since:
        return
    fields = [(field, counts.get(target_of(field))) for field in part.fields]
    for number, row in enumerate(package.rows(part.member), 1):
        where = f"{part.member}, line {number}"
        if row.get("id") != number:
            raise Damaged(package.name, f"{where} is out of order")
        values = {}
        for field, targets in fields:
            if field.name not in row and (field.has_default() or field.blank):
                continue
            value: Any = row.get(field.name)
            try:
                if targets is None or value is None:
                    value = checked(field, value)
                elif type(value) is not int or not 1 <= value <= targets:
                    raise ValueError("there is no such row")
            except (ValidationError, ValueError, TypeError, OverflowError) as error:
                reason = f"{where}: “{field.name}” cannot be {value!r:.60}"
                raise Damaged(package.name, reason) from error
            values[field.attname] = value
        yield values


def _stored_fields(part: Part) -> list[Any]:
    return [field for field in part.model._meta.concrete_fields if not field.primary_key]
