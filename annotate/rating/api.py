"""A built-in model rater's jobs in the API. Its prompts and replies are tables of the export."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import person
from annotate.rating import jobs
from annotate.rating.models import RatingJob
from annotate.rating.options import MAX_ENDPOINT, MAX_NAME, Options, Order
from annotate.runs.option_fields import filled_in, serializer_fields
from annotate.studies.api.study import StudyPart
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated
from mining.options import parse_options


class ModelJobOrderSerializer(serializers.Serializer[Any]):
    endpoint = serializers.CharField(
        max_length=MAX_ENDPOINT, help_text="It ends in /v1. The corpus’s text is sent there."
    )
    model = serializers.CharField(max_length=MAX_NAME)
    name = serializers.CharField(
        max_length=MAX_NAME,
        default="",
        allow_blank=True,
        help_text="The rater’s, by default the model’s. A known one takes up what is left.",
    )
    verify = serializers.BooleanField(default=False, help_text="Verify people’s descriptions.")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | serializer_fields(Options)


class ModelJobSerializer(serializers.ModelSerializer[RatingJob]):
    rater = serializers.CharField(source="member.pseudonym", read_only=True)
    state = serializers.ChoiceField(RatingJob.State.choices, source="outcome.state", read_only=True)
    error = serializers.CharField(source="outcome.error", read_only=True)

    class Meta:
        model = RatingJob
        fields = [
            *("id", "name", "rater", "work", "endpoint", "model", "options", "state", "error"),
            *("total", "answered", "failed", "prompt_tokens", "completion_tokens"),
            *("created_at", "finished_at"),
        ]


class ModelJobEstimateSerializer(DataclassSerializer[jobs.Estimate]):
    class Meta:
        dataclass = jobs.Estimate
        ref_name = "ModelJobEstimate"


@reveals_nothing
class ModelJobs(mixins.RetrieveModelMixin, StudyPart):
    """Each start of one of a study's built-in model raters."""

    queryset = RatingJob.objects.select_related("member")
    serializer_class = ModelJobSerializer
    filter_backends = []

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(member__study=self.study)

    @extend_schema(request=ModelJobOrderSerializer, responses={201: ModelJobSerializer})
    def create(self, request: Request, study_id: int) -> Response:
        """Queue it for a worker. It is 409 if the study is closed or the rater is at work."""
        return self.created(jobs.start(self.study, _order(request), person(request)))

    @extend_schema(request=ModelJobOrderSerializer, responses=ModelJobEstimateSerializer)
    @action(["POST"], detail=False)
    @reveals_nothing
    def estimate(self, request: Request, study_id: int) -> Response:
        """The requests and tokens that the same body would cost. Nothing is sent or stored."""
        return Response(ModelJobEstimateSerializer(jobs.estimate(self.study, _order(request))).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True)
    @reveals_nothing
    def cancel(self, request: Request, study_id: int, pk: int) -> Response:
        jobs.cancel(job := self.get_object())
        return Response(self.get_serializer(job).data)


def _order(request: Request) -> Order:
    data = validated(ModelJobOrderSerializer, request)
    options = parse_options(Options, filled_in(Options, data))
    return Order(data["endpoint"], data["model"], data["name"], data["verify"], options)
