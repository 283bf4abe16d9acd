"""What each page of a report is drawn from. The server and the static site both read it here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from annotate.figures import Figure
from annotate.reports import reading
from annotate.reports.pages.agreement import layer_links, pair_table
from annotate.reports.pages.parts import address
from annotate.reports.pages.questions import sections
from annotate.reports.pages.sources import gap_table
from annotate.reports.pages.stand_in import category_table, people_table
from annotate.reports.reading import Part
from annotate.reports.selection import Selection, own_result
from annotate.stats.alternative_annotator import EPSILON
from annotate.studies.models import Study

Context = dict[str, Any]

_LEFT_OUT = {
    "surplus": "beyond a key’s number of people",
    "superseded": "since revised",
    "later": "made after unblinding",
    "model": "by model raters",
    "excluded": "excluded",
}


class Page(NamedTuple):
    template: str
    context: Context
    figures: list[Figure]


def report_page(name: str, study: Study, query: Any) -> Page:
    template, read, more = PAGES[name]
    part = read(study, query)
    context = common_context(study, part.selection) | {"result": part.result}
    return Page(f"reports/{template}.html", context | more(study, part), part.figures)


def common_context(study: Study, selection: Selection) -> Context:
    own = own_result(study)
    return {
        "study": study,
        "selection": selection,
        "recomputed": selection != own,
        "role": own.role,
    }


def _results(study: Study, part: Part) -> Context:
    left_out = part.result.left_out | ({"model": 0} if study.rated_by_models else {})
    return {
        "flagged": address("keys", study.pk, part.selection, flagged="true"),
        "left_out": [f"{n:,} {_LEFT_OUT[why]}" for why, n in left_out.items() if n],
    }


def _sources(study: Study, part: Part) -> Context:
    return {"gaps": gap_table(part.result.gaps)}


def _questions(study: Study, part: Part) -> Context:
    return {
        "sections": sections(study, part.result, part.selection),
        "keys": address("keys", study.pk, part.selection),
    }


def _agreement(study: Study, part: Part) -> Context:
    unit = study.source(part.selection.run).run.unit_name
    return {
        "models": pair_table(part.result.model_pairs, unit),
        "layers": layer_links(study, part.selection),
    }


def _model(study: Study, part: Part) -> Context:
    return {
        "categories": category_table(part.result),
        "left_out": people_table(part.result),
        "epsilons": EPSILON,
        "run_id": study.source(part.selection.run).run.pk,
    }


def _nothing(study: Study, part: Part) -> Context:
    return {}


PAGES: dict[str, tuple[str, reading.Reader, Callable[[Study, Part], Context]]] = {
    "results": ("results", reading.read_results, _results),
    "sources": ("sources", reading.read_sources, _sources),
    "questions": ("questions", reading.read_questions, _questions),
    "experts": ("experts", reading.read_experts, _nothing),
    "agreement": ("agreement", reading.read_agreement, _agreement),
    "sensitivity": ("sensitivity", reading.read_sensitivity, _nothing),
    "model": ("stand_in", reading.read_stand_in, _model),
    "paper": ("paper", reading.read_paper, _nothing),
}
"""A route's name → its template, its reader, and what else the template needs."""
