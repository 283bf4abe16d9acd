"""Comparing a practice answer with the one that the study gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from annotate.labelling.rows import by_row
from annotate.stats.categories import Pattern, categorise
from annotate.stats.matching import match_patterns
from annotate.studies.models import PracticeKey


@dataclass(frozen=True, slots=True)
class Feedback:
    expected: list[dict[str, Any]]
    """The given patterns by row, each with the place of the rater's pattern that matches it."""
    differing: list[int]
    """The rows whose category is not the same in both answers."""
    explanation: str
    model_labelled: bool


def feedback_on(
    patterns: Sequence[Mapping[str, Any]], practice: PracticeKey, order: Sequence[int]
) -> Feedback:
    """`patterns` are the rater's, by row."""
    expected = by_row(practice.answer, order)
    given, own = (
        [Pattern.of(pattern["kind"], pattern["rows"]) for pattern in answer]
        for answer in (expected, patterns)
    )
    matched = {match.first: match.second for match in match_patterns(given, own)}
    categories = zip(categorise(given, len(order)), categorise(own, len(order)), strict=True)
    return Feedback(
        expected=[
            pattern | {"matched_by": matched.get(place)} for place, pattern in enumerate(expected)
        ],
        differing=[row for row, (first, second) in enumerate(categories) if first != second],
        explanation=practice.explanation,
        model_labelled=practice.model_labelled,
    )
