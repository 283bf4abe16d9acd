"""Corpora in the API."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import ResearchersReadAdminsWrite
from annotate.runs import corpora
from annotate.runs.models import Corpus
from annotate.runs.option_fields import serializer_fields
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated
from mining.corpus import CorpusOptions


class PreviewRowSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    document = serializers.CharField()


class CorpusSerializer(serializers.ModelSerializer[Corpus]):
    files = serializers.ListField(child=serializers.CharField(), source="file_names")
    preview = PreviewRowSerializer(many=True)

    class Meta:
        model = Corpus
        fields = [
            *("id", "name", "holds", "files", "location", "size", "credit", "options"),
            *("preview", "summary", "problem", "created_at", "archived"),
        ]


class _Details(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200, required=False, allow_blank=True)
    credit = serializers.CharField(max_length=1000, required=False, allow_blank=True)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | serializer_fields(CorpusOptions)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        options = {name: attrs.pop(name) for name in CorpusOptions.__annotations__ if name in attrs}
        return attrs | {"options": options or None}


class NewCorpusSerializer(_Details):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), required=False, source="uploads"
    )
    location = serializers.CharField(
        max_length=1000, required=False, help_text="With no files: a server path or a data set."
    )
    holds = serializers.ChoiceField(Corpus.Holds.choices, required=False)


class ChangeCorpusSerializer(_Details):
    archived = serializers.BooleanField(required=False)


@reveals_nothing
class Corpora(viewsets.ReadOnlyModelViewSet[Corpus]):
    queryset = Corpus.objects.all()
    serializer_class = CorpusSerializer
    permission_classes = [ResearchersReadAdminsWrite]
    filterset_fields = ["holds", "archived"]

    @extend_schema(request=NewCorpusSerializer, responses={201: CorpusSerializer})
    def create(self, request: Request) -> Response:
        """Upload files as multipart form data, or name a location. Unreadable ones are refused."""
        corpus = corpora.add_corpus(**validated(NewCorpusSerializer, request))
        return Response(CorpusSerializer(corpus).data, status=201)

    @extend_schema(request=ChangeCorpusSerializer, responses=CorpusSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename or archive a corpus, or preview it with other options."""
        corpus = self.get_object()
        corpora.change_corpus(corpus, **validated(ChangeCorpusSerializer, request, partial=True))
        return Response(CorpusSerializer(corpus).data)
