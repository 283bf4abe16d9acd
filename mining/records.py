"""What mining finds, as plain data. Layers, keys and ranks count from 0."""

from dataclasses import dataclass, field
from typing import Literal, get_args

DecoyKind = Literal["random_prefixes", "random_direction"]
KeyFlag = Literal["dead", "few_triggers", "first_token_only"]
Role = Literal["", "system", "user", "assistant", "tool", "other"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True, slots=True)
class Trigger:
    """One prefix that a key ranks highly, with the first sentence that nominated it."""

    prefix: str
    """Cut from `sentence` by character offsets."""
    token_ids: list[int]
    """Without the start token."""
    offsets: list[tuple[int, int]]
    """Each token's span of characters in `sentence`."""
    coefficient: float
    coefficients: list[float] | None
    """One for each token. An all-key run leaves them to be computed on demand."""
    next_token: str | None
    """None at a sentence's end."""
    next_token_id: int | None
    count: int
    """How many sentences nominated these token ids."""
    sentence: str
    sentence_index: int
    """The sentence's place in the corpus."""
    document: str
    document_index: int
    partial: bool = False
    """The last token ends inside a character, which `prefix` shows whole."""
    mid_word: bool = False
    """The prefix stops inside a word."""
    scored_in: str = "float32"
    """The precision that gave `coefficient`."""
    role: Role = ""
    """In a conversation, whose turn the last token is in."""

    def pieces(self, first: int = 0) -> list[str]:
        """The text of each token from the `first`. A split character goes with its last token."""
        starts = [start for start, _ in self.offsets[first:]]
        starts[0] *= bool(first)
        ends = [*starts[1:], len(self.prefix)]
        return [self.prefix[a:b] for a, b in zip(starts, ends, strict=True)]

    def known_coefficients(self, first: int = 0) -> list[float | None]:
        """One for each of `pieces`. A run of all keys knows only the last token's."""
        known = self.coefficients or [self.coefficient]
        return [*[None] * (len(self.offsets) - len(known)), *known][first:]


@dataclass(frozen=True, slots=True)
class Activity:
    """A key's coefficient over every prefix of the corpus."""

    active_share: float
    edges: list[float]
    counts: list[int]
    """A histogram: one count between each two `edges`."""
    sampled: int
    """How many prefixes stand behind these figures."""


@dataclass(frozen=True, slots=True)
class KeyRecord:
    """A key, or a decoy, with its triggers in rank order."""

    layer: int
    index: int | None
    """None for a decoy."""
    triggers: list[Trigger]
    reserve: list[Trigger]
    """The ranks after `triggers`, to 50."""
    decoy: DecoyKind | None = None
    flags: list[KeyFlag] = field(default_factory=list)
    activity: Activity | None = None
    lower: list[Trigger] = field(default_factory=list)
    """A few examples from below the top ranks, strongest first."""
