"""A study's report in the API: the same results, parameters and figures as its pages."""

from collections.abc import Sequence
from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Admins, Researchers
from annotate.figures import Figure, figure_response
from annotate.figures.figure import DOWNLOADS
from annotate.questions import MAX_QUESTIONS
from annotate.reports import reading
from annotate.reports.agreement import StudyAgreement
from annotate.reports.carelessness import ResultSigns, signs_in_results
from annotate.reports.comparison import (
    ComparisonQuerySerializer,
    StudyComparison,
    chosen_studies,
    compare,
)
from annotate.reports.experts import ByExpert
from annotate.reports.keys import KeysQuerySerializer, ReportedKey
from annotate.reports.overview import Overview
from annotate.reports.pages import comparison
from annotate.reports.paper import PaperText
from annotate.reports.questions import QuestionReport
from annotate.reports.selection import (
    AgreementQuerySerializer,
    SelectionSerializer,
    SourceQuerySerializer,
)
from annotate.reports.sensitivity import Sensitivity
from annotate.reports.sources import SourceComparison
from annotate.reports.stand_in import StandIn, StandInQuerySerializer
from annotate.studies.models import Study
from annotate.studies.revealed import study_results, study_totals
from annotate.web.reveals import AnyRequest, reveals

_FIGURES: dict[str, reading.Reader] = {
    **dict.fromkeys(
        ("distribution", "assisted", "published", "coverage", "decoys", "baseline"),
        reading.read_results,
    ),
    **dict.fromkeys(
        ("agreement_by_layer", "confusion", "agreement_by_pair"), reading.read_agreement
    ),
    **dict.fromkeys(
        ("sources", "source_categories", "source_checks", "source_layers"), reading.read_sources
    ),
    **dict.fromkeys(("expert_groups", "experts"), reading.read_experts),
    **{
        f"question_{number}{which}": reading.read_questions
        for number in range(1, MAX_QUESTIONS + 1)
        for which in ("", "_decoys")
    },
    "sensitivity": reading.read_sensitivity,
    "stand_in": reading.read_stand_in,
}
_FORM = OpenApiParameter("form", str, "path", enum=list(DOWNLOADS))
_FILE = {(200, kind.split(";")[0]): OpenApiTypes.BINARY for kind in DOWNLOADS.values()}


def _shape(result: type) -> Any:
    meta = type("Meta", (), {"dataclass": result})
    return type(f"{result.__name__}Serializer", (DataclassSerializer,), {"Meta": meta})


_SHAPES = {
    result: _shape(result)
    for result in (
        Overview,
        StudyAgreement,
        Sensitivity,
        SourceComparison,
        ByExpert,
        QuestionReport,
        StandIn,
        PaperText,
        ReportedKey,
        StudyComparison,
        ResultSigns,
    )
}


def _download(figures: list[Figure], name: str, form: str) -> HttpResponse:
    for figure in figures:
        if figure.name == name and form in DOWNLOADS:
            return figure_response(figure, form)
    raise Http404(f"There is no {name}.{form}. A figure with no data is left out.")


def _figure_shows(request: AnyRequest, study_id: int, name: str, form: str) -> list[Study]:
    totals = reading.read_results, reading.read_sources
    of_totals = _FIGURES.get(name, reading.read_results) in totals
    return (study_totals if of_totals else study_results)(request, study_id)


class _View(viewsets.GenericViewSet[Any]):
    permission_classes: Sequence[type[BasePermission]] = [Researchers]
    filter_backends = []

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A figure's address names its form, so `Accept: image/png` is no reason to refuse.
        return super().perform_content_negotiation(request, force or self.action == "figure")

    def send(self, result: Any) -> Response:
        return Response(_SHAPES[type(result)](result).data)


