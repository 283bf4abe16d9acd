"""Whether keys turn from shallow to semantic with depth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from annotate.stats.estimate import NO_DATA, UNDEFINED, Estimate
from annotate.stats.intervals import DRAWS_AT_ONCE, SEED, Floats, in_order

PERMUTATIONS = 1999


@dataclass(frozen=True, slots=True)
class Trend:
    rho: Estimate
    """Spearman's ρ. Undefined with under three keys, one layer, or one balance throughout."""
    p_value: float | None
    """Two-sided, from shuffling keys among layers. It cannot fall below 1 / (permutations + 1)."""
    keys: int
    layers: int
    permutations: int = PERMUTATIONS


def depth_trend(layers: ArrayLike, balances: ArrayLike, seed: int = SEED) -> Trend:
    """Correlate each key's layer with its balance: semantic-only minus shallow-only share."""
    # Rounded so that equal balances tie, however they were summed.
    rounded = np.round(np.asarray(balances, dtype=np.float64), 10)
    layer, balance = in_order(np.column_stack([np.asarray(layers, dtype=np.float64), rounded])).T
    keys, depth = len(layer), len(np.unique(layer))
    if keys < 3 or depth < 2 or np.ptp(balance) == 0:
        return Trend(UNDEFINED if keys else NO_DATA, None, keys, depth)
    x, y = _centred_ranks(layer), _centred_ranks(balance)
    generator = np.random.default_rng(seed)
    step = max(DRAWS_AT_ONCE // keys, 1)
    as_strong = 0
    for done in range(0, PERMUTATIONS, step):
        shuffled = generator.permuted(np.tile(y, (min(step, PERMUTATIONS - done), 1)), axis=1)
        # Ranks are halves, so these sums are exact and ties with the real one count.
        as_strong += int(np.count_nonzero(np.abs(shuffled @ x) >= abs(x @ y)))
    rho = float(x @ y / np.sqrt((x @ x) * (y @ y)))
    return Trend(Estimate(rho), (as_strong + 1) / (PERMUTATIONS + 1), keys, depth)


def _centred_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[place] - (len(values) + 1) / 2
    return ranks
