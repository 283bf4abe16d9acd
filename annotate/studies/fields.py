"""How the API reads a pattern's kind and basis."""

from typing import Any

from rest_framework import serializers

from annotate.scheme import KIND_CHOICES, Scheme


class KindField(serializers.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(KIND_CHOICES, **options)


class BasisField(serializers.ChoiceField):
    """Any basis that a study can have. `check_patterns` holds an answer to its study's own."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Scheme.shipped().choices, allow_blank=True, **options)
