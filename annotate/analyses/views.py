"""The list of analyses, and each one's report."""

from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from annotate.accounts.access import person, researchers
from annotate.analyses.reading import analyses, report_of, result_download, result_of
from annotate.reports.figures import render_with_figures
from annotate.web.paging import page_of
from mining.catalog import ANALYSES


class _Filters(forms.Form):
    kind = forms.ChoiceField(
        label="Analysis",
        required=False,
        choices=[("", "All"), *((kind.name, kind.title) for kind in ANALYSES.values())],
    )
    model = forms.ChoiceField(required=False)
    """Its choices are the models that have an analysis."""
    archived = forms.BooleanField(label="Archived", required=False)


@require_safe
@researchers
def index(request: HttpRequest) -> HttpResponse:
    models = sorted(analyses().order_by().values_list("model", flat=True).distinct())
    filters = _Filters(request.GET)
    filters.fields["model"] = forms.ChoiceField(
        required=False, choices=[("", "All"), *((model, model) for model in models)]
    )
    filters.full_clean()
    chosen = {name: value for name, value in filters.cleaned_data.items() if value}
    jobs = analyses().filter(**{"archived": False, **chosen})
    context = {
        "kinds": ANALYSES.values(),
        "models": models,
        "filters": filters,
        "page": page_of(request, jobs),
    }
    return render(request, "analyses/list.html", context)


@require_safe
@researchers
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(analyses(), pk=pk)
    if not job.is_done:
        return render(request, "analyses/report_base.html", {"job": job})
    result = result_of(person(request), job)
    report = report_of(job, result, request.GET)
    if "table" in request.GET:
        return report.download(request.GET["table"], "csv")
    context = {**report.context, "job": job, "result": result, "finding": report.finding}
    return render_with_figures(request, f"analyses/{job.kind}.html", context, report.figures)


@require_safe
@researchers
def result_file(request: HttpRequest, pk: int) -> FileResponse:
    return result_download(person(request), get_object_or_404(analyses(), pk=pk))
