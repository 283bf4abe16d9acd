"""What a job can put to a model: keys to label, or descriptions to verify."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from annotate.rating.models import RatingJob

SAMPLE = 10
"""How many prompts an estimate is made from."""


@dataclass(frozen=True)
class Question:
    key: int
    """The id of the `Key` that it is about."""
    prompt: str
    ranks: list[int]
    read: Callable[[str], Any]
    """From a reply to an answer, or a `UserError`. It runs in a thread, with no database."""
    keep: Callable[[RatingJob, Any], None]
    fail: Callable[[RatingJob, str], None] = lambda job, error: None
    annotation: int | None = None
    """The id of the person's answer that the prompt quotes."""


@dataclass(frozen=True)
class Left:
    """What starting a rater now would ask about."""

    tasks: int
    """The study's keys and decoys, or the descriptions to verify."""
    extra: int
    """The run's other keys."""
    done: int
    """Answered already, and not asked again."""
    prompts: list[str]
    """A sample."""


class Work(Protocol):
    instructions: str
    schema: dict[str, Any]
    usual_reply: int
    """In tokens."""

    def left(self) -> Left:
        """It writes nothing."""

    def prepare(self) -> int:
        """Write what must be settled before the first request. Returns how many are to come."""

    def questions(self) -> Iterator[Question]:
        """In an order that keeps any first part of them a fair sample."""
