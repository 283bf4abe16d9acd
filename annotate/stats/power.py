"""The chance that a report's tests find a trend, or a difference, that is there.

Scores are taken as normal within a layer, and their mean as linear in the layer.
"""

from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr, stdtrit

from annotate.stats.assumptions import MOST_KEYS
from annotate.stats.intervals import SEED, Floats, Z
from annotate.stats.trend import PERMUTATIONS

Sample = Mapping[int, int]
"""A layer → its number of keys."""

LEVEL = 0.05
_MOST_SIMULATED = 48
"""Keys. With so few, ρ takes too few values for a normal curve to stand for it."""
_TRIALS = 4000
_SHUFFLES = 20_000
_FEWEST_FREE = 10
"""Degrees of freedom. With fewer, a study's own spread is a worse guess than the default."""


def trend_power(sample: Sample, effect: float, spread: float) -> float:
    """`effect` is the score's rise from the sample's first layer to its last."""
    held = sorted((layer, keys) for layer, keys in sample.items() if keys)
    if len(held) < 2 or sum(sample.values()) < 3:
        return 0.0
    layers, counts = zip(*held, strict=True)
    means = abs(effect) / spread * (np.array(layers) - layers[0]) / (layers[-1] - layers[0])
    return (_simulated if sum(counts) <= _MOST_SIMULATED else _approximated)(counts, means)


def keys_to_add(sample: Sample, effect: float, spread: float, power: float) -> int | None:
    """The fewest more keys in each layer that reach `power`. None if no number does."""

    def enough(more: int) -> bool:
        grown = {layer: keys + more for layer, keys in sample.items()}
        return trend_power(grown, effect, spread) >= power

    if enough(0):
        return 0
    return bisect_left(range(MOST_KEYS), True, key=enough) if enough(MOST_KEYS) else None


def smallest_effect(sample: Sample, spread: float, power: float) -> float | None:
    """The least rise, to 0.01, that is found with that chance. None if even 2, the most, is not."""
    found = bisect_left(
        range(201), True, key=lambda n: trend_power(sample, n / 100, spread) >= power
    )
    return found / 100 if found <= 200 else None


def smallest_rise(layer: ArrayLike, scores: Floats, power: float) -> float | None:
    """`smallest_effect` at these keys' own spread, for scores on any scale."""
    layers, counts = np.unique(layer, return_counts=True)
    if (spread := spread_within(layer, scores)) is None:
        return None
    # Power depends on the rise in spreads alone. This unit lets it reach 8 of them.
    least = smallest_effect(dict(zip(layers.tolist(), counts.tolist(), strict=True)), 0.25, power)
    return None if least is None else least * spread / 0.25


def smallest_difference(first: Floats, second: Floats, power: float) -> float | None:
    """The least gap between two samples' means that is found with that chance, at their spreads.

    None if the keys are too few to know their spread, or all alike.
    """
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2 or sizes.sum() - 2 < _FEWEST_FREE:
        return None
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    if (error := sqrt(variances.sum())) < 1e-9:
        return None
    # Newcombe's interval takes each side's own t, and so is wider than Welch's.
    reach = sqrt(float(variances @ stdtrit(sizes - 1, 1 - LEVEL / 2) ** 2))
    return reach + error * float(stdtrit(sizes.min() - 1, power))


def spread_within(layer: ArrayLike, scores: Floats) -> float | None:
    """The standard deviation within layers, pooled. None if the keys are too few, or all alike."""
    _, place, counts = np.unique(layer, return_inverse=True, return_counts=True)
    if (free := len(scores) - len(counts)) < _FEWEST_FREE:
        return None
    apart = scores - (np.bincount(place, scores) / counts)[place]
    spread = sqrt(float(apart @ apart) / free)
    return spread if spread >= 0.001 else None


def _layer_ranks(counts: tuple[int, ...]) -> Floats:
    """[layers]: the centred rank that a layer's keys share."""
    sizes = np.array(counts, dtype=np.float64)
    ranks: Floats = np.cumsum(sizes) - (sizes + sizes.sum()) / 2
    return ranks


def _approximated(counts: tuple[int, ...], means: Floats) -> float:
    """ρ is near normal about its expected value, with a deviation of (1 − ρ²) / √(keys − 1)."""
    sizes, x, keys = np.array(counts, dtype=np.float64), _layer_ranks(counts), sum(counts)
    # [layers]: a key's expected centred rank, from its chance of outscoring each other key.
    y = (ndtr((means[:, None] - means) / sqrt(2)) - 0.5) @ sizes
    rho = float(sizes @ (x * y)) / sqrt(float(sizes @ x**2) * keys * (keys**2 - 1) / 12)
    shift, deviation = rho * sqrt(keys - 1), max(1 - rho**2, 1e-9)
    return float(ndtr((shift - Z) / deviation) + ndtr((-shift - Z) / deviation))


def _simulated(counts: tuple[int, ...], means: Floats) -> float:
    noise = np.random.default_rng(SEED + 1).standard_normal((_TRIALS, sum(counts)))
    found = _strengths(counts, noise + np.repeat(means, counts))
    p_values = 1 - np.searchsorted(_by_chance(counts), found) / _SHUFFLES
    # The test draws its permutations, so a p near the level falls on either side of it.
    allowed = round(LEVEL * (PERMUTATIONS + 1)) - 2
    return float(bdtr(allowed, PERMUTATIONS, p_values).mean())


@lru_cache(maxsize=32)
def _by_chance(counts: tuple[int, ...]) -> Floats:
    return np.sort(_strengths(counts, np.random.default_rng(SEED).random((_SHUFFLES, sum(counts)))))


def _strengths(counts: tuple[int, ...], scores: Floats) -> Floats:
    """[trials]: |ρ| times a constant, of scores [trials, keys] that are in the order of layers."""
    by_score = np.repeat(_layer_ranks(counts), counts)[np.argsort(scores, axis=1)]
    strengths: Floats = np.abs(by_score @ np.arange(scores.shape[1]))
    return strengths
