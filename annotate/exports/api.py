"""Exports and imports through the API."""

from typing import Any

from django.http import FileResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.access import Admins, Researchers, person
from annotate.exports.downloads import download, download_run, exported, whole_run
from annotate.exports.formats import ALL, DEFAULT_TABLE, FORMATS, Export
from annotate.exports.importing import import_upload
from annotate.exports.tables import TABLES
from annotate.runs.models import Run
from annotate.studies.models import Study
from annotate.web.reveals import reveals, reveals_nothing
from annotate.web.serializers import validated


class ExportSerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(
        list(FORMATS), required=False, help_text="With a `table`, the default is `csv`."
    )
    table = serializers.ChoiceField(
        [*TABLES, ALL],
        required=False,
        help_text=f"For a format that writes tables. The default is `{DEFAULT_TABLE}`, or in a "
        "study of questions only `responses`.",
    )
    names = serializers.BooleanField(
        default=False, help_text="User names in place of pseudonyms. For admins only."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() & {"format", "table"}:
            raise serializers.ValidationError({"format": "This field is required."}, "required")
        return {"format": "csv"} | attrs


class ImportSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    model = serializers.CharField(
        max_length=500, default="", allow_blank=True, help_text="Where its model is on the server."
    )


class ImportedSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="`study`, `run` or `analysis`.")
    id = serializers.IntegerField()
    name = serializers.CharField()
    page = serializers.CharField(help_text="The path of its page.")
    warning = serializers.CharField(help_text="Says if `model` could not be checked.")


class _Download(APIView):
    permission_classes = [Researchers]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # `format` decides what is sent, so `Accept: text/csv` is no reason to refuse.
        return super().perform_content_negotiation(request, force=True)


class RunExport(_Download):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    @reveals(whole_run)
    def get(self, request: Request, run_id: int) -> FileResponse:
        """Download a finished run as a `.keylore` file."""
        return download_run(get_object_or_404(Run, pk=run_id))


class StudyExport(_Download):
    @extend_schema(
        parameters=[ExportSerializer],
        responses={
            (200, each.content_type.partition(";")[0]): OpenApiTypes.BINARY
            for each in FORMATS.values()
        },
    )
    @reveals(exported)
    def get(self, request: Request, study_id: int) -> FileResponse:
        """Download a table, a data set or the archive. A folder comes as a zip."""
        study = get_object_or_404(Study, pk=study_id)
        return download(request, Export(study, **validated(ExportSerializer, request)))


@reveals_nothing
class Imports(APIView):
    permission_classes = [Admins]
    parser_classes = [MultiPartParser]

    @extend_schema(request=ImportSerializer, responses={201: ImportedSerializer})
    def post(self, request: Request) -> Response:
        """Import a mined run, an analysis or a study archive, whole or not at all."""
        given = validated(ImportSerializer, request)
        made = import_upload(given["file"], given["name"], person(request), given["model"])
        return Response(ImportedSerializer(made).data, status=201)
