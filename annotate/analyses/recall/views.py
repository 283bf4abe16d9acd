"""A fact's page, and tracing a typed fact on a worker."""

from typing import Any, cast

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from annotate.accounts.access import person, researchers
from annotate.analyses.reading import analysis_keys, open_analysis
from annotate.analyses.recall.fact import fact_of, fact_report
from annotate.figures import render_with_figures
from annotate.runs import probes
from annotate.runs.models import Job, Probe, Queue
from annotate.runs.progress import has_worker
from annotate.web.forms import errors_on, posted
from annotate.web.reveals import reveals
from mining.analyses.recall.facts import fill, make_fact
from mining.analyses.recall.shape import Fact

_PROBE = "fact_waterfall"
_WAIT_SECONDS = 2


class FactForm(forms.Form):
    template = forms.CharField(label="Prompt, with {} for the subject", max_length=2000)
    subject = forms.CharField(max_length=500)
    answer = forms.CharField(max_length=500)


@require_safe
@researchers
@reveals(analysis_keys)
def fact(request: HttpRequest, pk: int, relation: int, number: int) -> HttpResponse:
    job, result = open_analysis(pk, "recall")
    found = fact_of(result, relation, number)
    about = result["relations"][relation]
    prompts = {fill(each, found["subject"])[0]: each for each in about["templates"]}
    template = prompts.get(found["prompt"].rstrip(" "), "")
    form = FactForm(initial={"template": template, **found})
    context = {"relation": about, "relation_number": relation, "form": form}
    return _page(request, job, found, context)


@require_http_methods(["GET", "HEAD", "POST"])
@researchers
@reveals(analysis_keys)
def trace(request: HttpRequest, pk: int) -> HttpResponse:
    job, result = open_analysis(pk, "recall")
    template = next(iter(result["relations"][0]["templates"]), "")
    form = FactForm(posted(request), initial={"template": template})
    if form.is_valid():
        with errors_on(form):
            make_fact(**form.cleaned_data)
            probe = probes.ask(job, _PROBE, form.cleaned_data, person(request))
            return redirect("analyses:traced", job.pk, probes.wait(probe, _WAIT_SECONDS).pk)
    return _page(request, job, None, {"form": form})


@require_safe
@researchers
@reveals(analysis_keys)
def traced(request: HttpRequest, pk: int, probe_id: int) -> HttpResponse:
    job, _ = open_analysis(pk, "recall")
    probe = Probe.objects.filter(
        pk=probe_id, job=job, name=_PROBE, asked_by=person(request)
    ).first()
    if probe is None:
        return _page(request, job, None, {"form": FactForm(), "expired": True})
    context = {
        "form": FactForm(initial=probe.arguments),
        "probe": probe,
        "no_worker": probe.is_open and not has_worker(Queue.PROBES),
    }
    return _page(request, job, cast(Fact | None, probes.answer_of(probe)), context)


def _page(
    request: HttpRequest, job: Job, found: Fact | None, context: dict[str, Any]
) -> HttpResponse:
    report = fact_report(job, found) if found else None
    shown = {"finding": report.finding, **report.context} if report else {}
    figures = report.figures if report else []
    return render_with_figures(
        request, "analyses/fact.html", context | shown | {"job": job}, figures
    )
