"""A study's tasks, disputes and adjudications. None of it is open to a blind rater."""

from typing import Any

from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Researchers, person
from annotate.studies.adjudication import adjudicate
from annotate.studies.api.study import StudyPart
from annotate.studies.disputes import Dispute, Row, Show, compare, disputes, real_tasks
from annotate.studies.fields import StudyPatternSerializer, pattern_limit
from annotate.studies.models import Adjudication, Task
from annotate.studies.revealed import study_results
from annotate.web.reveals import reveals
from annotate.web.serializers import validated


class StudyTaskSerializer(serializers.ModelSerializer[Task]):
    run = serializers.IntegerField(source="key.run_id")
    layer = serializers.IntegerField(source="key.layer")
    index = serializers.IntegerField(source="key.index", allow_null=True)
    decoy = serializers.CharField(source="key.decoy", help_text="Its kind, or empty for a key.")

    class Meta:
        model = Task
        fields = ["id", "position", "wanted", "run", "layer", "index", "decoy", "excluded"]


class TaskFilter(filters.FilterSet):  # type: ignore[misc]
    run = filters.NumberFilter("key__run")
    layer = filters.NumberFilter("key__layer")
    is_decoy = filters.BooleanFilter("key__index", "isnull")


class DisputeQuerySerializer(serializers.Serializer[Any]):
    show = serializers.ChoiceField(Show.choices, default=Show.WAITING.value)


class DisputeSerializer(DataclassSerializer[Dispute]):
    class Meta:
        dataclass = Dispute
        extra_kwargs = {
            "disagreement": {"help_text": "The share of prefixes on which two raters differ."},
            "outdated": {
                "help_text": "The answers that count have changed since it was adjudicated."
            },
        }


class ComparedPatternSerializer(StudyPatternSerializer):
    label = serializers.CharField()  # type: ignore[assignment]
    matches = serializers.ListField(child=serializers.CharField())


class ComparedAnswerSerializer(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    note = serializers.CharField()
    patterns = ComparedPatternSerializer(many=True)


class ComparedRowSerializer(DataclassSerializer[Row]):
    class Meta:
        dataclass = Row
        ref_name = "ComparedRow"


class AdjudicationSerializer(serializers.ModelSerializer[Adjudication]):
    patterns = StudyPatternSerializer(
        many=True, help_text="None means “no pattern”.", **pattern_limit()
    )
    replaces = serializers.IntegerField(
        write_only=True,
        required=False,
        allow_null=True,
        help_text="The id of the adjudication that stands, if there is one.",
    )
    latest_answer = serializers.IntegerField(
        write_only=True,
        required=False,
        help_text="As the comparison gave it. If an answer has come in since, you get 409.",
    )

    class Meta:
        model = Adjudication
        fields = ["id", "patterns", "note", "created_at", "replaces", "latest_answer"]
        read_only_fields = ["created_at"]


class ComparisonSerializer(serializers.Serializer[Any]):
    answers = ComparedAnswerSerializer(many=True)
    rows = ComparedRowSerializer(many=True)
    skip_reasons = serializers.ListField(child=serializers.CharField())
    final = AdjudicationSerializer(allow_null=True)
    latest_answer = serializers.IntegerField()


class Tasks(StudyPart):
    """A study's keys and decoys, in the order of work."""

    queryset = Task.objects.filter(practice=None).select_related("key")
    serializer_class = StudyTaskSerializer
    permission_classes = [Researchers]
    filterset_class = TaskFilter

    @reveals(study_results)
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().list(request, *args, **kwargs)

    @extend_schema(parameters=[DisputeQuerySerializer], responses=DisputeSerializer(many=True))
    @action(["GET"], detail=False, filter_backends=[])
    @reveals(study_results)
    def disputes(self, request: Request, study_id: int) -> Response:
        """The queue for adjudication, the most disputed keys first."""
        found = disputes(self.study, **validated(DisputeQuerySerializer, request))
        page = self.paginate_queryset(found)
        return self.get_paginated_response(DisputeSerializer(page, many=True).data)

    @extend_schema(responses=ComparisonSerializer)
    @action(["GET"], detail=True)
    @reveals(study_results)
    def comparison(self, request: Request, study_id: int, pk: int) -> Response:
        """A key's answers side by side, with no names, and its final answer."""
        task = get_object_or_404(real_tasks(self.study), pk=pk)
        return Response(ComparisonSerializer(compare(task)).data)

    @extend_schema(request=AdjudicationSerializer, responses={201: AdjudicationSerializer})
    @action(["POST"], detail=True)
    @reveals(study_results)
    def adjudication(self, request: Request, study_id: int, pk: int) -> Response:
        """Record a key's final answer. It is 409 if another has been recorded unseen."""
        task = get_object_or_404(real_tasks(self.study), pk=pk)
        made = adjudicate(task, person(request), **validated(AdjudicationSerializer, request))
        return Response(AdjudicationSerializer(made).data, status=201)
