"""Keeping a result, whether a worker made it or a file brought it."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.inserting import delete_with_dependants
from annotate.runs.keys import KeyRow, insert_keys, key_rows
from annotate.runs.models import Job, Run
from annotate.runs.queueing import default_name
from annotate.storage import files
from mining.analyses.result import Header, read_result, write_result
from mining.errors import UserError
from mining.models.spec import DTYPES
from mining.provenance import Provenance
from mining.storable import storable
from mining.triggers.runfile import read_run_file
from mining.triggers.store import TriggerStore

Prepare = Callable[[Job], None]
"""Changes an imported job before anyone can see it, or raises to refuse the file."""


@dataclass
class Result:
    name: str
    """In the file store."""
    header: dict[str, Any]
    keys: list[KeyRow]

    def save_on(self, job: Job) -> None:
        """Mark the job done. Call it in a transaction, unless the job is `importing`."""
        job.result, job.header = self.name, self.header
        job.state, job.finished_at = Job.State.DONE, timezone.now()
        job.layers = job.layers or self.layers
        job.save()
        insert_keys(job, self.keys)

    @property
    def provenance(self) -> Provenance:
        return Provenance.model_validate(self.header)

    @property
    def layers(self) -> int:
        seen = max((key.layer + 1 for key in self.keys), default=0)
        return max(seen, self.provenance.layers)


@contextmanager
def kept(kind: str, made: Path) -> Iterator[Result]:
    """Move a new result into the file store. It is removed again if the block fails."""
    path = files.new_result_path(kind)
    try:
        shutil.move(made, path)
        files.flush(path)
        files.flush(path.parent)
        if kind == "mine":
            store = TriggerStore(path)
            header, keys = dict(store.header), key_rows(store)
        else:
            fields = json.loads(path.read_bytes())
            header = {name: fields[name] for name in Header.__annotations__ if name in fields}
            keys = []
        yield Result(files.name_of(path), storable(header), keys)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def import_run(
    path: Path,
    *,
    name: str = "",
    user: User | None = None,
    file_name: str | None = None,
    tick: Callable[[int, int | None], None] | None = None,
    prepare: Prepare | None = None,
) -> Run:
    """Add a run from `keylore mine`, whole or not at all. Messages call it `file_name`."""
    with _scratch("mine") as store:
        read_run_file(path, store, file_name, tick)
        return Run.objects.get(pk=_import("mine", store, name, user, prepare).pk)


def import_analysis(
    path: Path,
    *,
    name: str = "",
    user: User | None = None,
    file_name: str | None = None,
    prepare: Prepare | None = None,
) -> Job:
    """Add the analysis in a file from `keylore analyze`. Messages call it `file_name`."""
    result = read_result(path, file_name)
    with _scratch(result["analysis"]) as copy:
        write_result(copy, result)
        return _import(result["analysis"], copy, name, user, prepare)


def _import(kind: str, made: Path, name: str, user: User | None, prepare: Prepare | None) -> Job:
    with kept(kind, made) as result:
        stated = result.provenance
        if len(stated.revision) > 100:
            raise UserError("The file's revision is not a commit or a fingerprint.")
        job = Job(kind=kind, imported=True, importing=True, created_by=user)
        job.model, job.revision, job.options = stated.model, stated.revision, stated.options
        job.dtype = stated.dtype if stated.dtype in DTYPES else "float32"
        job.header = result.header
        job.name = name.strip()[:200] or default_name(job)
        if prepare:
            prepare(job)
        try:
            result.save_on(job)
            job.importing = False
            job.save(update_fields=["importing"])
        except BaseException:
            delete_with_dependants(Job._base_manager.filter(pk=job.pk or 0))
            raise
        return job


@contextmanager
def _scratch(kind: str) -> Iterator[Path]:
    """A path on the file store's disk, which has room for results where /tmp may not."""
    parent = files.path_of(files.WORK)
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="import-", dir=parent) as folder:
        yield Path(folder, files.result_file_name(kind))
