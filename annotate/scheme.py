"""What raters choose among: the kinds of pattern, the bases that set them, and the categories.

A study's bases and its questions are its `Scheme`, which pages, scripts, reports and exports take
from `Study.scheme`. To offer all new studies another basis, add it to `BASES`.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from annotate.questions import Question, Responses, read_responses
from mining.errors import UserError

MIN_PREFIXES = 3
"""The fewest that a pattern covers."""
MAX_NAME = 40
"""Of a basis or a question."""
MAX_BASES = 16
_FREE_KEYS = "BCPRTVWYZ"
"""The letters that the labelling screen has no other use for."""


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
    hint: str = ""
    example: str = ""
    debatable: bool = True
    """Its kind could be argued either way, so the sensitivity analysis tries both."""


BASES = (
    Basis(
        *("wording", "Wording", "shallow", "W"),
        hint="A word or phrase, in any of its forms",
        example="Ends with “run”, “runs” or “ran”",
        debatable=False,
    ),
    Basis(
        *("word_piece", "Word piece", "shallow", "P"),
        hint="A break inside a word",
        example="Stops partway through a surname",
    ),
    Basis(
        *("syntax", "Syntax", "shallow", "Y"),
        hint="A grammatical shape",
        example="Ends just as a relative clause opens",
    ),
    Basis(
        *("word_class", "Word class", "semantic", "C"),
        hint="Different words of one sort",
        example="Ends with a colour",
    ),
    Basis(
        *("topic", "Topic", "semantic", "T"),
        hint="A subject",
        example="About elections",
        debatable=False,
    ),
)


@dataclass(frozen=True)
class Scheme:
    bases: tuple[Basis, ...]
    questions: tuple[Question, ...] = ()
    asks_patterns: bool = True
    """If not, an answer with no patterns says nothing about patterns."""

    @classmethod
    def shipped(cls) -> Self:
        """What a new study starts from."""
        return cls(BASES)

    @classmethod
    def of_rule(cls, rule: Mapping[str, str]) -> Self:
        """The shipped bases that `rule` names, so that a study keeps those it was made with."""
        if not rule:
            raise UserError("The basis rule is empty.")
        cls.shipped().check_rule(rule)
        return cls(tuple(basis for basis in BASES if basis.name in rule)).under(rule)

    @classmethod
    def of_data(cls, data: Mapping[str, Any]) -> Self:
        """The reverse of `as_data`. What a person wrote goes through `read_scheme`."""
        bases = tuple(_own_bases(data["bases"])) if data["asks_patterns"] else ()
        questions = tuple(Question(**question) for question in data["questions"])
        return cls(bases, questions, data["asks_patterns"])

    def as_data(self) -> dict[str, Any]:
        """As it is stored, saved in a design and sent by the API."""
        written = ("name", "label", "kind", "hint", "example")
        return {
            "asks_patterns": self.asks_patterns,
            "bases": [{name: getattr(basis, name) for name in written} for basis in self.bases],
            "questions": [question.as_data() for question in self.questions],
        }

    @property
    def version(self) -> str:
        """Names all that gives an answer its meaning. Correcting the wording leaves it as it is."""
        asked = [(q.name, q.type, q.required, q.values) for q in self.questions]
        return _digest((self.asks_patterns, list(self.rule.items()), asked))

    @property
    def wording_version(self) -> str:
        return _digest(self.as_data())

    @property
    def has_shipped_bases(self) -> bool:
        """So the shipped guideline's examples and the shipped practice keys fit it."""
        return all(basis.name in self.rule for basis in BASES)

    def worded(self, responses: Responses) -> list[tuple[Question, str]]:
        """Each question that has a response, with that response as people read it."""
        return [(q, q.label(responses[q.name])) for q in self.questions if q.name in responses]

    def check_rule(self, rule: Mapping[str, str]) -> None:
        if not rule.keys() <= self.rule.keys() or not set(rule.values()) <= set(KINDS):
            raise UserError(
                "The basis rule gives “shallow” or “semantic” for the study’s bases: "
                f"{', '.join(self.rule) or 'it has none'}."
            )

    def check_responses(self, given: Mapping[str, Any]) -> Responses:
        """The responses of a finished answer, or an error that names the question at fault."""
        responses = read_responses(self.questions, given)
        for question in self.questions:
            if question.required and question.name not in responses:
                raise UserError(f"“{question.name}” needs a response: {question.expected}.")
        if not responses and not self.asks_patterns:
            raise UserError("Respond to at least one question, or skip the key.")
        return responses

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
            "asks_patterns": self.asks_patterns,
            "version": self.version,
            "wording_version": self.wording_version,
        }


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _own_bases(written: Sequence[Mapping[str, str]]) -> Iterator[Basis]:
    """One with a shipped basis's name keeps its key. The others take a letter of their name."""
    names = {basis["name"] for basis in written}
    shipped = {basis.name: basis for basis in BASES if basis.name in names}
    free = [key for key in _FREE_KEYS if all(key != basis.shortcut for basis in shipped.values())]
    for given in written:
        if not (basis := shipped.get(given["name"])):
            shortcut = next((key for key in [*given["name"].upper(), *free] if key in free), "")
            free = [key for key in free if key != shortcut]
            basis = Basis(given["name"], given["label"], given["kind"], shortcut)
        words = {name: given[name] for name in ("label", "kind", "hint", "example")}
        yield replace(basis, **words)  # type: ignore[arg-type]
