"""Handing an export to someone who is signed in, on a page or through the API."""

import tempfile
from contextlib import ExitStack

from django.core.exceptions import PermissionDenied
from django.http import FileResponse

from annotate.accounts.models import User
from annotate.exports.formats import Export
from annotate.runs.models import Job
from annotate.studies.models import Study
from annotate.studies.revealed import study_results
from annotate.web.reveals import AnyRequest


def exported(request: AnyRequest, study_id: int) -> list[Study | Job]:
    """An archive carries every key of the run too, and so can give away its other studies."""
    [study] = study_results(request, study_id)
    return [study, study.run] if request.GET.get("format") == "archive" else [study]


def download(user: User, export: Export) -> FileResponse:
    if export.names and not user.is_admin:
        raise PermissionDenied("Only admins can export people's names.")
    # Written to disk first, so that a slow download holds no snapshot and a failure is an error
    # page, never a file that is cut short.
    with ExitStack() as unless_sent:
        file = unless_sent.enter_context(tempfile.TemporaryFile())
        export.write(file)
        file.seek(0)
        unless_sent.pop_all()
    return FileResponse(
        file, as_attachment=True, filename=export.file_name, content_type=export.content_type
    )
