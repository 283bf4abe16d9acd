"""The kinds of pattern, and the bases that set them."""

from django.db import models

MIN_PREFIXES = 3


class Kind(models.TextChoices):
    SHALLOW = "shallow"
    SEMANTIC = "semantic"


class Basis(models.TextChoices):
    WORDING = "wording"
    WORD_PIECE = "word_piece", "Word piece"
    SYNTAX = "syntax"
    WORD_CLASS = "word_class", "Word class"
    TOPIC = "topic"


def default_basis_rule() -> dict[str, str]:
    """Basis → kind."""
    semantic = (Basis.WORD_CLASS, Basis.TOPIC)
    return {basis.value: "semantic" if basis in semantic else "shallow" for basis in Basis}
