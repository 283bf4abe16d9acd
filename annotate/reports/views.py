"""The pages of a study's report, and the page that compares studies."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header

from annotate.accounts.access import admins, researchers
from annotate.figures import render_with_figures
from annotate.reports import reading
from annotate.reports.carelessness import FLAG_RULES, signs_in_results
from annotate.reports.comparison import MOST_STUDIES, chosen_studies, compare
from annotate.reports.pages import comparison
from annotate.reports.pages.agreement import layer_links, pair_table
from annotate.reports.pages.parts import WITHOUT_PATTERNS, address
from annotate.reports.pages.questions import sections
from annotate.reports.pages.sources import gap_table
from annotate.reports.pages.stand_in import category_table, people_table
from annotate.reports.selection import Selection
from annotate.runs.models import Key
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.alternative_annotator import EPSILON
from annotate.studies.models import Study
from annotate.studies.revealed import study_results, study_totals
from annotate.web.paging import page_of
from annotate.web.reveals import reveals

_PAPER_FILES = {"table.tex": "latex_table", "text.tex": "latex_text"}
_LEFT_OUT = {
    "surplus": "beyond a key’s number of people",
    "superseded": "since revised",
    "later": "made after unblinding",
    "model": "by model raters",
    "excluded": "excluded",
}


@researchers
@reveals(study_totals, check_again=True)
def results(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_results(study, request.GET)
    flagged = address("keys", study.pk, part.selection, flagged="true")
    left_out = [f"{n:,} {_LEFT_OUT[why]}" for why, n in part.result.left_out.items() if n]
    return _page(request, "results", study, part, flagged=flagged, left_out=left_out)


@researchers
@reveals(study_totals, check_again=True)
def sources(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_sources(study, request.GET)
    return _page(request, "sources", study, part, gaps=gap_table(part.result.gaps))


@researchers
@reveals(study_results)
def questions(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_questions(study, request.GET)
    shown, keys = (
        sections(study, part.result, part.selection),
        address("keys", study_id, part.selection),
    )
    return _page(request, "questions", study, part, sections=shown, keys=keys)


@researchers
@reveals(study_results)
def experts(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    return _page(request, "experts", study, reading.read_experts(study, request.GET))


@researchers
@reveals(study_results)
def agreement(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_agreement(study, request.GET)
    unit = study.source(part.selection.run).run.unit_name
    models, layers = pair_table(part.result.model_pairs, unit), layer_links(study, part.selection)
    return _page(request, "agreement", study, part, models=models, layers=layers)


@researchers
@reveals(study_results)
def sensitivity(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    return _page(request, "sensitivity", study, reading.read_sensitivity(study, request.GET))


@researchers
@reveals(study_results)
def model(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_stand_in(study, request.GET)
    tables = {"categories": category_table(part.result), "left_out": people_table(part.result)}
    run_id = study.source(part.selection.run).run.pk
    return _page(request, "stand_in", study, part, **tables, epsilons=EPSILON, run_id=run_id)


@researchers
@reveals(study_results)
def paper(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    part = reading.read_paper(study, request.GET)
    if (name := request.GET.get("file")) is None:
        return _page(request, "paper", study, part)
    if name not in _PAPER_FILES:
        raise Http404("This page has no such file.")
    return HttpResponse(
        getattr(part.result, _PAPER_FILES[name]),
        content_type="application/x-tex; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


@researchers
@reveals(study_results)
def keys(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    found = reading.KeyList(study, request.GET)
    context = _context(study, found.selection) | {
        "page": page_of(request, found, 20),
        "filters": found.filters,
        "layers": range(found.layers),
        "categories": CATEGORY_NAMES,
        "decoys": Key.Decoy.choices,
    }
    return render(request, "reports/keys.html", context)


@admins
@reveals(study_results)
def carelessness(request: HttpRequest, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    context = {"study": study, "signs": signs_in_results(study), "flag_rules": FLAG_RULES}
    return render(request, "reports/carelessness.html", context)


@researchers
@reveals(chosen_studies)
def compare_studies(request: HttpRequest) -> HttpResponse:
    chosen = chosen_studies(request)
    result = compare(chosen)
    listed = Study.objects.filter(archived=False).select_related("run")
    others = listed.exclude(pk__in=[study.pk for study in chosen])
    context = {
        "chosen": chosen,
        "studies": [*chosen, *others],
        "most": MOST_STUDIES,
        "result": result,
        "summary": comparison.summary(result),
    }
    return render_with_figures(request, "reports/compare.html", context, comparison.figures(result))


def _context(study: Study, selection: Selection) -> dict[str, Any]:
    return {"study": study, "selection": selection, "recomputed": selection != Selection()}


def _page(
    request: HttpRequest, name: str, study: Study, part: reading.Part, **more: Any
) -> HttpResponse:
    if not study.asks_patterns and name not in WITHOUT_PATTERNS:
        return redirect(address("questions", study.pk, part.selection))
    context = _context(study, part.selection) | {"result": part.result, **more}
    return render_with_figures(request, f"reports/{name}.html", context, part.figures)
