"""Writing a study archive."""

from collections.abc import Iterator
from typing import IO, Any

from annotate.accounts.models import User
from annotate.exports.archive.layout import (
    FORMAT,
    PARTS,
    PEOPLE,
    VERSION,
    Part,
    store_of,
    target_of,
)
from annotate.exports.contents import Contents
from annotate.exports.packages import file_chunks, json_line, write_package
from annotate.runs.models import Job
from annotate.runs.stores import result_path
from annotate.studies.models import Adjudication
from mining import __version__

Numbers = dict[Any, dict[int, int]]
"""Model → id → the row's number in the archive."""

_REFERRED_TO = {target_of(field) for part in PARTS for field in part.fields}


def write_archive(contents: Contents, out: IO[bytes]) -> None:
    about = {"format": FORMAT, "version": VERSION, "keylore": __version__, "names": contents.names}
    numbers: Numbers = {}
    with write_package(out, about, contents.progress) as package:
        for part in PARTS:
            rows = _rows(part, contents, numbers)
            if part is PEOPLE and not contents.names:
                rows = _pseudonymous(rows, contents, numbers)
            package.add(part.member, map(json_line, rows))
        for run in contents.study.runs:
            if run.result:
                with result_path(run).open("rb") as store:
                    package.add(store_of(numbers[Job][run.pk]), file_chunks(store))


def _rows(part: Part, contents: Contents, numbers: Numbers) -> Iterator[dict[str, Any]]:
    own = numbers[part.model] = {}
    names = [field.name for field in part.fields]
    links = {field.name: numbers[to] for field in part.fields if (to := target_of(field))}
    rows = part.rows(contents.study).values_list("pk", *names).iterator(2000)
    for number, (pk, *values) in enumerate(rows, 1):
        if part.model in _REFERRED_TO:
            own[pk] = number
        row = {"id": number, **dict(zip(names, map(_sorted, values), strict=True))}
        yield row | {name: ids[row[name]] for name, ids in links.items() if row[name] is not None}


def _sorted(value: Any) -> Any:
    """PostgreSQL reorders an object's fields, and the bytes should not depend on the database."""
    if isinstance(value, dict):
        return {name: _sorted(value[name]) for name in sorted(value)}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_sorted(each) for each in value]
    return value


def _pseudonymous(
    people: Iterator[dict[str, Any]], contents: Contents, numbers: Numbers
) -> Iterator[dict[str, Any]]:
    rows = list(people)
    members = contents.study.members.values_list("user", "pseudonym")
    names = {numbers[User][user]: pseudonym for user, pseudonym in members}
    finals = Adjudication.objects.filter(task__study=contents.study)
    adjudicators = {numbers[User][user] for user in finals.values_list("user", flat=True)}
    for row in rows:
        part = "adjudicator" if row["id"] in adjudicators else "admin"
        yield row | {"username": names.get(row["id"], f"{part}-{row['id']}")}
