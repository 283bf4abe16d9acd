"""The page and the routes that compare a run with another of its key space."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Researchers, researchers
from annotate.explorer.overlap import (
    KeyOverlap,
    Overlap,
    Overlaps,
    RunComparison,
    compared_runs,
    other_run,
)
from annotate.explorer.records import explorable_run
from annotate.figures import Column, Figure, Series, Table, charts, render_with_figures, theme
from annotate.figures.table import Cell
from annotate.runs.key_spaces import twin_runs
from annotate.web.paging import page_of
from annotate.web.reveals import reveals
from mining.errors import UserError

_WITH = OpenApiParameter("with", int, required=True, description="A run of the same key space.")


@researchers
@reveals(compared_runs)
def compare(request: HttpRequest, run_id: int) -> HttpResponse:
    run, other = explorable_run(run_id), other_run(request)
    twins = twin_runs(run).exclude(pk=run.pk).exclude(result="").select_related("corpus")
    context: dict[str, Any] = {"run": run, "other": other, "twins": twins}
    figures = []
    if other:
        overlaps = Overlaps(run, other)
        result = overlaps.summary()
        context |= {"result": result, "page": page_of(request, overlaps.by_key(), size=25)}
        figures.append(_figure(result, run.unit_name))
    return render_with_figures(request, "explorer/compare.html", context, figures)


def _figure(result: RunComparison, unit: str) -> Figure:
    layers, places = result.layers, [one.layer for one in result.layers]
    series = [
        Series("Same last token", places, [one.last_tokens for one in layers]),
        Series("Same prefix", places, [one.prefixes.value for one in layers]),
        Series(
            "Same last token by chance", places, [o.chance.value for o in layers], theme.GREY, True
        ),
    ]
    named: list[tuple[Cell, Overlap]] = [*zip(places, layers, strict=True), ("All", result.overall)]
    rows: list[list[Cell]] = [[n, o.keys, o.last_tokens, o.prefixes, o.chance] for n, o in named]
    columns = [Column("Layer", "d"), Column(f"{unit.capitalize()}s", ",")]
    return Figure(
        "overlap",
        "Overlap of triggers by layer",
        f"{result.methods} Chance is the overlap with another {unit} of the layer.",
        Table([*columns, *(Column(one.label, ".1%") for one in series)], rows),
        lambda: charts.lines(series, "Layer", "Share of triggers", domain=(0, 1)),
    )


class RunComparisonSerializer(DataclassSerializer[RunComparison]):
    class Meta:
        dataclass = RunComparison


class KeyOverlapSerializer(DataclassSerializer[KeyOverlap]):
    class Meta:
        dataclass = KeyOverlap


class _View(GenericAPIView[Any]):
    permission_classes = [Researchers]
    filter_backends = []

    def overlaps(self, run_id: int) -> Overlaps:
        if not (other := other_run(self.request)):
            raise UserError("Name the run to compare with, as in ?with=2.")
        return Overlaps(explorable_run(run_id), other)


class Comparison(_View):
    @extend_schema(parameters=[_WITH], responses=RunComparisonSerializer)
    @reveals(compared_runs)
    def get(self, request: Request, run_id: int) -> Response:
        """How far two runs give their keys the same triggers, overall and by layer."""
        return Response(RunComparisonSerializer(self.overlaps(run_id).summary()).data)


class ComparedKeys(_View):
    @extend_schema(parameters=[_WITH], responses=KeyOverlapSerializer(many=True))
    @reveals(compared_runs)
    def get(self, request: Request, run_id: int) -> Response:
        """Each key's overlap, the least first."""
        found: Any = self.overlaps(run_id).by_key()
        page = KeyOverlapSerializer(self.paginate_queryset(found), many=True)
        return self.get_paginated_response(page.data)
