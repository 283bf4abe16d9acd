"""What a study asks about each key, beside its patterns or in their place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from mining.errors import UserError
from mining.storable import checked_text

MAX_QUESTIONS = 20
MAX_POINTS = 11
MAX_CHOICES = 20
MAX_TEXT = 2000
"""The characters in a free-text response."""

Value = int | str
Responses = dict[str, Value]
"""A question's name → what one answer says to it. An unanswered question has no entry."""


class QuestionType(StrEnum):
    SCALE = "scale"
    CHOICE = "choice"
    TEXT = "text"


@dataclass(frozen=True)
class Question:
    """Only `text` and `labels` are wording. The rest gives a response its meaning."""

    name: str
    text: str
    type: str
    required: bool = False
    min: int | None = None
    max: int | None = None
    choices: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """A value, as text → the words shown beside a scale's point, or in a choice's place."""

    @property
    def values(self) -> list[Value]:
        """All that a response can be, in order. Free text has none."""
        if self.min is None or self.max is None:
            return list(self.choices)
        return list(range(self.min, self.max + 1))

    @property
    def level(self) -> str | None:
        """The level of measurement at which raters are compared."""
        return {"scale": "ordinal", "choice": "nominal"}.get(self.type)

    @property
    def expected(self) -> str:
        if self.type == QuestionType.SCALE:
            return f"a whole number from {self.min} to {self.max}"
        if self.type == QuestionType.CHOICE:
            return "one of " + ", ".join(f"“{choice}”" for choice in self.choices)
        return f"text of up to {MAX_TEXT:,} characters"

    def label(self, value: Value) -> str:
        """A response as people read it."""
        words = None if self.type == QuestionType.TEXT else self.labels.get(str(value))
        if self.type == QuestionType.SCALE and words:
            return f"{value} ({words})"
        return words or str(value)

    def read(self, given: Any) -> Value:
        if self.type == QuestionType.TEXT:
            if isinstance(given, str) and len(given) <= MAX_TEXT:
                return checked_text(given)
        elif given in self.values and not isinstance(given, bool):
            # JSON does not tell 4.0 from 4.
            return self.values[self.values.index(given)]
        raise UserError(f"The response to “{self.name}” must be {self.expected}.")

    def as_data(self) -> dict[str, Any]:
        """As it is stored, saved in a design and sent by the API."""
        data = {name: getattr(self, name) for name in ("name", "text", "type", "required")}
        if self.type == QuestionType.SCALE:
            data |= {"min": self.min, "max": self.max}
        if self.type == QuestionType.CHOICE:
            data["choices"] = list(self.choices)
        names = [str(value) for value in self.values if str(value) in self.labels]
        return data | ({"labels": {name: self.labels[name] for name in names}} if names else {})


def read_responses(questions: Sequence[Question], given: Mapping[str, Any]) -> Responses:
    """The responses in the questions' order. Null and blank text leave a question unanswered."""
    names = [question.name for question in questions]
    if strays := [name for name in given if name not in names]:
        asked = f"Its questions are {', '.join(names)}." if names else "It asks none."
        raise UserError(f"The study has no question {strays[0][:60]!a}. {asked}")
    return {
        question.name: question.read(value)
        for question in questions
        if (value := given.get(question.name)) is not None
        and not (isinstance(value, str) and not value.strip())
    }
