"""The depth profile in the API."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.access import Admins, person
from annotate.analyses.figure_api import WithFigures, figure_parameter, figure_responses
from annotate.analyses.profile.figure import profile_figure
from annotate.analyses.profile.gather import (
    ProfileQuerySerializer,
    asked_profiles,
    profiled_studies,
    unlike_parts,
)
from annotate.analyses.profile.measures import LABELS, PARTS
from annotate.analyses.profile.queueing import queue_missing, text_corpora
from annotate.analyses.profile.weights import find_weights, known_weights
from annotate.runs.api.jobs import JobSerializer
from annotate.web.reveals import reveals, reveals_nothing
from annotate.web.serializers import validated


class ProfilePointSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True, help_text="Of the 95% interval.")
    high = serializers.FloatField(allow_null=True)


class ProfilePartSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text=", ".join(PARTS))
    state = serializers.CharField(help_text="ready, partial, waiting, missing or hidden.")
    note = serializers.CharField()
    job = serializers.IntegerField(source="job.pk", allow_null=True)
    study = serializers.IntegerField(source="study.pk", allow_null=True)


class ProfileSerializer(serializers.Serializer[Any]):
    model = serializers.CharField(source="weights.model")
    revision = serializers.CharField(source="weights.revision")
    layers = serializers.IntegerField(source="weights.layers")
    parts = ProfilePartSerializer(many=True)
    curves = serializers.DictField(
        child=ProfilePointSerializer(many=True), help_text="By measure, a point for each layer."
    )


class ProfilesSerializer(serializers.Serializer[Any]):
    profiles = ProfileSerializer(many=True)
    unlike = serializers.ListField(
        child=serializers.CharField(),
        help_text="Parts for which the two models read different text or had different settings.",
    )


class ProfileQueueSerializer(serializers.Serializer[Any]):
    model = serializers.CharField(help_text="`name` or `name@revision`.")
    kinds = serializers.ListField(
        child=serializers.ChoiceField([name for name in PARTS if name != LABELS]),
        default=list,
        help_text="By default, all that are missing.",
    )
    corpus = serializers.PrimaryKeyRelatedField(
        queryset=text_corpora(),
        pk_field=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        help_text="By default, what the model was last mined on or, for attention, a treebank.",
    )


class Profiles(WithFigures):
    @extend_schema(
        parameters=[ProfileQuerySerializer, figure_parameter("depth_profile")],
        responses=figure_responses(ProfilesSerializer),
    )
    @reveals(profiled_studies)
    def get(self, request: Request) -> HttpResponseBase:
        """The depth profile of one model, or of two."""
        profiles = asked_profiles(request)
        figure = profile_figure(profiles)
        found = {"profiles": profiles, "unlike": unlike_parts(profiles)}
        return self.answer([figure] if figure else [], lambda: ProfilesSerializer(found).data)


@reveals_nothing
class QueueMissing(APIView):
    permission_classes = [Admins]

    @extend_schema(request=ProfileQueueSerializer, responses=JobSerializer(many=True))
    def post(self, request: Request) -> Response:
        """Queue the analyses that a profile lacks. Those already on their way are left alone."""
        asked = validated(ProfileQueueSerializer, request)
        weights = find_weights(asked["model"], known_weights())
        jobs = queue_missing(weights, person(request), asked["kinds"], asked.get("corpus"))
        return Response(JobSerializer(jobs, many=True, context={"request": request}).data)
