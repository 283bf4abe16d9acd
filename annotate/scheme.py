"""What raters choose among: the kinds of pattern, the bases that set them, and the categories.

A study's bases, each with its kind, are its `Scheme`, which pages, scripts, reports and exports
take from `Study.scheme`. To offer new studies another basis, add it to `BASES`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from mining.errors import UserError

MIN_PREFIXES = 3
"""The fewest that a pattern covers."""
MAX_BASIS_NAME = 40


class Kind(StrEnum):
    SHALLOW = "shallow"
    SEMANTIC = "semantic"

    @property
    def label(self) -> str:
        return self.capitalize()

    @property
    def shortcut(self) -> str:
        return "S" if self is Kind.SHALLOW else "M"


KINDS = [kind.value for kind in Kind]
KIND_CHOICES = [(kind.value, kind.label) for kind in Kind]

CATEGORY_NAMES = {
    "shallow": "Shallow only",
    "both": "Both",
    "semantic": "Semantic only",
    "not-covered": "Not covered",
}
"""What one answer makes of a prefix, by the kinds of the patterns that cover it."""


@dataclass(frozen=True)
class Basis:
    """What a pattern's prefixes have in common. Picking one sets the pattern's kind."""

    name: str
    label: str
    kind: str
    shortcut: str = ""
    """The letter that picks it on the labelling screen."""
    meaning: str = ""
    example: str = ""
    debatable: bool = True
    """Its kind could be argued either way, so the sensitivity analysis tries both."""


BASES = (
    Basis(
        *("wording", "Wording", "shallow", "W"),
        meaning="A word or phrase, in any of its forms",
        example="Ends with “run”, “runs” or “ran”",
        debatable=False,
    ),
    Basis(
        *("word_piece", "Word piece", "shallow", "P"),
        meaning="A break inside a word",
        example="Stops partway through a surname",
    ),
    Basis(
        *("syntax", "Syntax", "shallow", "Y"),
        meaning="A grammatical shape",
        example="Ends just as a relative clause opens",
    ),
    Basis(
        *("word_class", "Word class", "semantic", "C"),
        meaning="Different words of one sort",
        example="Ends with a colour",
    ),
    Basis(
        *("topic", "Topic", "semantic", "T"),
        meaning="A subject",
        example="About elections",
        debatable=False,
    ),
)


@dataclass(frozen=True)
class Scheme:
    bases: tuple[Basis, ...]

    @classmethod
    def shipped(cls) -> Self:
        """What a new study starts from."""
        return cls(BASES)

    @classmethod
    def of_rule(cls, rule: Mapping[str, str]) -> Self:
        """The shipped bases that `rule` names, so that a study keeps those it was made with."""
        known = [basis.name for basis in BASES]
        if not rule or not rule.keys() <= set(known) or not set(rule.values()) <= set(KINDS):
            raise UserError(
                f"The basis rule gives “shallow” or “semantic” for each of {', '.join(known)}."
            )
        return cls(tuple(basis for basis in BASES if basis.name in rule)).under(rule)

    @property
    def rule(self) -> dict[str, str]:
        """Basis → kind."""
        return {basis.name: basis.kind for basis in self.bases}

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(basis.name, basis.label) for basis in self.bases]

    @property
    def by_kind(self) -> list[tuple[Kind, list[Basis]]]:
        """Each kind, with the bases that set it."""
        return [(kind, [basis for basis in self.bases if basis.kind == kind]) for kind in Kind]

    def label(self, basis: str) -> str:
        return dict(self.choices)[basis]

    def under(self, rule: Mapping[str, str]) -> Self:
        """The same bases, with other kinds for those that `rule` names."""
        bases = (replace(basis, kind=rule.get(basis.name, basis.kind)) for basis in self.bases)
        return replace(self, bases=tuple(bases))

    def for_scripts(self) -> dict[str, Any]:
        """What `labelling/scheme.js` reads."""
        return {
            "kinds": [{"name": kind.value, "shortcut": kind.shortcut} for kind in Kind],
            "bases": [
                {name: getattr(basis, name) for name in ("name", "label", "kind", "shortcut")}
                for basis in self.bases
            ],
            "fewest_rows": MIN_PREFIXES,
        }
