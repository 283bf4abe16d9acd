"""Reading analyses through the API. They are queued, cancelled and resumed as jobs."""

from dataclasses import fields
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import Researchers
from annotate.analyses.reading import analyses, analysis_keys, report_of, result_download
from annotate.analyses.report import Report
from annotate.figures.figure import DOWNLOADS
from annotate.runs.api.jobs import JobSerializer
from annotate.runs.models import Job
from annotate.runs.stores import read_result
from annotate.web.reveals import reveals, reveals_nothing
from mining.catalog import ANALYSES


class AnalysisOptionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    default = serializers.JSONField(help_text="Its type is the option's type.")
    help = serializers.CharField()
    choices = serializers.ListField(child=serializers.CharField(), allow_null=True)
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)


class AnalysisKindSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="The `kind` to post to /api/v1/jobs/.")
    title = serializers.CharField()
    summary = serializers.CharField()
    reads = serializers.CharField(help_text="`corpus` or `facts`.")
    reuses_triggers = serializers.BooleanField(help_text="It takes a `source_run`.")
    options = AnalysisOptionSerializer(many=True)


class AnalysisFigureSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    caption = serializers.CharField()


class AnalysisReportSerializer(serializers.Serializer[Any]):
    finding = serializers.CharField(help_text="One plain sentence on what the result shows.")
    figures = AnalysisFigureSerializer(many=True)
    tables = serializers.ListField(
        child=serializers.CharField(), help_text="Names of tables that come as CSV alone."
    )


@reveals_nothing
class Analyses(viewsets.ReadOnlyModelViewSet[Job]):
    """The jobs that are analyses, with their results. Queue one by posting to /api/v1/jobs/."""

    queryset = analyses()
    serializer_class = JobSerializer
    permission_classes = [Researchers]
    filterset_fields = ["kind", "state", "model", "source_run", "archived"]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A client that asks for a picture gets it, though no renderer makes pictures.
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(responses=AnalysisKindSerializer(many=True))
    @action(detail=False, pagination_class=None, filter_backends=[])
    @reveals_nothing
    def kinds(self, request: Request) -> Response:
        """Every analysis that can be queued, with its options."""
        kinds = [
            vars(kind)
            | {
                "options": [
                    {"name": item.name, "default": item.default, **item.metadata}
                    for item in fields(kind.options)
                ]
            }
            for kind in ANALYSES.values()
        ]
        return Response(AnalysisKindSerializer(kinds, many=True).data)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True, filter_backends=[])
    @reveals(analysis_keys, check_again=True)
    def result(self, request: Request, pk: str) -> HttpResponseBase:
        """The file that `keylore analyze` would write. 409 until the job is done."""
        return result_download(self.get_object())

    @extend_schema(responses=AnalysisReportSerializer)
    @action(detail=True, filter_backends=[])
    @reveals(analysis_keys, check_again=True)
    def report(self, request: Request, pk: str) -> Response:
        """What the report page shows. The page's query parameters work here too."""
        return Response(AnalysisReportSerializer(self._report(request)).data)

    @extend_schema(
        parameters=[
            OpenApiParameter("name", str, "path", description="A figure or table of the report."),
            OpenApiParameter("form", str, "path", enum=list(DOWNLOADS)),
        ],
        responses={(200, kind.split(";")[0]): OpenApiTypes.BINARY for kind in DOWNLOADS.values()},
    )
    @action(
        detail=True, filter_backends=[], url_path=r"figures/(?P<name>[^/.]+)/(?P<form>svg|png|csv)"
    )
    @reveals(analysis_keys, check_again=True)
    def figure(self, request: Request, pk: str, name: str, form: str) -> HttpResponseBase:
        """A figure as a picture or as its table."""
        return self._report(request).download(name, form)

    def _report(self, request: Request) -> Report:
        job = self.get_object()
        return report_of(job, read_result(job), request.query_params)
