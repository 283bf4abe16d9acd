"""Counts and lists, as a sentence takes them."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from annotate.stats.estimate import Estimate


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def were(number: int) -> str:
    return "was" if number == 1 else "were"


def span(numbers: Sequence[int]) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def in_ranges(numbers: Iterable[int]) -> str:
    """Such as “0 to 3, 5 and 6”."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [span(run)] if len(run) > 2 else map(str, run)
    return listed(parts)


def with_interval(estimate: Estimate, style: str) -> str:
    interval = estimate.interval_text(style)
    if not interval:
        return estimate.text(style)
    about = "approximate " if estimate.approximate else ""
    return f"{estimate.text(style)} ({about}95% interval {interval})"
