"""Agreement on patterns. Annotators order theirs as they like, so patterns match by prefixes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lcm
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from annotate.stats.categories import Pattern
from annotate.stats.estimate import NO_OVERLAP, Estimate
from annotate.stats.intervals import SEED, Floats, bootstrap, ratio

# Overlaps are compared as whole numbers on a scale that a float holds exactly. This is above the
# common denominator of all overlaps among 25 prefixes.
_FINEST_SCALE = 1 << 35


class Match(NamedTuple):
    first: int
    second: int
    """Places in the two lists of patterns."""
    shared: int
    union: int
    """Numbers of prefixes."""
    same_kind: bool


class MatchTally(NamedTuple):
    """What two answers to one key add to the pooled figures."""

    matches: int
    patterns: int
    same_kind: int
    both_empty: int


@dataclass(frozen=True, slots=True)
class PatternAgreement:
    f1: Estimate
    """Twice the matches, over both annotators' patterns."""
    kind_agreement: Estimate
    """The share of matches whose patterns have one kind."""
    matches: int
    patterns: int
    shared_keys: int
    no_pattern_keys: int
    """Keys where two annotators both said "no pattern". That adds nothing to F1."""


def match_patterns(first: Sequence[Pattern], second: Sequence[Pattern]) -> list[Match]:
    """Pair patterns one to one, among those with a Jaccard overlap of a half or more.

    The best pairing has the most matches, then the most overlap, then the most of one kind.
    """
    candidates = []
    firsts, seconds = set(), set()
    for i, (kind, mask) in enumerate(first):
        for j, (other_kind, other_mask) in enumerate(second):
            shared, union = (mask & other_mask).bit_count(), (mask | other_mask).bit_count()
            if 2 * shared >= union > 0:
                candidates.append(Match(i, j, shared, union, kind == other_kind))
                firsts.add(i)
                seconds.add(j)
    rivals = min(len(firsts), len(seconds)) < len(candidates)
    return _best_of(candidates, len(first), len(second)) if rivals else candidates


def match_tally(first: Sequence[Pattern], second: Sequence[Pattern]) -> MatchTally:
    matches = match_patterns(first, second)
    patterns = len(first) + len(second)
    return MatchTally(len(matches), patterns, sum(m.same_kind for m in matches), int(not patterns))


def pattern_agreement(keys: ArrayLike, tallies: ArrayLike, seed: int = SEED) -> PatternAgreement:
    """Pool one MatchTally for each pair of answers. `keys` says which key each belongs to."""
    distinct, key = np.unique(np.asarray(keys), return_inverse=True)
    by_key = np.zeros((len(distinct), len(MatchTally._fields)))
    np.add.at(by_key, key, np.asarray(tallies, dtype=np.float64).reshape(-1, by_key.shape[1]))
    f1, kind = bootstrap([by_key], _scores, seed) if len(by_key) else (NO_OVERLAP, NO_OVERLAP)
    matches, patterns, _, both_empty = by_key.T
    return PatternAgreement(
        f1=f1,
        kind_agreement=kind,
        matches=int(matches.sum()),
        patterns=int(patterns.sum()),
        shared_keys=len(distinct),
        no_pattern_keys=int(np.count_nonzero(both_empty)),
    )


def _best_of(candidates: list[Match], rows: int, columns: int) -> list[Match]:
    # Imported here because it takes longer to load than the rest of the statistics together.
    from scipy.optimize import linear_sum_assignment

    scale = min(lcm(*(match.union for match in candidates)), _FINEST_SCALE)
    # Each criterion outweighs all that the later ones can add up to.
    step = min(rows, columns) + 1
    weights = np.zeros((rows, columns))
    for match in candidates:
        overlap = scale * match.shared // match.union
        weights[match.first, match.second] = (step * scale + overlap) * step + match.same_kind
    firsts, seconds = linear_sum_assignment(weights, maximize=True)
    chosen = set(zip(firsts.tolist(), seconds.tolist(), strict=True))
    return [match for match in candidates if (match.first, match.second) in chosen]


def _scores(sums: Floats) -> Floats:
    matches, patterns, same_kind, _ = sums.T
    return np.column_stack([ratio(2 * matches, patterns), ratio(same_kind, matches)])
