"""The routes under /api/v1/labelling/, which the screen and model raters both use."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import person
from annotate.labelling import claims, reading, verification, writes
from annotate.labelling.api import inputs, outputs
from annotate.labelling.standing import Standing, locked
from annotate.studies.guidelines import current_guideline
from annotate.studies.members import join, studies_for
from annotate.studies.models import Assignment, Study, Verification
from annotate.web.filters import markdown
from annotate.web.parsers import JSONParser
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated

# One for all requests, since building its nested fields takes longer than filling them.
_FINISHED = outputs.FinishedSerializer()


def _claimed(assignment: Assignment | None, standing: Standing) -> dict[str, Any]:
    return {
        "assignment": assignment and writes.record_shown(reading.sheet_of(assignment, standing))
    }


@reveals_nothing
class Studies(viewsets.GenericViewSet[Study]):
    permission_classes = [IsAuthenticated]
    serializer_class = outputs.RulesSerializer
    queryset = Study.objects.none()
    filterset_fields = ["state"]

    def get_queryset(self) -> QuerySet[Study]:
        studies = studies_for(person(self.request))
        return studies.filter(archived=False) if self.action == "list" else studies

    def list(self, request: Request) -> Response:
        """The studies that you rate in or may join."""
        studies = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        rules = [reading.rules_of(Standing(study, person(request))) for study in studies]
        return self.get_paginated_response(outputs.RulesSerializer(rules, many=True).data)

    def retrieve(self, request: Request, pk: str) -> Response:
        rules = reading.rules_of(Standing(self.get_object(), person(request)))
        return Response(outputs.RulesSerializer(rules).data)

    @extend_schema(responses=outputs.OwnProgressSerializer)
    @action(detail=True)
    @reveals_nothing
    def progress(self, request: Request, pk: str) -> Response:
        progress = reading.progress_in(self.get_object(), person(request))
        return Response(outputs.OwnProgressSerializer(progress).data)

    @extend_schema(responses=outputs.RaterGuidelineSerializer)
    @action(detail=True)
    @reveals_nothing
    def guideline(self, request: Request, pk: str) -> Response:
        latest = current_guideline(self.get_object())
        shown = {"version": latest.version, "text": latest.text, "html": markdown(latest.text)}
        return Response(outputs.RaterGuidelineSerializer(shown).data)

    @extend_schema(request=None, responses=outputs.ClaimSerializer)
    @action(detail=True, methods=["post"])
    @reveals_nothing
    def claim(self, request: Request, pk: str) -> Response:
        """The task in hand, or else the next one. Practice keys come first."""
        member = join(self.get_object(), person(request))
        claimed = _claimed(claims.claim(member), Standing(member.study, member.user))
        claimed["progress"] = reading.progress_of(member)
        return Response(outputs.ClaimSerializer(claimed).data)

    @extend_schema(request=None, responses=outputs.SortingClaimSerializer)
    @action(detail=True, methods=["post"])
    @reveals_nothing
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


@reveals_nothing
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
        if self.action in ("submit", "skip"):
            return own.select_related("member")
        return own.order_by("-id")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        # Building a filter form for every saved draft would be a fair share of its cost.
        return queryset if self.detail else super().filter_queryset(queryset)

    @extend_schema(responses=outputs.SheetSerializer)
    def retrieve(self, request: Request, public_id: str) -> Response:
        """The rows, with your draft and your latest answer."""
        assignment = self.get_object()
        sheet = reading.sheet_of(assignment, Standing(assignment.task.study, person(request)))
        return Response(outputs.SheetSerializer(writes.record_shown(sheet)).data)

    @extend_schema(request=inputs.DraftSerializer, responses=outputs.SavedSerializer)
    @action(detail=True, methods=["put"])
    @reveals_nothing
    def draft(self, request: Request, public_id: str) -> Response:
        """Save unfinished work, which also renews the reservation."""
        assignment = self.get_object()
        writes.save_draft(assignment, **validated(inputs.DraftSerializer, request))
        return Response({"revision": assignment.revision})

    @extend_schema(request=inputs.SubmissionSerializer, responses=outputs.FinishedSerializer)
    @action(detail=True, methods=["post"])
    @reveals_nothing
    def submit(self, request: Request, public_id: str) -> Response:
        """Answer, or revise your answer."""
        assignment = self.get_object()
        return self._finish(
            writes.submit, assignment, **validated(inputs.SubmissionSerializer, request)
        )

    @extend_schema(request=inputs.SkipSerializer, responses=outputs.FinishedSerializer)
    @action(detail=True, methods=["post"])
    @reveals_nothing
    def skip(self, request: Request, public_id: str) -> Response:
        """Leave the task to others. This is not the answer "no pattern"."""
        assignment = self.get_object()
        return self._finish(writes.skip, assignment, **validated(inputs.SkipSerializer, request))

    def _finish(
        self, write: Callable[..., None], assignment: Assignment, claim_next: bool, **data: Any
    ) -> Response:
        member = assignment.member
        member.user = person(self.request)
        # One turn at the lock and one commit, for both the write and the claim.
        with locked(member) as standing:
            write(assignment, standing, **data)
            following = claims.take(member, standing) if claim_next else None
        practice = assignment.task.practice_id is not None
        finished = {
            "revision": assignment.revision,
            "feedback": reading.sheet_of(assignment, standing).feedback if practice else None,
            "next": _claimed(following, standing) if claim_next else None,
        }
        return Response(_FINISHED.to_representation(finished))


@reveals_nothing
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
    @reveals_nothing
    def submit(self, request: Request, public_id: str) -> Response:
        """Say which rows fit the descriptions."""
        verification.submit(self.get_object(), **validated(inputs.SortingSerializer, request))
        return Response(status=204)