class Report(_View):
    """An estimate has a `value`, with `low` and `high`, or else a `status` that says why not."""

    @extend_schema(
        operation_id="studies_report_retrieve",
        parameters=[SelectionSerializer],
        responses=_SHAPES[Overview],
    )
    @reveals(study_totals, check_again=True)
    def results(self, request: Request, study_id: int) -> Response:
        """The distribution by layer, its trend and controls, agreement, and what is missing."""
        return self.send(self._read(reading.read_results).result)

    @extend_schema(parameters=[SelectionSerializer], responses=_SHAPES[SourceComparison])
    @reveals(study_totals, check_again=True)
    def sources(self, request: Request, study_id: int) -> Response:
        """A mixed study’s sources, each with its own decoys, and the differences between them."""
        return self.send(self._read(reading.read_sources).result)

    @extend_schema(parameters=[SelectionSerializer], responses=_SHAPES[ByExpert])
    @reveals(study_results)
    def experts(self, request: Request, study_id: int) -> Response:
        """In a mixture of experts: the shares of each expert’s keys."""
        return self.send(self._read(reading.read_experts).result)

    @extend_schema(parameters=[SelectionSerializer], responses=_SHAPES[QuestionReport])
    @reveals(study_results)
    def questions(self, request: Request, study_id: int) -> Response:
        """Each of the study’s questions by layer, by source and against decoys, with its α."""
        return self.send(self._read(reading.read_questions).result)

    @extend_schema(parameters=[AgreementQuerySerializer], responses=_SHAPES[StudyAgreement])
    @reveals(study_results)
    def agreement(self, request: Request, study_id: int) -> Response:
        """Agreement on prefixes and on patterns: overall, by layer and by pair."""
        return self.send(self._read(reading.read_agreement).result)

    @extend_schema(parameters=[SourceQuerySerializer], responses=_SHAPES[Sensitivity])
    @reveals(study_results)
    def sensitivity(self, request: Request, study_id: int) -> Response:
        """The result by annotator, after adjudication and under other basis rules."""
        return self.send(self._read(reading.read_sensitivity).result)

    @extend_schema(parameters=[StandInQuerySerializer], responses=_SHAPES[StandIn])
    @reveals(study_results)
    def model(self, request: Request, study_id: int) -> Response:
        """A model rater’s agreement with people, and the alternative annotator test."""
        return self.send(self._read(reading.read_stand_in).result)

    @extend_schema(parameters=[SelectionSerializer], responses=_SHAPES[PaperText])
    @reveals(study_results)
    def paper(self, request: Request, study_id: int) -> Response:
        """Methods and results as paragraphs, and the distribution as a LaTeX table."""
        return self.send(self._read(reading.read_paper).result)

    @extend_schema(parameters=[KeysQuerySerializer], responses=_SHAPES[ReportedKey](many=True))
    @reveals(study_results)
    def keys(self, request: Request, study_id: int) -> Response:
        """The labelled keys behind a figure, with their shares and patterns."""
        study = reading.reported_study(study_id)
        found: Any = reading.KeyList(study, request.query_params)
        page = self.paginate_queryset(found)
        return self.get_paginated_response(_SHAPES[ReportedKey](page, many=True).data)

    @extend_schema(
        parameters=[
            OpenApiParameter("name", str, "path", enum=list(_FIGURES)),
            *(_FORM, SelectionSerializer, AgreementQuerySerializer, StandInQuerySerializer),
        ],
        responses=_FILE,
    )
    @reveals(_figure_shows, check_again=True)
    def figure(self, request: Request, study_id: int, name: str, form: str) -> HttpResponse:
        """A figure as a picture, or its table as CSV."""
        return _download(self._read(_FIGURES.get(name, reading.read_results)).figures, name, form)

    def _read(self, reader: reading.Reader) -> reading.Part:
        return reader(reading.reported_study(self.kwargs["study_id"]), self.request.query_params)


class Carelessness(_View):
    permission_classes = [Admins]

    @extend_schema(responses=_SHAPES[ResultSigns](many=True))
    @reveals(study_results)
    def carelessness(self, request: Request, study_id: int) -> Response:
        """For each annotator: coverage of random prefixes, and α with them left out."""
        found: Any = signs_in_results(reading.reported_study(study_id))
        page = self.paginate_queryset(found)
        return self.get_paginated_response(_SHAPES[ResultSigns](page, many=True).data)


class Comparison(_View):
    @extend_schema(parameters=[ComparisonQuerySerializer], responses=_SHAPES[StudyComparison])
    @reveals(chosen_studies)
    def results(self, request: Request) -> Response:
        """Several studies' distributions, all under the first one's basis rule."""
        return self.send(compare(chosen_studies(request)))

    @extend_schema(parameters=[_FORM, ComparisonQuerySerializer], responses=_FILE)
    @reveals(chosen_studies)
    def figure(self, request: Request, form: str) -> HttpResponse:
        """The comparison as a picture, or its table as CSV."""
        result = compare(chosen_studies(request))
        return _download(comparison.figures(result), "comparison", form)
