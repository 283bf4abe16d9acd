"""From one annotator's patterns to the category of each prefix."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from annotate.scheme import CATEGORY_NAMES, KINDS

CATEGORIES = tuple(CATEGORY_NAMES)
SHALLOW, BOTH, SEMANTIC, NOT_COVERED = range(4)

# Indexed by (in a shallow pattern) + 2 × (in a semantic one).
_CODES = np.array([NOT_COVERED, SHALLOW, SEMANTIC, BOTH])


class Pattern(NamedTuple):
    """All that the statistics need of a pattern."""

    kind: str
    mask: int
    """Bit i is set when the pattern covers the trigger of rank i."""

    @classmethod
    def of(cls, kind: str, ranks: Iterable[int]) -> Self:
        mask = 0
        for rank in ranks:
            mask |= 1 << rank
        return cls(kind, mask)


def category_codes(answers: Sequence[Sequence[Pattern]], prefixes: int) -> NDArray[np.int64]:
    """[answers, prefixes]: each prefix's category, as its place in CATEGORIES."""
    width = (prefixes + 7) // 8
    packed = bytearray()
    for patterns in answers:
        covered = dict.fromkeys(KINDS, 0)
        for kind, mask in patterns:
            covered[kind] |= mask
        for mask in covered.values():
            packed += mask.to_bytes(width, "little")
    as_bytes = np.frombuffer(packed, dtype=np.uint8).reshape(len(answers), 2, width)
    bits = np.unpackbits(as_bytes, axis=2, count=prefixes, bitorder="little")
    codes: NDArray[np.int64] = _CODES[bits[:, 0] + 2 * bits[:, 1]]
    return codes


def categorise(patterns: Sequence[Pattern], prefixes: int) -> list[str]:
    """The category of each prefix, by rank, in one answer. No patterns means "no pattern"."""
    return [CATEGORIES[code] for code in category_codes([patterns], prefixes)[0]]
