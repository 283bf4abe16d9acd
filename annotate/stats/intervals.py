"""95% intervals over keys. A key's prefixes are not independent, so the key is the unit."""

from collections.abc import Callable, Sequence
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

from annotate.stats.estimate import FEW_KEYS, NO_DATA, UNDEFINED, Estimate

Floats = NDArray[np.float64]

Z = 1.96
SEED = 0
RESAMPLES = 1000
_NOISE = 1e-12
# Random draws held at once. This keeps them in cache, and memory flat as studies grow.
_DRAWS_AT_ONCE = 1 << 16


def share_estimate(shares: ArrayLike, prefixes: int) -> Estimate:
    """The mean of the keys' shares, with a Wilson interval at their effective sample size.

    n = min(p(1 − p) / (s² / k), prefixes) · (1.96 / t)², for k keys with `prefixes` prefixes
    between them. Keys that all have one share count as k observations.
    """
    values = np.sort(np.asarray(shares, dtype=np.float64))
    keys = len(values)
    if keys == 0:
        return NO_DATA
    share = float(values.mean())
    if keys == 1:
        return Estimate(share)
    if values[-1] - values[0] < _NOISE:
        size = float(keys)
    else:
        size = min(share * (1 - share) * keys / float(values.var(ddof=1)), prefixes)
    return Estimate(share, *wilson(share, size, keys))


def wilson(share: float, size: float, keys: int) -> tuple[float, float]:
    """The interval at an effective `size`, widened by Student's t for so many `keys`."""
    size *= (Z / _t_quantile(keys)) ** 2
    centre = share + Z**2 / (2 * size)
    reach = Z * sqrt(share * (1 - share) / size + Z**2 / (4 * size**2))
    low, high = ((centre + side * reach) / (1 + Z**2 / size) for side in (-1, 1))
    # Rounding must not put an end on the wrong side of a share of exactly 0 or 1.
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def mean_estimate(values: ArrayLike) -> Estimate:
    """The mean of a count over keys, with Student's interval, which stops at zero.

    Keys that all have one count give no interval.
    """
    counts = np.sort(np.asarray(values, dtype=np.float64))
    if len(counts) == 0:
        return NO_DATA
    mean = float(counts.mean())
    if counts[-1] - counts[0] < _NOISE:
        return Estimate(mean)
    reach = _t_quantile(len(counts)) * float(counts.std(ddof=1)) / sqrt(len(counts))
    return Estimate(mean, max(mean - reach, 0.0), mean + reach)


def bootstrap(
    strata: Sequence[Floats], statistics: Callable[[Floats], Floats], seed: int = SEED
) -> list[Estimate]:
    """Statistics of summed tallies, with intervals from resampling the keys.

    Each stratum is [keys, tallies] and is resampled apart. The first holds the keys that the
    statistics rest on. `statistics` maps sums [n, tallies] to [n, statistics], with NaN for what
    is undefined. The percentiles are widened for the number of keys, as Student's t widens a
    normal interval: the plain ones are too narrow at ten keys.
    """
    strata = [in_order(stratum) for stratum in strata]
    keys = len(strata[0])
    values = statistics(np.sum([stratum.sum(axis=0) for stratum in strata], axis=0)[None])[0]
    if keys < 2:
        return [UNDEFINED if np.isnan(value) else Estimate(float(value)) for value in values]
    generator = np.random.default_rng(seed)
    sums = np.sum([_resampled_sums(s, generator) for s in strata if len(s)], axis=0)
    tail = float(ndtr(-sqrt(keys / (keys - 1)) * _t_quantile(keys)))
    estimates = []
    for value, draws in zip(values, statistics(sums).T, strict=True):
        if np.isnan(value):
            estimates.append(UNDEFINED)
            continue
        low, high = np.quantile(draws[~np.isnan(draws)], [tail, 1 - tail])
        # Keys that are all alike give every resample one value, which is not certainty.
        start, end = (float(low), float(high)) if high - low > _NOISE else (None, None)
        estimates.append(Estimate(float(value), start, end, approximate=keys < FEW_KEYS))
    return estimates


def in_order(rows: Floats) -> Floats:
    """Sort rows by their content, so that a seeded draw ignores the order they came in."""
    return rows[np.lexsort(rows.T)]


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with NaN where the denominator is zero."""
    return numerator / np.where(np.abs(denominator) < _NOISE, np.nan, denominator)


def _t_quantile(keys: int) -> float:
    return float(stdtrit(keys - 1, 0.975))


def _resampled_sums(tallies: Floats, generator: np.random.Generator) -> Floats:
    keys = len(tallies)
    step = max(_DRAWS_AT_ONCE // keys, 1)
    sums = []
    for done in range(0, RESAMPLES, step):
        count = min(step, RESAMPLES - done)
        drawn = generator.integers(keys, size=(count, keys))
        drawn += keys * np.arange(count)[:, None]
        times = np.bincount(drawn.ravel(), minlength=count * keys).reshape(count, keys)
        sums.append(times.astype(np.float64) @ tallies)
    return np.concatenate(sums)
