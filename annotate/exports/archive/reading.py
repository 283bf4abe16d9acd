"""Importing a study archive, whole or not at all."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, transaction
from django.db.models import Model

from annotate.accounts.models import User
from annotate.exports.archive.checking import checked, inconsistency
from annotate.exports.archive.layout import (
    FORMAT,
    PARTS,
    REFERRED_TO,
    STORE,
    VERSION,
    Part,
    target_of,
)
from annotate.exports.meter import Progress
from annotate.exports.packages import Damaged, PackageReader, read_package
from annotate.runs.engine import files
from annotate.runs.models import Corpus, Job
from annotate.studies.blinding import inherit_unblindings
from annotate.studies.models import Study
from mining.triggers.store import TriggerStore

Ids = dict[Any, dict[int, int]]
"""Model → a row's number in the archive → its id here."""


def import_archive(
    path: Path,
    file_name: str,
    name: str = "",
    user: User | None = None,
    progress: Progress | None = None,
) -> Study:
    """The study arrives paused, unless it was closed: its raters have no accounts here."""
    with (
        read_package(path, file_name, FORMAT, VERSION, progress=progress) as package,
        ExitStack() as undo,
    ):
        run = {"kind": "mine", "state": Job.State.DONE, "imported": True, "created_by": user}
        if STORE in package.members:
            store = files.new_result_path("mine")
            undo.callback(store.unlink, missing_ok=True)
            package.copy(STORE, store)
            files.flush(store)
            TriggerStore(store)
            run["result"] = files.name_of(store)
        corpus = {"archived": True, "problem": "Only its name came with an imported study."}
        try:
            study = _insert_all(package, {Job: run, Corpus: corpus}, name)
        except (IntegrityError, DataError, OverflowError, UnicodeError) as error:
            raise Damaged(file_name, f"its rows do not fit together ({error})") from error
        undo.pop_all()
    return study


@transaction.atomic
def _insert_all(package: PackageReader, fixed: dict[Any, dict[str, Any]], name: str) -> Study:
    ids: Ids = {}
    for part in PARTS:
        own = ids[part.model] = {}
        rows = _rows(package, part, ids)
        if part.model is User:
            rows = _stand_ins(list(rows))
        numbers = count(1)
        made = (part.model(**row, **fixed.get(part.model, {})) for row in rows)
        while batch := list(islice(made, 1000)):
            saved: list[Model] = part.model._base_manager.bulk_create(batch)
            if part.model in REFERRED_TO:
                own.update((next(numbers), row.pk) for row in saved)
    if len(ids[Study]) != 1 or len(ids[Job]) != 1:
        raise Damaged(package.name, "it must hold one study and one run")
    study = Study.objects.get(pk=ids[Study][1])
    if problem := inconsistency(study):
        raise Damaged(package.name, problem)
    study.name = name.strip()[:200] or study.name
    if study.state == Study.State.OPEN:
        study.state = Study.State.PAUSED
    study.save()
    inherit_unblindings(study)
    return study


def _rows(package: PackageReader, part: Part, ids: Ids) -> Iterator[dict[str, Any]]:
    fields = [(field, ids.get(target_of(field))) for field in part.fields]
    for number, row in enumerate(package.rows(part.member), 1):
        where = f"{part.member}, line {number}"
        if row.get("id") != number:
            raise Damaged(package.name, f"{where} is out of order")
        values = {}
        for field, linked in fields:
            if field.name not in row and (field.has_default() or field.blank):
                continue
            value: Any = row.get(field.name)
            try:
                if linked is None or value is None:
                    values[field.attname] = checked(field, value)
                else:
                    values[field.attname] = linked[value]
            except (ValidationError, ValueError, TypeError, KeyError, OverflowError) as error:
                reason = f"{where}: “{field.name}” cannot be {value!r:.60}"
                raise Damaged(package.name, reason) from error
        yield values


def _stand_ins(people: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Accounts that nobody can sign in to. A name in a file never stands for someone here."""
    marked = User.objects.filter(username__contains="@import-").values_list("username", flat=True)
    taken = {username.rpartition("@")[2] for username in marked}
    mark = next(f"import-{n}" for n in count(1) if f"import-{n}" not in taken)
    used: set[str] = set()
    for number, person in enumerate(people, 1):
        name = re.sub(r"@import-\d+$", "", person["username"])[:120]
        name = f"{name}-{number}" if name in used else name
        used.add(name)
        closed = {"is_active": False, "password": make_password(None)}
        yield person | closed | {"username": f"{name}@{mark}"}
