"""Reading a scheme that a person wrote, in the editor, through the API or in a file."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.serializers import CharField, ValidationError

from annotate.questions import MAX_CHOICES, MAX_POINTS, MAX_QUESTIONS, QuestionType
from annotate.scheme import KINDS, MAX_BASES, MAX_NAME, Scheme
from annotate.studies.fields import KindField
from annotate.web.serializers import BoundedList, first_fault
from mining.errors import UserError

ITEMS = {"bases": "Basis", "questions": "Question"}
RESERVED = frozenset(
    {
        *KINDS,
        *("annotators", "answers", "category", "decoy", "expert", "figure", "file", "flagged"),
        *("format", "labelled_by", "layer", "many_documents", "page", "page_size", "rater", "run"),
        *("study", "with_excluded"),
    }
)
"""No basis has these names, since a report's address takes its options and bases side by side."""


def _name() -> serializers.RegexField:
    rule = "Start with a letter from a to z, and use only those, digits, “_” and “-”."
    return serializers.RegexField(
        r"^[A-Za-z][A-Za-z0-9_-]*\Z",
        max_length=MAX_NAME,
        error_messages={"invalid": rule},
        help_text="Stands for it in answers and exports.",
    )


class _Line(CharField):
    """Words that stand on one line."""

    def to_internal_value(self, data: Any) -> str:
        return " ".join(super().to_internal_value(data).split())


class _Flag(serializers.BooleanField):
    # DRF reads a form that lacks it as an unticked box.
    default_empty_html = empty


class BasisSerializer(serializers.Serializer[Any]):
    name = _name()
    label = _Line(max_length=40)  # type: ignore[assignment]
    kind = KindField()
    hint = _Line(max_length=200, allow_blank=True, default="")
    example = _Line(max_length=200, allow_blank=True, default="")

    def validate_name(self, name: str) -> str:
        if name in RESERVED:
            raise ValidationError(f"“{name}” is an option of the report. Choose another name.")
        return name


class QuestionSerializer(serializers.Serializer[Any]):
    name = _name()
    text = _Line(max_length=300)
    type = serializers.ChoiceField([kind.value for kind in QuestionType])
    required = serializers.BooleanField(default=False)  # type: ignore[assignment]
    min = serializers.IntegerField(min_value=-100, max_value=100, required=False)
    max = serializers.IntegerField(min_value=-100, max_value=100, required=False)
    choices = BoundedList(child=_Line(max_length=100), max_length=MAX_CHOICES, required=False)
    labels = serializers.DictField(
        child=_Line(max_length=100),
        required=False,
        help_text="A value → the words shown beside a scale’s point, or in a choice’s place.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        kind, labels = attrs["type"], attrs.get("labels", {})
        needs = {"scale": {"min", "max"}, "choice": {"choices"}}.get(kind, set())
        if (given := attrs.keys() & {"min", "max", "choices"}) != needs:
            if lacking := sorted(needs - given, reverse=True):
                raise ValidationError(f"A {kind} needs {' and '.join(lacking)}.")
            raise ValidationError(f"A {kind} question takes no {min(given - needs)}.")
        values = attrs.get("choices", [])
        if kind == QuestionType.SCALE:
            values = [str(point) for point in range(attrs["min"], attrs["max"] + 1)]
            if not 2 <= len(values) <= MAX_POINTS:
                raise ValidationError(f"A scale rises through 2 to {MAX_POINTS} whole numbers.")
        if kind == QuestionType.CHOICE:
            if len(values) < 2:
                raise ValidationError("Give at least 2 choices.")
            if twice := _twice(values) or _twice(labels.get(one, one) for one in values):
                raise ValidationError(f"The choice “{twice}” is there twice.")
        if strays := labels.keys() - values:
            raise ValidationError(f"It has a label for {min(strays)[:60]!a}, which is no response.")
        return attrs


class SchemeSerializer(serializers.Serializer[Any]):
    asks_patterns = _Flag(required=False, help_text="False for a study of questions only.")
    bases = BoundedList(
        child=BasisSerializer(),
        max_length=MAX_BASES,
        required=False,
        help_text="In place of the five that Keylore ships.",
    )
    questions = BoundedList(child=QuestionSerializer(), max_length=MAX_QUESTIONS, required=False)


def read_scheme(data: Any) -> Scheme:
    """From `asks_patterns`, `bases` and `questions`. What is left out is as Keylore ships it."""
    reader = SchemeSerializer(data=data)
    if not reader.is_valid():
        raise UserError(first_fault(reader.errors, ITEMS))
    scheme = Scheme.of_data(Scheme.shipped().as_data() | reader.validated_data)
    for what, words in (
        ("bases are named", [basis.name for basis in scheme.bases]),
        ("bases are labelled", [basis.label for basis in scheme.bases]),
        ("questions are named", [question.name for question in scheme.questions]),
    ):
        if twice := _twice(words):
            raise UserError(f"Two {what} “{twice}”.")
    if not scheme.asks_patterns and not scheme.questions:
        raise UserError("A study that asks for no patterns needs at least one question.")
    return scheme


def _twice(words: Iterable[str]) -> str | None:
    given = list(words)
    counts = Counter(word.casefold() for word in given)
    return next((word for word in given if counts[word.casefold()] > 1), None)
