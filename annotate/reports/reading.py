"""A report's parts, for whoever may see them. The pages and the API both read from here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.shortcuts import get_object_or_404

from annotate.accounts.models import User
from annotate.reports.agreement import study_agreement
from annotate.reports.figures import Figure
from annotate.reports.keys import KeysQuerySerializer, ReportedKey, find_keys, reported_key
from annotate.reports.labels import StudyData
from annotate.reports.overview import overview
from annotate.reports.pages import agreement as agreement_page
from annotate.reports.pages import results as results_page
from annotate.reports.pages import sensitivity as sensitivity_page
from annotate.reports.paper import paper_text
from annotate.reports.selection import Selection, read_query, read_rule, read_selection
from annotate.reports.sensitivity import sensitivity
from annotate.studies import blinding
from annotate.studies.models import Study


class Part(NamedTuple):
    selection: Selection
    result: Any
    """A dataclass, which the API sends as it is."""
    figures: list[Figure]


Reader = Callable[[Study, Any], Part]
"""Takes a study and a request's query."""


def seen_study(user: User, study_id: int, *, totals: bool = False) -> Study:
    """`totals` is for what names no key and no seed."""
    study = get_object_or_404(Study.objects.select_related("run__corpus"), pk=study_id)
    (blinding.see_totals if totals else blinding.see_study)(user, study)
    return study


def read_results(study: Study, query: Any) -> Part:
    selection = read_selection(study, query)
    result = overview(StudyData(study), selection)
    return Part(selection, result, results_page.figures(study, result, selection))


def read_agreement(study: Study, query: Any) -> Part:
    selection = read_rule(study, query)
    result = study_agreement(StudyData(study), selection.rule)
    return Part(selection, result, agreement_page.figures(study, result, selection))


def read_sensitivity(study: Study, query: Any) -> Part:
    result = sensitivity(StudyData(study))
    return Part(Selection(), result, sensitivity_page.figures(study, result))


def read_paper(study: Study, query: Any) -> Part:
    selection = read_selection(study, query)
    return Part(selection, paper_text(StudyData(study), selection), [])


class KeyList:
    """The keys that a query asks for. A paginator slices it, and only that slice is described."""

    def __init__(self, study: Study, query: Any) -> None:
        self.selection = read_selection(study, query)
        self.filters = read_query(KeysQuerySerializer, query)
        self.labels = StudyData(study).select(self.selection)
        self._keys = find_keys(self.labels, self.filters)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, part: slice) -> list[ReportedKey]:
        by_model = self.selection.model_labelled
        return [reported_key(self.labels, key, by_model) for key in self._keys[part]]
