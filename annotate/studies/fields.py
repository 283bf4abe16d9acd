"""How the API reads an answer's patterns and responses, and a practice key."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from annotate.questions import MAX_QUESTIONS, MAX_TEXT
from annotate.scheme import BASES, KIND_CHOICES, MAX_NAME
from annotate.studies.models import PracticeKey
from annotate.studies.patterns import MAX_PATTERNS, MAX_ROWS, TOO_MANY_PATTERNS
from annotate.web.serializers import BoundedList
from mining.storable import checked_json


def pattern_limit() -> dict[str, Any]:
    """Options for a list of patterns, so that a long one is refused before it is read."""
    return {"max_length": MAX_PATTERNS, "error_messages": {"max_length": TOO_MANY_PATTERNS}}


class KindField(serializers.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(KIND_CHOICES, **options)


_SHIPPED = {"enum": [*(basis.name for basis in BASES), ""]}
_OWN = {"description": "One of a study’s own bases.", "not": _SHIPPED}


@extend_schema_field({"oneOf": [{"type": "string"} | names for names in (_SHIPPED, _OWN)]})
class BasisField(serializers.CharField):
    """Any name. `check_patterns` holds an answer to its study's bases."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_NAME, allow_blank=True, **options)


class ResponsesField(serializers.DictField):
    """Any responses. `Scheme.check_responses` holds an answer to its study's questions."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and len(data) > MAX_QUESTIONS:
            raise serializers.ValidationError(f"A study has {MAX_QUESTIONS} questions at most.")
        responses = super().to_internal_value(data)
        for name, value in responses.items():
            if len(name) > MAX_NAME or isinstance(value, list | dict) or len(str(value)) > MAX_TEXT:
                raise serializers.ValidationError(
                    f"{name[:MAX_NAME]!a} must be a question’s name, with a number or a text of up "
                    f"to {MAX_TEXT:,} characters."
                )
        try:
            checked_json(responses)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from error
        return responses


class StudyPatternSerializer(serializers.Serializer[Any]):
    description = serializers.CharField(allow_blank=True)
    kind = KindField(required=False, help_text="A basis overrules it.")
    basis = BasisField(required=False)
    ranks = BoundedList(
        child=serializers.IntegerField(min_value=0, max_value=2**31 - 1),
        max_length=MAX_ROWS,
        help_text="The prefixes it covers, from 0.",
    )


class PracticeKeySerializer(serializers.ModelSerializer[PracticeKey]):
    prefixes = BoundedList(child=serializers.CharField(max_length=2000), max_length=MAX_ROWS)
    answer = StudyPatternSerializer(many=True, **pattern_limit())

    class Meta:
        model = PracticeKey
        fields = ["id", "prefixes", "answer", "explanation", "model_labelled", "active"]
        read_only_fields = ["active"]
