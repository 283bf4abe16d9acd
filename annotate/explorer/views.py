"""The explorer's pages."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotate.accounts.access import researchers
from annotate.explorer.activity import activity_figure
from annotate.explorer.forms import SearchForm
from annotate.explorer.promotions import promotions_for
from annotate.explorer.records import Records, explorable_run, mined_keys, run_keys
from annotate.explorer.search import Search, find_keys, rows_for
from annotate.explorer.triggers import shown
from annotate.figures import render_with_figures
from annotate.runs.experts import expert_label
from annotate.runs.key_spaces import twin_runs
from annotate.runs.models import Key
from annotate.studies.key_labels import Address, descriptions, labels_of
from annotate.web.forms import errors_on
from annotate.web.paging import page_of
from annotate.web.reveals import reveals


@researchers
@reveals(mined_keys)
def keys(request: HttpRequest, run_id: int) -> HttpResponse:
    run = explorable_run(run_id)
    form = SearchForm(request.GET)
    found: Sequence[Address] = []
    if form.is_valid():
        with errors_on(form):
            found = find_keys(run, Search(**form.cleaned_data))
    page = page_of(request, found, size=25)
    context = {
        "run": run,
        "form": form,
        "page": page,
        "rows": rows_for(run, list(page), form.cleaned_data.get("text", "")),
        "has_values": promotions_for(run) is not None,
    }
    return render(request, "explorer/keys.html", context)


@researchers
@reveals(mined_keys)
def key(request: HttpRequest, run_id: int, layer: int, index: int) -> HttpResponse:
    run = explorable_run(run_id)
    found = get_object_or_404(Key, run=run, layer=layer, index=index)
    record = Records(run).of(found)
    labels = labels_of(twin_runs(run), {(layer, index)}).get((layer, index), [])
    promotions = promotions_for(run)
    same_layer = Key.objects.filter(run=run, layer=layer, decoy="")
    context = {
        "run": run,
        "key": found,
        "expert": expert_label(run, layer, index),
        "sign": run.sign,
        "record": record,
        "triggers": shown(record.triggers, 0),
        "reserve": shown(record.reserve, len(record.triggers)),
        "lower": shown(record.lower, None),
        "labels": labels,
        "descriptions": descriptions(labels),
        "promotes": promotions.of(layer, index) if promotions else [],
        "previous": same_layer.filter(index__lt=index).last(),
        "next": same_layer.filter(index__gt=index).first(),
    }
    figures = [activity_figure(record.activity, run.unit_name)] if record.activity else []
    return render_with_figures(request, "explorer/key.html", context, figures)


@researchers
@reveals(run_keys)
def prompt(request: HttpRequest, run_id: int) -> HttpResponse:
    context = {"run": explorable_run(run_id), "text": request.GET.get("text", "")}
    return render(request, "explorer/prompt.html", context)
