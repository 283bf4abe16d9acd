"""A study's Plan page, and the plan that the form for a new study shows as it is filled in."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.safestring import mark_safe

from annotate.accounts.access import admins, researchers
from annotate.figures import drawing, render_with_figures
from annotate.planning.chart import power_figure
from annotate.planning.forms import AssumptionsForm, DraftForm, assumptions_in
from annotate.planning.plans import StudyPlan, draft_plan, sample_of, study_plan
from annotate.stats.assumptions import Assumptions
from annotate.stats.planning import effort_lines, power_lines
from annotate.studies.blinding import hiding
from annotate.studies.models import Study
from annotate.studies.revealed import study_totals
from annotate.studies.source_fields import offer_sources
from annotate.web.forms import valid_data
from annotate.web.reveals import AnyRequest, reveals, reveals_nothing
from mining.errors import UserError


def own_spread(request: AnyRequest, study_id: int) -> list[Study]:
    """Planning costs nobody their blindness: whoever it would cost gets the guess."""
    return [study for study in study_totals(request, study_id) if not hiding(request, study)]


@researchers
@reveals(own_spread)
def plan(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study.objects.select_related("run"), pk=study_id)
    form = AssumptionsForm(request.GET, asks_patterns=study.asks_patterns)
    offer_sources(form, study, study.sources[0].name)
    # A field at fault shows its error, and the plan is made without it.
    form.is_valid()
    run_id, blind = form.cleaned_data.get("run"), hiding(request, study)
    found = study_plan(study, assumptions_in(form.cleaned_data), run_id, blind=blind)
    form.show(found.assumptions)
    sample = sample_of(study, study.source(run_id).run)
    figures = [power_figure(found.plan, sample)] if found.plan and len(sample) > 1 else []
    context = _shown(found) | {"study": study, "form": form, "blind": blind}
    return render_with_figures(request, "planning/plan.html", context, figures)


@admins
@reveals_nothing
def draft(request: HttpRequest) -> HttpResponse:
    """A part of a page. What is half typed is no error, so it is answered with 200 too."""
    form = DraftForm(request.GET)
    try:
        data = valid_data(form)
        assumed = Assumptions(**assumptions_in(data))
        size = data["keys_per_layer"], data["layers"], data["keys"]
        found, sample = draft_plan(form.study(), assumed, *size)
    except UserError as error:
        return render(request, "planning/draft.html", {"fault": str(error)})
    context = _shown(found)
    if found.plan and len(sample) > 1:
        figure = power_figure(found.plan, sample)
        context["chart"] = mark_safe(drawing.svg(figure.chart(), figure.title).decode())
    return render(request, "planning/draft.html", context)


def _shown(found: StudyPlan) -> dict[str, Any]:
    lines = power_lines(found.plan) if found.plan else []
    lines += effort_lines(found.left, found.assumptions) if found.left.answers else []
    return {"found": found, "lines": lines}
