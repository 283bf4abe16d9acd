"""A report's parts. The pages and the API both read from here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from django.shortcuts import get_object_or_404

from annotate.figures import Figure
from annotate.reports.agreement import StudyAgreement, study_agreement
from annotate.reports.experts import by_expert
from annotate.reports.keys import KeysQuerySerializer, ReportedKey, find_keys, reported_key
from annotate.reports.labels import StudyData
from annotate.reports.overview import overview
from annotate.reports.pages import agreement as agreement_page
from annotate.reports.pages import experts as experts_page
from annotate.reports.pages import questions as questions_page
from annotate.reports.pages import results as results_page
from annotate.reports.pages import sensitivity as sensitivity_page
from annotate.reports.pages import sources as sources_page
from annotate.reports.pages import stand_in as stand_in_page
from annotate.reports.paper import paper_text
from annotate.reports.questions import for_questions, question_report
from annotate.reports.remembered import remembered
from annotate.reports.selection import (
    AgreementQuerySerializer,
    Selection,
    Source,
    read_query,
    read_rule,
    read_selection,
    read_source,
)
from annotate.reports.sensitivity import sensitivity
from annotate.reports.sources import compare_sources
from annotate.reports.stand_in import StandInQuerySerializer, stand_in
from annotate.studies.models import Study
from mining.errors import UserError

_Result = TypeVar("_Result")


class Part(NamedTuple):
    selection: Selection
    result: Any
    """A dataclass, which the API sends as it is."""
    figures: list[Figure]


Reader = Callable[[Study, Any], Part]
"""Takes a study and a request's query."""


def reported_study(study_id: int) -> Study:
    return get_object_or_404(Study.objects.select_related("run__corpus"), pk=study_id)


def _result(
    name: str, study: Study, selection: Selection, compute: Callable[[StudyData], _Result]
) -> _Result:
    def afresh(study: Study) -> _Result:
        return compute(StudyData(study, with_excluded=selection.with_excluded, run=selection.run))

    return remembered(study, (name, selection), afresh)


def read_results(study: Study, query: Any) -> Part:
    selection = read_selection(study, query)
    result = _result("results", study, selection, lambda data: overview(data, selection))
    return Part(selection, result, results_page.figures(study, result, selection))


def read_agreement(study: Study, query: Any) -> Part:
    layer = read_query(AgreementQuerySerializer, query)["layer"]
    selection = replace(read_rule(study, query), layer=layer)

    def compute(data: StudyData) -> StudyAgreement:
        if layer is not None and layer >= data.layers:
            raise UserError(f"There is no layer {layer}: the layers are 0 to {data.layers - 1}.")
        return study_agreement(data, selection.rule, layer)

    result = _result("agreement", study, selection, compute)
    return Part(selection, result, agreement_page.figures(study, result, selection))


def read_sensitivity(study: Study, query: Any) -> Part:
    selection = read_source(study, query)
    result = _result("sensitivity", study, selection, sensitivity)
    return Part(selection, result, sensitivity_page.figures(study, result, selection))


def read_stand_in(study: Study, query: Any) -> Part:
    selection = replace(read_rule(study, query), source=Source.PEOPLE.value)
    asked = read_query(StandInQuerySerializer, query)
    rater, annotators = asked["rater"], asked["annotators"]
    name = f"stand-in {rater!r} {annotators}"
    result = _result(name, study, selection, lambda d: stand_in(d, selection, rater, annotators))
    return Part(selection, result, stand_in_page.figures(result, selection))


def read_experts(study: Study, query: Any) -> Part:
    selection = read_selection(study, query)
    result = _result("experts", study, selection, lambda data: by_expert(data, selection))
    return Part(selection, result, experts_page.figures(study, result, selection))


def _of_all_sources(study: Study, query: Any) -> Selection:
    return replace(read_selection(study, query), run=None, source_name="")


def read_sources(study: Study, query: Any) -> Part:
    selection = _of_all_sources(study, query)
    result = _result("sources", study, selection, lambda data: compare_sources(data, selection))
    return Part(selection, result, sources_page.figures(study, result, selection))


def read_questions(study: Study, query: Any) -> Part:
    selection = for_questions(_of_all_sources(study, query))
    result = _result("questions", study, selection, lambda data: question_report(data, selection))
    sections = questions_page.sections(study, result, selection)
    return Part(selection, result, [figure for one in sections for figure in one.figures])


def read_paper(study: Study, query: Any) -> Part:
    selection = _of_all_sources(study, query)
    result = _result("paper", study, selection, lambda data: paper_text(data, selection))
    return Part(selection, result, [])


class KeyList:
    """The keys that a query asks for. A paginator slices it, and only that slice is described."""

    def __init__(self, study: Study, query: Any) -> None:
        self.selection = read_selection(study, query)
        self.filters = read_query(KeysQuerySerializer, query)
        self._study = study
        self.layers, self._tasks = _result(
            f"keys {self.filters}", study, self.selection, self._find
        )

    def _find(self, data: StudyData) -> tuple[int, list[int]]:
        places = find_keys(data.answered(self.selection), self.filters)
        return data.layers, [data.keys[place].task for place in places]

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, part: slice) -> list[ReportedKey]:
        selection, tasks = self.selection, self._tasks[part]
        data = StudyData(
            self._study, with_excluded=selection.with_excluded, only=tasks, run=selection.run
        )
        labels = data.answered(selection)
        places = {data.keys[place].task: place for place in labels.by_key}
        # A key may have been excluded since the list was made.
        found = (places[task] for task in tasks if task in places)
        return [reported_key(labels, place, selection.model_labelled) for place in found]
