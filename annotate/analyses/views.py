"""The list of analyses, and each one's report."""

from typing import Any

from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotate.accounts.access import researchers
from annotate.analyses.reading import analyses, analysis_keys, report_of, result_download
from annotate.figures import render_with_figures
from annotate.runs.key_spaces import maybe_same_weights
from annotate.runs.models import Run
from annotate.runs.stores import read_result
from annotate.web.forms import Flag, option, valid_data
from annotate.web.paging import page_of
from annotate.web.reveals import reveals, reveals_nothing
from mining.catalog import ANALYSES, Kind


class _Filters(forms.Form):
    kind = forms.ChoiceField(
        label="Analysis",
        required=False,
        choices=[("", "All"), *((kind.name, kind.title) for kind in ANALYSES.values())],
    )
    model = forms.ChoiceField(required=False)
    archived = forms.BooleanField(label="Archived", required=False)
    run = forms.ModelChoiceField(Run.objects.all(), required=False, widget=forms.HiddenInput)

    def __init__(self, query: QueryDict, models: list[str]) -> None:
        super().__init__(query)
        choices = [("", "All"), *((model, model) for model in models)]
        self.fields["model"] = forms.ChoiceField(required=False, choices=choices)


@require_safe
@researchers
@reveals_nothing
def index(request: HttpRequest) -> HttpResponse:
    """With `?run=`, the analyses of that run's model, and buttons that queue more on that run."""
    models = sorted(analyses().order_by().values_list("model", flat=True).distinct())
    filters = _Filters(request.GET, models)
    asked = valid_data(filters) | {"archived": option(request, "archived", Flag())}
    chosen = {name: value for name, value in asked.items() if value}
    found = analyses()
    if run := chosen.pop("run", None):
        found = found.filter(maybe_same_weights(run))
        chosen.pop("model", None)
        del filters.fields["model"]
    context = {
        "run": run,
        "kinds": [(kind, queue_address(kind, run)) for kind in ANALYSES.values()],
        "models": models,
        "filters": filters,
        "page": page_of(request, found.filter(**{"archived": False, **chosen})),
    }
    return render(request, "analyses/list.html", context)


def queue_address(kind: Kind, run: Run | None) -> str:
    """The form that queues an analysis, filled in from a run."""
    query: dict[str, Any] = {}
    if run and kind.reuses_triggers:
        query = {"run": run.pk}
    elif run:
        query = {"model": run.spec().name, "revision": run.spec().revision or ""}
        if kind.reads == "corpus" and run.corpus_id:
            query["corpus"] = run.corpus_id
    return reverse("runs:queue-job", args=[kind.name], query=query)


@require_safe
@researchers
@reveals(analysis_keys, check_again=True)
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(analyses(), pk=pk)
    if not (job.is_done or request.GET.keys() & {"figure", "table"}):
        return render(request, "analyses/report_base.html", {"job": job})
    result = read_result(job)
    report = report_of(job, result, request.GET)
    if "table" in request.GET:
        return report.download(request.GET["table"], "csv")
    context = {**report.context, "job": job, "result": result, "finding": report.finding}
    return render_with_figures(request, f"analyses/{job.kind}.html", context, report.figures)


@require_safe
@researchers
@reveals(analysis_keys, check_again=True)
def result_file(request: HttpRequest, pk: int) -> FileResponse:
    return result_download(get_object_or_404(analyses(), pk=pk))
