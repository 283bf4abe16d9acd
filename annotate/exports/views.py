"""A study's export page, its downloads, a run's download, and the import page."""

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from annotate.accounts.access import admins, person, researchers
from annotate.exports import downloads
from annotate.exports.formats import ALL, FORMATS, Export
from annotate.exports.forms import ExportForm, ImportForm
from annotate.exports.importing import import_upload
from annotate.exports.tables import TABLES
from annotate.runs.models import Run
from annotate.studies.models import Annotation, Study
from annotate.studies.revealed import study_results
from annotate.web.forms import Flag, errors_on, option, posted, valid_data
from annotate.web.reveals import reveals, reveals_nothing


@require_safe
@researchers
@reveals(study_results)
def study_exports(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    rows = {name: table.row for name, table in TABLES.items()}
    answers = Annotation.objects.filter(assignment__task__study=study)
    context = {
        "study": study,
        "names": option(request, "names", Flag()) and person(request).is_admin,
        "labelled": answers.filter(assignment__task__practice=None).exists(),
        "tables": rows | {ALL: "Every table above, in one zip"},
        "table_formats": {name: each for name, each in FORMATS.items() if each.table},
        "whole_formats": {name: each for name, each in FORMATS.items() if not each.table},
    }
    return render(request, "exports/study.html", context)


@require_safe
@researchers
@reveals(downloads.exported)
def download(request: HttpRequest, study_id: int) -> FileResponse:
    study = get_object_or_404(Study, pk=study_id)
    return downloads.download(request, Export(study, **valid_data(ExportForm(request.GET))))


@require_safe
@researchers
@reveals(downloads.whole_run)
def run_file(request: HttpRequest, run_id: int) -> FileResponse:
    return downloads.download_run(get_object_or_404(Run, pk=run_id))


@require_http_methods(["GET", "HEAD", "POST"])
@admins
@reveals_nothing
def import_page(request: HttpRequest) -> HttpResponse:
    form = ImportForm(posted(request), request.FILES or None)
    if form.is_valid():
        given = form.cleaned_data
        # With a model, either of the two may be at fault.
        with errors_on(form, None if given["model"] else "file"):
            made = import_upload(given["file"], given["name"], person(request), given["model"])
            if made.warning:
                messages.warning(request, made.warning)
            messages.success(request, f"Imported the {made.kind} “{made.name}”.")
            return redirect(made.page)
    return render(request, "exports/import.html", {"form": form})
