"""Whether keys turn from shallow to semantic with depth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from annotate.stats.estimate import NO_DATA, UNDEFINED, Estimate
from annotate.stats.intervals import SEED, Floats, in_order

_ORDERS = (40, 50)
PERMUTATIONS = _ORDERS[0] * _ORDERS[1] - 1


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
    # Every order of the layers meets every order of the balances, so 88 shuffles give 1,999
    # permutations, any two of them independent. With the real pairing in the corner of the grid,
    # all cells are exchangeable when there is no trend, and the test is exact.
    xs, ys = (
        np.vstack([ranks, generator.permuted(np.tile(ranks, (orders - 1, 1)), axis=1)])
        for ranks, orders in zip((x, y), _ORDERS, strict=True)
    )
    # Ranks are halves, so these sums are exact and ties with the real one count.
    strength = np.abs(xs @ ys.T)
    rho = float(x @ y / np.sqrt((x @ x) * (y @ y)))
    return Trend(Estimate(rho), float(np.mean(strength >= strength[0, 0])), keys, depth)


def _centred_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[place] - (len(values) + 1) / 2
    return ranks
