"""Importing a study archive, whole or not at all."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from django.contrib.auth.hashers import make_password
from django.db import DataError, IntegrityError, transaction

from annotate.accounts.models import User
from annotate.exports.archive.checking import inconsistency
from annotate.exports.archive.layout import FORMAT, PARTS, PEOPLE, VERSION, store_of
from annotate.exports.archive.staging import Counts, Ids, Staged, checked_rows, stage
from annotate.exports.meter import Progress
from annotate.exports.packages import Damaged, PackageReader, read_package
from annotate.exports.unfinished import discard_import
from annotate.runs.models import Corpus, Job, Key, Run, Trigger
from annotate.runs.results import Prepare
from annotate.storage import files
from annotate.studies.exposure import carry_to_new_study
from annotate.studies.models import Member, OtherRun, Study
from annotate.studies.sources import MOST_SOURCES
from mining.triggers.store import TriggerStore
from mining.triggers.storing import precision_of

Stores = dict[int, str]
"""A run's number in the archive → the name here of its trigger store."""

_ONE_STUDY = "it must hold one study and one run for each of its sources"
_HIDDEN = {"importing": True}
_FIRST = (Corpus, Job, Study, OtherRun, Member)
"""Written together with the people, so that an import that is killed can be found and removed."""


def import_archive(
    path: Path,
    file_name: str,
    name: str = "",
    user: User | None = None,
    progress: Progress | None = None,
    prepare: Prepare | None = None,
) -> Study:
    """The study arrives paused, unless it was closed: its raters have no accounts here."""
    with (
        read_package(path, file_name, FORMAT, VERSION, progress=progress) as package,
        ExitStack() as undo,
    ):
        run = {"kind": "mine", "state": Job.State.DONE, "imported": True, "created_by": user}
        stores = {}
        for number in range(1, MOST_SOURCES + 1):
            if store_of(number) in package.members:
                store = files.new_result_path("mine")
                undo.callback(store.unlink, missing_ok=True)
                package.copy(store_of(number), store)
                files.flush(store)
                TriggerStore(store)
                stores[number] = files.name_of(store)
        corpus = {"archived": True, "problem": "Only its name came with an imported study."}
        fixed: dict[Any, dict[str, Any]] = {Job: run | _HIDDEN, Corpus: corpus, Study: _HIDDEN}
        try:
            study = _import_rows(package, fixed, stores, name, prepare)
        except (IntegrityError, DataError, OverflowError, UnicodeError) as error:
            raise Damaged(file_name, f"its rows do not fit together ({error})") from error
        undo.pop_all()
    return study


def _import_rows(
    package: PackageReader,
    fixed: dict[Any, dict[str, Any]],
    stores: Stores,
    name: str,
    prepare: Prepare | None,
) -> Study:
    """Every row is checked and made ready before the first is written."""
    people = list(checked_rows(package, PEOPLE, {}))
    counts: Counts = {User: len(people)}
    with ExitStack() as scratches:
        tables = []
        for part in (each for each in PARTS if each is not PEOPLE):
            scratch = scratches.enter_context(tempfile.TemporaryFile())
            tables.append(stage(package, part, counts, fixed.get(part.model, {}), scratch))
            counts[part.model] = tables[-1].count
        if counts[Study] != 1 or not counts[Job] == 1 + counts[OtherRun] <= MOST_SOURCES:
            raise Damaged(package.name, _ONE_STUDY)
        return _insert(package, people, tables, stores, name, prepare)


def _insert(
    package: PackageReader,
    people: list[dict[str, Any]],
    tables: list[Staged],
    stores: Stores,
    name: str,
    prepare: Prepare | None,
) -> Study:
    """In many short transactions, so that no save waits. The last one brings it into sight."""
    with transaction.atomic():
        users = User.objects.bulk_create(User(**person) for person in _stand_ins(people))
        ids: Ids = {User: [user.pk for user in users]}
        for table in tables:
            if table.part.model in _FIRST:
                ids[table.part.model] = table.insert(ids)
        for number, job in enumerate(ids[Job], 1):
            Job._base_manager.filter(pk=job).update(result=stores.get(number, ""))
        study = Study._base_manager.select_related("run").get(pk=ids[Study][0])
        if sorted(run.pk for run in study.runs) != sorted(ids[Job]):
            raise Damaged(package.name, _ONE_STUDY)
    try:
        # One place is given, so it is that of the first run's model.
        for run in study.runs:
            if prepare and (run.model, run.revision) == (study.run.model, study.run.revision):
                prepare(run)
        for table in tables:
            if table.part.model not in _FIRST:
                ids[table.part.model] = table.insert(ids)
        if package.manifest["version"] == 1:
            _state_precision(study.run)
        if problem := inconsistency(study):
            raise Damaged(package.name, problem)
        _reveal(study, name)
    except BaseException:
        discard_import(study.run, ids[User])
        raise
    return study


def _state_precision(run: Job) -> None:
    """An archive of version 1 gives one precision for the whole run."""
    if (precision := precision_of(run.header)) != "float32":
        Key.objects.filter(run=run.pk).update(scored_in=precision)
        Trigger.objects.filter(key__run=run.pk).update(scored_in=precision)


@transaction.atomic
def _reveal(study: Study, name: str) -> None:
    study.name = name.strip()[:200] or study.name
    if study.state == Study.State.OPEN:
        study.state = Study.State.PAUSED
    imported: list[Study | Run] = [study, *study.runs]
    for row in imported:
        row.importing = False
        row.save()
    carry_to_new_study(study)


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
