"""A head's page, and the page for a typed sentence."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from annotate.accounts.access import researchers
from annotate.analyses.attention.head import head_of, shown_exemplar, standing, tag_figures
from annotate.analyses.attention.statistics import ALIGNMENT, layers_of
from annotate.analyses.reading import analyses, analysis_keys, open_analysis
from annotate.figures import render_with_figures
from annotate.runs.models import Job
from annotate.web.forms import valid_data
from annotate.web.reveals import AnyRequest, reveals
from mining.analyses.attention.shape import MOST_TOKENS_DRAWN, AttentionResult


class _Start(forms.Form):
    text = forms.CharField(required=False)
    layer = forms.IntegerField(required=False, min_value=0)
    head = forms.IntegerField(required=False, min_value=0)


@require_safe
@researchers
@reveals(analysis_keys)
def head(request: HttpRequest, pk: int, layer: int, head: int) -> HttpResponse:
    result: AttentionResult
    job, result = open_analysis(pk, "attention")
    found = head_of(result, layer, head)
    place = result["heads"].index(found)
    figures = tag_figures(result, found)
    context = {
        "job": job,
        "result": result,
        "head": found,
        "standing": standing(result, found),
        "exemplars": [shown_exemplar(each) for each in found["exemplars"]],
        "previous": result["heads"][place - 1] if place else None,
        "next": next(iter(result["heads"][place + 1 :]), None),
        "tag_figures": figures,
    }
    return render_with_figures(request, "analyses/head.html", context, figures)


def _probed(request: AnyRequest, pk: int) -> list[Job]:
    """Every probe is guarded. Here, a rater is offered the choice before typing anything."""
    return [get_object_or_404(analyses(), pk=pk, kind="attention", state=Job.State.DONE)]


@require_safe
@researchers
@reveals(_probed)
def sentence(request: HttpRequest, pk: int) -> HttpResponse:
    result: AttentionResult
    job, result = open_analysis(pk, "attention")
    asked, layers = valid_data(_Start(request.GET)), layers_of(result)
    named = asked["layer"] is not None and asked["head"] is not None
    context = {
        "job": job,
        "text": asked["text"],
        "head": head_of(result, asked["layer"], asked["head"])
        if named
        else ALIGNMENT.highest(result),
        "layers": range(len(layers)),
        "heads": range(len(layers[0])),
        "most_tokens": MOST_TOKENS_DRAWN,
    }
    return render(request, "analyses/sentence.html", context)
