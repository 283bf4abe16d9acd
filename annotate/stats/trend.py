"""Whether keys turn from shallow to semantic with depth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from annotate.stats.estimate import FEW_KEYS, NO_DATA, UNDEFINED, Estimate
from annotate.stats.intervals import RESAMPLES, SEED, Floats, in_order, ratio

_ORDERS = (40, 50)
PERMUTATIONS = _ORDERS[0] * _ORDERS[1] - 1
_NOISE, _NEARLY_ONE = 1e-9, 0.999


@dataclass(frozen=True, slots=True)
class Trend:
    rho: Estimate
    """Spearman's ρ. Undefined with under three keys, one layer, or one balance throughout."""
    p_value: float | None
    """Two-sided, from shuffling keys among layers. It cannot fall below 1 / (permutations + 1)."""
    keys: int
    layers: int
    permutations: int = PERMUTATIONS


def depth_trend(
    layers: ArrayLike, balances: ArrayLike, seed: int = SEED, *, interval: bool = False
) -> Trend:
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
    estimate = _with_interval(rho, x, balance, generator) if interval else Estimate(rho)
    return Trend(estimate, float(np.mean(strength >= strength[0, 0])), keys, depth)


def _with_interval(
    rho: float, x: Floats, balance: Floats, generator: np.random.Generator
) -> Estimate:
    """Student's interval on Fisher's scale, with the error from resampling keys within layers.

    `x` [keys] has the layers' centred ranks. A layer of n keys is resampled as n − 1, which undoes
    the bootstrap's bias at small n (Rao & Wu 1988). So a layer of one key leaves no interval.
    """
    layers, sizes = np.unique(x, return_counts=True)
    if sizes.min() < 2:
        return Estimate(rho)
    values, place = np.unique(balance, return_inverse=True)
    # [resamples, values]: how many keys have each balance, and the sum of their layers' ranks.
    weight, moment = np.zeros((2, RESAMPLES, len(values)))
    for rank, size in zip(layers, sizes, strict=True):
        own, counts = np.unique(place[x == rank], return_counts=True)
        drawn = generator.multinomial(size - 1, counts / size, RESAMPLES) * (size / (size - 1))
        weight[:, own] += drawn
        moment[:, own] += rank * drawn
    y = weight.cumsum(axis=1) - weight / 2 - len(x) / 2
    draws = ratio((moment * y).sum(axis=1), np.sqrt((x @ x) * (weight * y**2).sum(axis=1)))
    error = float(np.std(_fisher(draws[~np.isnan(draws)])))
    if error < _NOISE:
        return Estimate(rho)
    reach = error * float(stdtrit(len(x) - len(layers), 0.975))
    low, high = np.tanh(_fisher(rho) + np.array([-reach, reach])).tolist()
    return Estimate(rho, min(low, rho), max(high, rho), approximate=len(x) < FEW_KEYS)


def _fisher(rho: Floats | float) -> Floats:
    z: Floats = np.arctanh(np.clip(rho, -_NEARLY_ONE, _NEARLY_ONE))
    return z


def _centred_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts - 1) / 2)[place] - (len(values) + 1) / 2
    return ranks
