"""The pages of a study's report, and the page that compares studies."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header

from annotate.accounts.access import admins, researchers
from annotate.figures import render_with_figures
from annotate.reports import reading
from annotate.reports.carelessness import FLAG_RULES, signs_in_results
from annotate.reports.comparison import MOST_STUDIES, chosen_studies, compare
from annotate.reports.contexts import common_context, report_page
from annotate.reports.pages import comparison
from annotate.reports.pages.parts import WITHOUT_PATTERNS, address
from annotate.runs.models import Key
from annotate.scheme import CATEGORY_NAMES
from annotate.studies.models import Study
from annotate.studies.revealed import study_results, study_totals
from annotate.web.paging import page_of
from annotate.web.reveals import reveals

_PAPER_FILES = {"table.tex": "latex_table", "text.tex": "latex_text"}


@researchers
@reveals(study_totals, check_again=True)
def results(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "results", study_id)


@researchers
@reveals(study_totals, check_again=True)
def sources(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "sources", study_id)


@researchers
@reveals(study_results)
def questions(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "questions", study_id)


@researchers
@reveals(study_results)
def experts(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "experts", study_id)


@researchers
@reveals(study_results)
def agreement(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "agreement", study_id)


@researchers
@reveals(study_results)
def sensitivity(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "sensitivity", study_id)


@researchers
@reveals(study_results)
def model(request: HttpRequest, study_id: int) -> HttpResponse:
    return _page(request, "model", study_id)


@researchers
@reveals(study_results)
def paper(request: HttpRequest, study_id: int) -> HttpResponse:
    if (name := request.GET.get("file")) is None:
        return _page(request, "paper", study_id)
    part = reading.read_paper(reading.reported_study(study_id), request.GET)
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
    context = common_context(study, found.selection) | {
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
    # Only people's answers are compared, and the example has none.
    others = listed.exclude(pk__in=[study.pk for study in chosen]).exclude(example=True)
    context = {
        "chosen": chosen,
        "studies": [*chosen, *others],
        "most": MOST_STUDIES,
        "result": result,
        "summary": comparison.summary(result),
    }
    return render_with_figures(request, "reports/compare.html", context, comparison.figures(result))


def _page(request: HttpRequest, name: str, study_id: int) -> HttpResponse:
    study = reading.reported_study(study_id)
    page = report_page(name, study, request.GET)
    if not study.asks_patterns and name not in WITHOUT_PATTERNS:
        return redirect(address("questions", study.pk, page.context["selection"]))
    return render_with_figures(request, *page)
