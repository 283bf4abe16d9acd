"""Exclusions, signs of carelessness and a study's history. None of it unblinds its reader."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.access import Admins, person
from annotate.accounts.models import User
from annotate.studies import additions, exclusions
from annotate.studies.api.study import StudyPart
from annotate.studies.carelessness import Signs, signs_of_carelessness
from annotate.studies.history import (
    Entry,
    ShownExclusion,
    reads_blind,
    shown_exclusion,
    study_history,
)
from annotate.studies.models import Event, Exclusion, Member
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import BoundedList, validated

_HIDDEN = {"help_text": "A key or a reason is left out, since it could unblind you."}


class NewExclusionSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=exclusions.MAX_REASON)
    user = serializers.PrimaryKeyRelatedField(
        queryset=User.objects.all(),
        pk_field=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        allow_null=True,
        help_text="The id of a person or a model rater.",
    )
    key = BoundedList(
        child=serializers.IntegerField(min_value=0, max_value=2**31 - 1),
        min_length=2,
        max_length=2,
        required=False,
        allow_null=True,
        help_text="Its layer and index.",
    )
    run = serializers.IntegerField(
        required=False, allow_null=True, help_text="In a mixed study: the id of the key’s run."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("user")) == bool(attrs.get("key")):
            raise serializers.ValidationError("Give either “user” or “key”, and not both.")
        return attrs


class ExclusionSerializer(DataclassSerializer[ShownExclusion]):
    class Meta:
        dataclass = ShownExclusion
        ref_name = "Exclusion"
        extra_kwargs = {
            "seen_results": {"help_text": "Whoever made it was unblinded by then."},
            "hidden": _HIDDEN,
        }


class HistoryEntrySerializer(DataclassSerializer[Entry]):
    class Meta:
        dataclass = Entry
        ref_name = "HistoryEntry"
        extra_kwargs = {"hidden": _HIDDEN}


class SignsSerializer(DataclassSerializer[Signs]):
    class Meta:
        dataclass = Signs
        ref_name = "SignsOfCarelessness"
        extra_kwargs = {
            "blanket_share": {"help_text": "Answers that are one pattern over all the rows."},
            "flags": {"help_text": "The names of the measures that stand out."},
        }


class TakeBackSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(
        max_length=exclusions.MAX_REASON, default=additions.DEFAULT_REASON, write_only=True
    )
    removed = serializers.IntegerField(read_only=True, help_text="Keys that nobody had opened.")
    excluded = serializers.IntegerField(read_only=True, help_text="Keys with work on them.")


def _paged(view: StudyPart, rows: Any) -> Response:
    page = view.paginate_queryset(rows)
    return view.get_paginated_response(view.get_serializer(page, many=True).data)


@reveals_nothing
class Exclusions(StudyPart):
    """The raters and keys taken out of a study's figures, with those since put back."""

    queryset = Exclusion.objects.none()
    serializer_class = ExclusionSerializer
    filter_backends = []

    def list(self, request: Request, study_id: int) -> Response:
        page = self.paginate_queryset(exclusions.all_exclusions(self.study)) or []
        return self.get_paginated_response(self._shown(*page))

    def retrieve(self, request: Request, study_id: int, pk: int) -> Response:
        return Response(self._shown(get_object_or_404(self.study.exclusions, pk=pk))[0])

    @extend_schema(request=NewExclusionSerializer, responses={201: ExclusionSerializer})
    def create(self, request: Request, study_id: int) -> Response:
        """Exclude a rater or a key. Nothing is deleted. It is 409 if they already are."""
        data, by = validated(NewExclusionSerializer, request), person(request)
        if data.get("user"):
            made = exclusions.exclude_rater(self.study, data["user"], data["reason"], by)
        else:
            run = data.get("run")
            made = exclusions.exclude_key(self.study, data["key"], data["reason"], by, run)
        return Response(self._shown(made)[0], status=201)

    def destroy(self, request: Request, study_id: int, pk: int) -> Response:
        """Undo an exclusion. It stays on record."""
        exclusions.undo_exclusion(get_object_or_404(self.study.exclusions, pk=pk), person(request))
        return Response(status=204)

    def _shown(self, *rows: Exclusion) -> Any:
        reader, blind = person(self.request), reads_blind(self.request, self.study)
        shown = [shown_exclusion(row, reader, blind=blind) for row in rows]
        return self.get_serializer(shown, many=True).data


@reveals_nothing
class Carelessness(StudyPart):
    """Each rater's signs of carelessness, as far as they need no unblinding."""

    queryset = Member.objects.none()
    serializer_class = SignsSerializer
    permission_classes = [Admins]
    filter_backends = []

    def list(self, request: Request, study_id: int) -> Response:
        return _paged(self, signs_of_carelessness(self.study))


@reveals_nothing
class History(StudyPart):
    """Who changed what in a study, the newest first."""

    queryset = Event.objects.none()
    serializer_class = HistoryEntrySerializer
    filter_backends = []

    def list(self, request: Request, study_id: int) -> Response:
        blind = reads_blind(request, self.study)
        return _paged(self, study_history(self.study, person(request), blind=blind))

    @extend_schema(request=TakeBackSerializer, responses=TakeBackSerializer)
    @action(["POST"], detail=True, url_path="take-back")
    @reveals_nothing
    def take_back(self, request: Request, study_id: int, pk: int) -> Response:
        """Take back the keys of an entry whose action is `keys_added`."""
        addition = get_object_or_404(additions.additions(self.study), pk=pk)
        reason = validated(TakeBackSerializer, request)["reason"]
        done = additions.take_back(addition, person(request), reason)
        return Response({"removed": len(done.to_remove), "excluded": len(done.to_exclude)})
