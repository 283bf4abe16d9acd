"""A study's links and participants, for admins only."""

from typing import Any

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Admins, person
from annotate.crowd import erasure, joining, links
from annotate.crowd.models import Participant, StudyLink
from annotate.crowd.roster import Entry, roster
from annotate.crowd.views.admin import payment_download
from annotate.studies.api.study import StudyPart
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated


class StudyLinkSerializer(serializers.ModelSerializer[StudyLink]):
    url = serializers.SerializerMethodField(help_text="Null once it is withdrawn.")
    state = serializers.CharField(read_only=True, help_text="open, expired or withdrawn")
    taken = serializers.SerializerMethodField(help_text="How many of its places.")

    class Meta:
        model = StudyLink
        fields = ["id", "url", "state", "taken", *links.SETTINGS]

    def get_url(self, link: StudyLink) -> str | None:
        return links.address_of(link, self.context["request"])

    def get_taken(self, link: StudyLink) -> int:
        return link.participants.exclude(place=None).count()


class ParticipantSerializer(DataclassSerializer[Entry]):
    class Meta:
        dataclass = Entry
        ref_name = "Participant"
        extra_kwargs = {"participant_id": {"help_text": "Their id on Prolific or its like."}}


class ReturnAddressSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(help_text="Shown this once.")


@reveals_nothing
class Links(mixins.RetrieveModelMixin, StudyPart):
    """The links by which many people join a study."""

    queryset = StudyLink.objects.all()
    serializer_class = StudyLinkSerializer
    permission_classes = [Admins]

    def create(self, request: Request, study_id: int) -> Response:
        data = validated(StudyLinkSerializer, request)
        return self.created(links.make_link(self.study, person(request), **data))

    def partial_update(self, request: Request, study_id: int, pk: int) -> Response:
        """Once someone has come, the consent text and the rules of the work are fixed."""
        changes = validated(StudyLinkSerializer, request, partial=True)
        link = links.change_link(self.get_object(), person(request), **changes)
        return Response(self.get_serializer(link).data)

    def destroy(self, request: Request, study_id: int, pk: int) -> Response:
        """Withdraw it. Those who have begun can finish."""
        links.withdraw_link(self.get_object(), person(request))
        return Response(status=204)


@reveals_nothing
class Participants(StudyPart):
    """Those who came by a study's links, with their ids, times and flags."""

    queryset = Participant.objects.none()
    serializer_class = ParticipantSerializer
    permission_classes = [Admins]
    filter_backends = []

    def list(self, request: Request, study_id: int) -> Response:
        everyone: Any = roster(self.study)
        page = self.paginate_queryset(everyone)
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    def destroy(self, request: Request, study_id: int, pk: int) -> Response:
        """Erase their id and their answers, for good. The methods text counts it."""
        erasure.erase(self._participant(pk), person(request))
        return Response(status=204)

    @extend_schema(request=None, responses={201: ReturnAddressSerializer})
    @action(["POST"], detail=True, url_path="return-address")
    @reveals_nothing
    def return_address(self, request: Request, study_id: int, pk: int) -> Response:
        """A new address by which they come back. The old one stops working."""
        secret = joining.renew_return_secret(self._participant(pk))
        return Response({"url": joining.return_address(secret, request)}, status=201)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(["GET"], detail=False)
    @reveals_nothing
    def payments(self, request: Request, study_id: int) -> StreamingHttpResponse:
        """The list for payment."""
        return payment_download(self.study)

    def _participant(self, pk: int) -> Participant:
        return get_object_or_404(Participant, link__study=self.study, pk=pk)
