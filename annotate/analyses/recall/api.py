"""One fact in the API. A typed fact goes to the probe `fact_waterfall`."""

from dataclasses import asdict

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from annotate.analyses.figure_api import WithFigures, figure_parameter, figure_responses
from annotate.analyses.reading import analysis_keys, open_analysis
from annotate.analyses.recall.fact import fact_of, fact_report
from annotate.web.reveals import reveals


class FactDetail(WithFigures):
    @extend_schema(
        parameters=[figure_parameter("waterfall", "additivity")],
        responses=figure_responses(OpenApiTypes.OBJECT),
    )
    @reveals(analysis_keys)
    def get(self, request: Request, pk: int, relation: int, number: int) -> HttpResponseBase:
        """One fact of a recall result, by its places there. `keys` adds their pages and labels."""
        job, result = open_analysis(pk, "recall")
        fact = fact_of(result, relation, number)
        report = fact_report(job, fact)
        keys = [asdict(key) for key in report.context["keys"]]
        return self.answer(report.figures, lambda: {**fact, "keys": keys})
