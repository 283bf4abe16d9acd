"""A run's keys in the API. Typed sentences and prompts go through the probes' routes."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import Researchers
from annotate.explorer.forms import SearchForm
from annotate.explorer.records import Records, explorable_run, run_keys
from annotate.explorer.search import Search, find_keys, rows_for
from annotate.neuronpedia import neuronpedia_page
from annotate.runs.experts import expert_label
from annotate.runs.key_spaces import twin_runs
from annotate.runs.models import Key, Trigger
from annotate.studies.key_labels import descriptions, labels_of
from annotate.web.forms import valid_data
from annotate.web.reveals import reveals
from annotate.web.serializers import validated


class KeySummarySerializer(serializers.ModelSerializer[Key]):
    expert = serializers.SerializerMethodField(help_text="Empty outside a mixture of experts.")

    class Meta:
        model = Key
        fields = [
            "id",
            "layer",
            "index",
            "flags",
            "top_coefficient",
            "active_share",
            "last_token_share",
            "scored_in",
            "expert",
        ]

    def get_expert(self, key: Key) -> str:
        return expert_label(key.run, key.layer, key.index)


class KeyTriggerSerializer(serializers.ModelSerializer[Trigger]):
    class Meta:
        model = Trigger
        exclude = ["id", "key", "rank"]


class KeyDescriptionSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    kind = serializers.CharField()
    model_labelled = serializers.BooleanField()


class KeyRowSerializer(serializers.Serializer[Any]):
    key = KeySummarySerializer()
    example = KeyTriggerSerializer(allow_null=True)
    promotes = serializers.ListField(child=serializers.CharField())
    descriptions = KeyDescriptionSerializer(many=True)
    disputed = serializers.BooleanField()


class KeyPatternSerializer(serializers.Serializer[Any]):
    description = serializers.CharField()
    kind = serializers.CharField()
    basis = serializers.CharField()
    ranks = serializers.ListField(child=serializers.IntegerField())


class KeyAnswerSerializer(serializers.Serializer[Any]):
    rater = serializers.CharField()
    by_model = serializers.BooleanField()
    status = serializers.CharField()
    patterns = KeyPatternSerializer(many=True)
    responses = serializers.DictField()


class KeyLabelsSerializer(serializers.Serializer[Any]):
    study = serializers.IntegerField(source="study.pk")
    run = serializers.IntegerField(source="run_id", help_text="Whose ranks these are.")
    asks_patterns = serializers.BooleanField(source="study.asks_patterns")
    answers = KeyAnswerSerializer(many=True)
    adjudicated = KeyPatternSerializer(many=True, allow_null=True)
    disputed = serializers.BooleanField()


class KeyActivitySerializer(serializers.Serializer[Any]):
    edges = serializers.ListField(child=serializers.FloatField())
    counts = serializers.ListField(child=serializers.IntegerField())
    sampled = serializers.IntegerField()


class KeyDetailSerializer(serializers.Serializer[Any]):
    key = KeySummarySerializer()
    triggers = KeyTriggerSerializer(many=True, source="record.triggers")
    reserve = KeyTriggerSerializer(many=True, source="record.reserve")
    lower = KeyTriggerSerializer(many=True, source="record.lower")
    activity = KeyActivitySerializer(allow_null=True, source="record.activity")
    labels = KeyLabelsSerializer(many=True)
    neuronpedia = serializers.CharField(help_text="Its page there. Empty if none is known.")


class KeyLookupSerializer(serializers.Serializer[Any]):
    keys = serializers.RegexField(
        r"^\d{1,4}:\d{1,7}(,\d{1,4}:\d{1,7}){0,499}$", help_text="Up to 500, as in 0:12,9:652."
    )


class KeyNoteSerializer(serializers.Serializer[Any]):
    layer = serializers.IntegerField()
    index = serializers.IntegerField()
    mined = serializers.BooleanField(help_text="Whether this run has the key.")
    descriptions = KeyDescriptionSerializer(many=True)


class _View(GenericAPIView[Key]):
    permission_classes = [Researchers]
    filter_backends = []


def _search_parameters() -> list[OpenApiParameter]:
    return [
        OpenApiParameter(
            name,
            int if name == "layer" else str,
            description=str(field.label or ""),
            enum=[value for value, _ in getattr(field, "choices", []) if value] or None,
        )
        for name, field in SearchForm.base_fields.items()
    ]


class KeyList(_View):
    @extend_schema(
        operation_id="runs_keys_list",
        parameters=_search_parameters(),
        responses=KeyRowSerializer(many=True),
    )
    @reveals(run_keys)
    def get(self, request: Request, run_id: int) -> Response:
        """Browse and search a run's keys."""
        run = explorable_run(run_id)
        search = Search(**valid_data(SearchForm(request.query_params)))
        page: Any = self.paginate_queryset(find_keys(run, search))
        rows = KeyRowSerializer(rows_for(run, page, search.text), many=True)
        return self.get_paginated_response(rows.data)


class KeyDetail(_View):
    serializer_class = KeyDetailSerializer

    @reveals(run_keys)
    def get(self, request: Request, run_id: int, layer: int, index: int) -> Response:
        """One key's triggers, distribution and labels."""
        run = explorable_run(run_id)
        key = get_object_or_404(Key, run=run, layer=layer, index=index)
        labels = labels_of(twin_runs(run), {(layer, index)}).get((layer, index), [])
        found = {"key": key, "record": Records(run).of(key), "labels": labels}
        found["neuronpedia"] = neuronpedia_page(run.provenance, layer, index)
        return Response(KeyDetailSerializer(found).data)


class KeyNotes(_View):
    pagination_class = None

    @extend_schema(parameters=[KeyLookupSerializer], responses=KeyNoteSerializer(many=True))
    @reveals(run_keys)
    def get(self, request: Request, run_id: int) -> Response:
        """What raters wrote about the named keys of this run's model, in any study."""
        run = explorable_run(run_id)
        pairs = (
            key.split(":") for key in validated(KeyLookupSerializer, request)["keys"].split(",")
        )
        addresses = [(int(layer), int(index)) for layer, index in pairs]
        labels = labels_of(twin_runs(run), set(addresses))
        here = run.keys.filter(index__in={index for _, index in addresses})
        mined = set(here.values_list("layer", "index"))
        notes = [
            {"layer": key[0], "index": key[1], "mined": key in mined}
            | {"descriptions": descriptions(labels.get(key, []))}
            for key in addresses
        ]
        return Response(KeyNoteSerializer(notes, many=True).data)
