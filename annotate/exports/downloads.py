"""Handing an export to someone who is signed in, on a page or through the API."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from django.core.exceptions import PermissionDenied
from django.http import FileResponse
from django.shortcuts import get_object_or_404

from annotate.accounts.access import person
from annotate.exports.formats import Export
from annotate.runs.models import Job, Run
from annotate.runs.stores import result_path
from annotate.studies.models import Study
from annotate.studies.revealed import study_results
from annotate.web.reveals import AnyRequest
from mining.errors import UserError
from mining.triggers.runfile import write_run_file


def exported(request: AnyRequest, study_id: int) -> list[Study | Job]:
    """An archive carries every key of its runs too, and so can give away their other studies."""
    [study] = study_results(request, study_id)
    return [study, *study.runs] if request.GET.get("format") == "archive" else [study]


def whole_run(request: AnyRequest, run_id: int) -> list[Run]:
    return [get_object_or_404(Run, pk=run_id)]


def download(request: AnyRequest, export: Export) -> FileResponse:
    def stop_if_abandoned(*_: object) -> None:
        if request.META.get("waitress.client_disconnected", bool)():
            raise UserError("The download was abandoned.")

    if export.names and not person(request).is_admin:
        raise PermissionDenied("Only admins can export people's names.")
    # Written to disk first, so that a slow download holds no snapshot and a failure is an error
    # page, never a file that is cut short.
    with ExitStack() as unless_sent:
        file = unless_sent.enter_context(tempfile.TemporaryFile())
        export.write(file, stop_if_abandoned)
        file.seek(0)
        unless_sent.pop_all()
    return FileResponse(
        file, as_attachment=True, filename=export.file_name, content_type=export.content_type
    )


def download_run(run: Run) -> FileResponse:
    # An open file outlives its folder.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"run-{run.pk}.keylore")
        write_run_file(result_path(run), path)
        return FileResponse(path.open("rb"), as_attachment=True, content_type="application/zip")
