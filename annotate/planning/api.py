"""Plans in the API."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Researchers
from annotate.planning.forms import PlanQuerySerializer, StudyPlanQuerySerializer, assumptions_in
from annotate.planning.plans import StudyPlan, study_plan
from annotate.planning.views import own_spread
from annotate.stats import planning
from annotate.studies.blinding import hiding
from annotate.studies.models import Study
from annotate.web.reveals import reveals, reveals_nothing
from annotate.web.serializers import validated


class PlanSerializer(DataclassSerializer):  # type: ignore[type-arg]
    class Meta:
        dataclass = planning.Plan


class StudyPlanSerializer(DataclassSerializer):  # type: ignore[type-arg]
    plan = PlanSerializer(allow_null=True)

    class Meta:
        dataclass = StudyPlan


class Plans(viewsets.GenericViewSet[Any]):
    permission_classes = [Researchers]
    filter_backends = []

    @extend_schema(parameters=[PlanQuerySerializer], responses=PlanSerializer)
    @reveals_nothing
    def plan(self, request: Request) -> Response:
        """The power, a layer's interval, hours, people and cost of a study of any size."""
        found = planning.plan(**validated(PlanQuerySerializer, request))
        return Response(PlanSerializer(found).data)

    @extend_schema(parameters=[StudyPlanQuerySerializer], responses=StudyPlanSerializer)
    @reveals(own_spread)
    def study(self, request: Request, study_id: int) -> Response:
        """A study's plan, from its own pace and, unless you are still blind, its own spread."""
        study = get_object_or_404(Study.objects.select_related("run"), pk=study_id)
        asked = validated(StudyPlanQuerySerializer, request)
        found = study_plan(study, assumptions_in(asked), asked["run"], blind=hiding(request, study))
        return Response(StudyPlanSerializer(found).data)
