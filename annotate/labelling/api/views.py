"""The routes under /api/v1/labelling/, which the screen and model raters both use."""

from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import JSONParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import person
from annotate.labelling import claims, reading, verification, writes
from annotate.labelling.api import inputs, outputs
from annotate.studies.guidelines import current_guideline
from annotate.studies.members import join, studies_for
from annotate.studies.models import Assignment, Member, Study, Verification
from annotate.web.filters import markdown
from annotate.web.serializers import validated


def _claim(member: Member) -> dict[str, Any]:
    assignment = claims.claim(member)
    return {"assignment": assignment and reading.sheet_of(assignment)}


class Studies(viewsets.GenericViewSet[Study]):
    permission_classes = [IsAuthenticated]
    serializer_class = outputs.RulesSerializer
    queryset = Study.objects.none()
    filterset_fields = ["state"]

    def get_queryset(self) -> QuerySet[Study]:
        return studies_for(person(self.request))

    def list(self, request: Request) -> Response:
        """The studies that you rate in or may join."""
        studies = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        rules = [reading.rules_of(study, person(request)) for study in studies]
        return self.get_paginated_response(outputs.RulesSerializer(rules, many=True).data)

    def retrieve(self, request: Request, pk: str) -> Response:
        rules = reading.rules_of(self.get_object(), person(request))
        return Response(outputs.RulesSerializer(rules).data)

    @extend_schema(responses=outputs.OwnProgressSerializer)
    @action(detail=True)
    def progress(self, request: Request, pk: str) -> Response:
        progress = reading.progress_in(self.get_object(), person(request))
        return Response(outputs.OwnProgressSerializer(progress).data)

    @extend_schema(responses=outputs.RaterGuidelineSerializer)
    @action(detail=True)
    def guideline(self, request: Request, pk: str) -> Response:
        latest = current_guideline(self.get_object())
        shown = {"version": latest.version, "text": latest.text, "html": markdown(latest.text)}
        return Response(outputs.RaterGuidelineSerializer(shown).data)

    @extend_schema(request=None, responses=outputs.ClaimSerializer)
    @action(detail=True, methods=["post"])
    def claim(self, request: Request, pk: str) -> Response:
        """The task in hand, or else the next one. Practice keys come first."""
        member = join(self.get_object(), person(request))
        claimed = _claim(member) | {"progress": reading.progress_of(member)}
        return Response(outputs.ClaimSerializer(claimed).data)

    @extend_schema(request=None, responses=outputs.SortingClaimSerializer)
    @action(detail=True, methods=["post"])
    def verify(self, request: Request, pk: str) -> Response:
        """The verification in hand, or else the next one."""
        member = join(self.get_object(), person(request))
        claimed = {
            "verification": verification.claim(member),
            "progress": reading.progress_of(member),
        }
        return Response(outputs.SortingClaimSerializer(claimed).data)


class _AssignmentFilter(filters.FilterSet):  # type: ignore[misc]
    study = filters.NumberFilter("member__study__id", min_value=0, max_value=2**31)
    state = filters.ChoiceFilter(choices=Assignment.State.choices)


class Assignments(mixins.ListModelMixin, viewsets.GenericViewSet[Assignment]):
    """Your own turns at tasks, newest first."""

    permission_classes = [IsAuthenticated]
    serializer_class = outputs.OwnAssignmentSerializer
    queryset = Assignment.objects.none()
    filterset_class = _AssignmentFilter
    # A form cannot tell a list that is missing from an empty one, which here is an answer.
    parser_classes = [JSONParser]
    lookup_field = "public_id"

    def get_queryset(self) -> QuerySet[Assignment]:
        own = reading.own_assignments(person(self.request))
        if self.action == "draft":
            # The commonest request by far, and the joins that it does not need cost a fifth of it.
            return own.select_related(None).select_related("task__key")
        return own.order_by("-id")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        # Building a filter form for every saved draft would be a fair share of its cost.
        return queryset if self.detail else super().filter_queryset(queryset)

    @extend_schema(responses=outputs.SheetSerializer)
    def retrieve(self, request: Request, public_id: str) -> Response:
        """The rows, with your draft and your latest answer."""
        return Response(outputs.SheetSerializer(reading.sheet_of(self.get_object())).data)

    @extend_schema(request=inputs.DraftSerializer, responses=outputs.SavedSerializer)
    @action(detail=True, methods=["put"])
    def draft(self, request: Request, public_id: str) -> Response:
        """Save unfinished work, which also renews the reservation."""
        assignment = self.get_object()
        writes.save_draft(assignment, **validated(inputs.DraftSerializer, request))
        return Response({"revision": assignment.revision})

    @extend_schema(request=inputs.SubmissionSerializer, responses=outputs.FinishedSerializer)
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, public_id: str) -> Response:
        """Answer, or revise your answer."""
        assignment = self.get_object()
        data = validated(inputs.SubmissionSerializer, request)
        claim_next = data.pop("claim_next")
        writes.submit(assignment, **data)
        return self._finished(assignment, claim_next)

    @extend_schema(request=inputs.SkipSerializer, responses=outputs.FinishedSerializer)
    @action(detail=True, methods=["post"])
    def skip(self, request: Request, public_id: str) -> Response:
        """Leave the task to others. This is not the answer "no pattern"."""
        assignment = self.get_object()
        data = validated(inputs.SkipSerializer, request)
        claim_next = data.pop("claim_next")
        writes.skip(assignment, **data)
        return self._finished(assignment, claim_next)

    def _finished(self, assignment: Assignment, claim_next: bool) -> Response:
        practice = assignment.task.practice_id is not None
        assignment.member.study = assignment.task.study
        finished = {
            "revision": assignment.revision,
            "feedback": reading.sheet_of(assignment).feedback if practice else None,
            "next": _claim(assignment.member) if claim_next else None,
        }
        return Response(outputs.FinishedSerializer(finished).data)


class Verifications(mixins.RetrieveModelMixin, viewsets.GenericViewSet[Verification]):
    permission_classes = [IsAuthenticated]
    serializer_class = outputs.SortingTaskSerializer
    queryset = Verification.objects.none()
    parser_classes = [JSONParser]
    lookup_field = "public_id"

    def get_queryset(self) -> QuerySet[Verification]:
        return verification.own_verifications(person(self.request))

    @extend_schema(request=inputs.SortingSerializer, responses={204: None})
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, public_id: str) -> Response:
        """Say which rows fit the descriptions."""
        verification.submit(self.get_object(), **validated(inputs.SortingSerializer, request))
        return Response(status=204)
