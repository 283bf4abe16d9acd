"""How the API reads patterns: their number, kind and basis."""

from typing import Any

from rest_framework import serializers

from annotate.scheme import KIND_CHOICES, Scheme
from annotate.studies.patterns import MAX_PATTERNS, TOO_MANY_PATTERNS


def pattern_limit() -> dict[str, Any]:
    """Options for a list of patterns, so that a long one is refused before it is read."""
    return {"max_length": MAX_PATTERNS, "error_messages": {"max_length": TOO_MANY_PATTERNS}}


class KindField(serializers.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(KIND_CHOICES, **options)


class BasisField(serializers.ChoiceField):
    """Any basis that a study can have. `check_patterns` holds an answer to its study's own."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Scheme.shipped().choices, allow_blank=True, **options)
