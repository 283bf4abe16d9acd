"""What makes an answer valid, wherever it is written: labelling, practice or adjudication."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from annotate.scheme import KINDS, MIN_PREFIXES
from annotate.stats.categories import Pattern
from mining.errors import UserError

MAX_DESCRIPTION = 1000
MAX_PATTERNS = 100
"""In one answer. Matching two answers compares each pattern of one with each of the other."""
TOO_MANY_PATTERNS = f"An answer may have {MAX_PATTERNS} patterns at most."
MAX_ROWS = 1000
"""The most triggers that a run can keep for a key."""


class PatternData(NamedTuple):
    description: str
    kind: str
    basis: str
    """Empty when none was picked."""
    ranks: list[int]
    """The prefixes it covers, counted from 0."""


def masks_of(patterns: Iterable[PatternData]) -> list[Pattern]:
    """An answer as the statistics take it."""
    return [Pattern.of(pattern.kind, pattern.ranks) for pattern in patterns]


class InvalidPattern(UserError):
    def __init__(self, message: str, place: int) -> None:
        super().__init__(message)
        self.place = place
        """Which of the answer's patterns is at fault, counted from 0."""


def check_patterns(
    patterns: Sequence[Mapping[str, Any]], prefixes: int, basis_rule: Mapping[str, str]
) -> list[PatternData]:
    """Tidy patterns given as description, kind, basis and ranks, or say what is wrong with one.

    A basis sets the kind by `basis_rule`. No patterns is a valid answer: "no pattern".
    """
    if len(patterns) > MAX_PATTERNS:
        raise UserError(TOO_MANY_PATTERNS)
    checked = []
    for place, pattern in enumerate(patterns):
        basis = pattern.get("basis") or ""
        tidy = PatternData(
            description=" ".join((pattern.get("description") or "").split()),
            kind=basis_rule.get(basis) or pattern.get("kind") or "",
            basis=basis,
            ranks=sorted(set(pattern.get("ranks") or ())),
        )
        if fault := _fault(tidy, prefixes, basis_rule):
            raise InvalidPattern(f"{_name(tidy, place)} {fault}", place)
        checked.append(tidy)
    return checked


def _name(pattern: PatternData, place: int) -> str:
    text = pattern.description
    if not text:
        return f"Pattern {place + 1}"
    return f"Pattern {place + 1} (“{text if len(text) <= 40 else text[:39] + '…'}”)"


def _fault(pattern: PatternData, prefixes: int, bases: Collection[str]) -> str | None:
    count = len(pattern.ranks)
    if count and (pattern.ranks[0] < 0 or pattern.ranks[-1] >= prefixes):
        return f"covers a prefix that is not among the {prefixes} shown."
    if count < MIN_PREFIXES:
        covered = "1 prefix" if count == 1 else f"{count} prefixes"
        return f"covers {covered}. A pattern needs at least {MIN_PREFIXES}."
    if not pattern.description:
        return "needs a description."
    if len(pattern.description) > MAX_DESCRIPTION:
        return f"has a description of over {MAX_DESCRIPTION:,} characters."
    if pattern.basis and pattern.basis not in bases:
        return f"has an unknown basis. Choose from {', '.join(bases)}."
    if pattern.kind not in KINDS:
        return f"needs a kind: {' or '.join(KINDS)}."
    return None
