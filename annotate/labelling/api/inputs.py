"""What raters send."""

import math
from typing import Any

from rest_framework import serializers

from annotate.studies.fields import BasisField, KindField, ResponsesField, pattern_limit
from annotate.studies.patterns import MAX_DESCRIPTION, MAX_ROWS
from annotate.web.serializers import BoundedList

AIDS = ("drag", "range", "all", "invert", "search", "same_ending", "group", "dim")
MAX_NOTE = 5000


class RowPatternSerializer(serializers.Serializer[Any]):
    description = serializers.CharField(
        max_length=MAX_DESCRIPTION, allow_blank=True, default="", trim_whitespace=False
    )
    kind = KindField(allow_blank=True, default="")
    basis = BasisField(default="", help_text="If given, it sets the kind.")
    rows = BoundedList(
        child=serializers.IntegerField(),
        max_length=MAX_ROWS,
        help_text="The rows it covers, counted from 0.",
    )


class WorkSerializer(serializers.Serializer[Any]):
    patterns = BoundedList(child=RowPatternSerializer(), **pattern_limit())
    responses = ResponsesField(required=False, help_text="A question’s name → your response.")
    scheme_version = serializers.CharField(
        max_length=64,
        required=False,
        help_text="The study’s, as you read it. If the scheme has changed since, a submission "
        "gets 409.",
    )
    note = serializers.CharField(
        max_length=MAX_NOTE, allow_blank=True, default="", trim_whitespace=False
    )
    aids = BoundedList(child=serializers.ChoiceField(AIDS), max_length=1000, default=list)
    active_seconds = serializers.FloatField(min_value=0, allow_null=True, default=None)

    def validate_aids(self, aids: list[str]) -> list[str]:
        return sorted(set(aids))

    def validate_active_seconds(self, seconds: float | None) -> float | None:
        if seconds is not None and not math.isfinite(seconds):
            raise serializers.ValidationError("Give a finite number.")
        return seconds


class _WriteSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField(
        min_value=0,
        default=0,
        help_text="The assignment's revision as you last read it. A stale one gets 409.",
    )
    writer = serializers.CharField(
        max_length=64,
        allow_blank=True,
        default="",
        help_text="Any name for the sender. The assignment shows which wrote last.",
    )


class _FinishSerializer(_WriteSerializer):
    claim_next = serializers.BooleanField(
        default=False, help_text="Claim the next task in the same request."
    )


class DraftSerializer(_WriteSerializer):
    draft = WorkSerializer(allow_null=True, help_text="Null discards the draft.")


class SubmissionSerializer(WorkSerializer, _FinishSerializer):
    """An empty list of patterns says "no pattern", where the study asks for patterns."""

    patterns = BoundedList(
        child=RowPatternSerializer(),
        required=False,
        help_text="Required, unless the study asks questions only.",
        **pattern_limit(),
    )
    submission_id = serializers.UUIDField(
        required=False, help_text="Choose one, and a repeated request is stored only once."
    )
    guideline_version = serializers.IntegerField(
        min_value=1, required=False, help_text="The version you followed; by default the latest."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs.keys() & {"patterns", "responses"}:
            raise serializers.ValidationError({"patterns": "This field is required."}, "required")
        return attrs


class SkipSerializer(_FinishSerializer):
    reason = serializers.CharField(max_length=MAX_NOTE)


class SortingSerializer(serializers.Serializer[Any]):
    rows = BoundedList(
        child=serializers.IntegerField(),
        max_length=MAX_ROWS,
        help_text="The rows that fit the descriptions.",
    )
