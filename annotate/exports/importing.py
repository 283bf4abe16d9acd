"""Importing any file that Keylore writes: a mined run, an analysis or a study archive."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.urls import reverse

from annotate.accounts.models import User
from annotate.exports.archive.reading import import_archive
from annotate.exports.meter import Progress
from annotate.exports.unfinished import discard_abandoned_imports
from annotate.runs.confinement import confine_model
from annotate.runs.locating import set_local_model
from annotate.runs.models import Job
from annotate.runs.results import Prepare, import_analysis, import_run
from mining.analyses.result import is_result
from mining.corpus import limits
from mining.errors import UserError
from mining.triggers.runfile import is_run_file


class Imported(NamedTuple):
    kind: Literal["study", "run", "analysis"]
    id: int
    name: str
    page: str
    warning: str = ""


def import_file(
    path: Path,
    name: str = "",
    user: User | None = None,
    file_name: str | None = None,
    progress: Progress | None = None,
    model: str = "",
) -> Imported:
    """Tell the file by its content, and add it whole or not at all.

    `model` is where the model that it was made with is on this machine.
    """
    warnings: list[str] = []

    def locate(job: Job) -> None:
        warnings.append(set_local_model(job, model))

    made = _import(path, name, user, file_name or path.name, progress, locate if model else None)
    return made._replace(warning="".join(warnings))


def _import(
    path: Path,
    name: str,
    user: User | None,
    file_name: str,
    progress: Progress | None,
    prepare: Prepare | None,
) -> Imported:
    discard_abandoned_imports()
    if is_run_file(path):
        tick = partial(progress, "reading") if progress else None
        run = import_run(
            path, name=name, user=user, file_name=file_name, tick=tick, prepare=prepare
        )
        return Imported("run", run.pk, run.name, run.get_absolute_url())
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
    if zipped:
        study = import_archive(path, file_name, name, user, progress, prepare)
        return Imported("study", study.pk, study.name, reverse("studies:detail", args=[study.pk]))
    if is_result(path):
        job = import_analysis(path, name=name, user=user, file_name=file_name, prepare=prepare)
        return Imported("analysis", job.pk, job.name, job.get_absolute_url())
    raise UserError(
        f"{file_name} is not a file that Keylore imports, or it is damaged. It imports the files "
        "of “keylore mine” and “keylore analyze”, and study archives."
    )


def import_upload(upload: "UploadedFile[Any]", name: str, user: User, model: str = "") -> Imported:
    if (upload.size or 0) > limits.MAX_UPLOAD_BYTES:
        raise UserError(
            f"An upload may be {limits.MAX_UPLOAD_BYTES // 1024**3} GB at most. "
            "Import a larger file on the server, with “keylore import”."
        )
    model = model and confine_model(model)
    if isinstance(upload, TemporaryUploadedFile):
        return import_file(Path(upload.temporary_file_path()), name, user, upload.name, model=model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(upload.read())
        return import_file(path, name, user, upload.name, model=model)
