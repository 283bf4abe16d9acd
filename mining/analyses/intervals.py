"""95% intervals and quartiles for the analyses' figures, as JSON. None stands for "no figure"."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtri, stdtrit


def share_interval(flags: ArrayLike) -> list[float] | None:
    """Wilson's interval, which stays honest for the shares near 0 that values have."""
    count, p = np.size(flags), mean(flags)
    if p is None:
        return None
    spread = float(ndtri(0.975)) ** 2 / count
    centre = (p + spread / 2) / (1 + spread)
    half = math.sqrt(spread * p * (1 - p) + spread**2 / 4) / (1 + spread)
    # Rounding must not push an end past the share itself.
    return [max(0.0, min(p, centre - half)), min(1.0, max(p, centre + half))]


def mean(numbers: ArrayLike) -> float | None:
    array = np.asarray(numbers, dtype=np.float64)
    return float(array.mean()) if array.size else None


def mean_interval(numbers: ArrayLike) -> list[float] | None:
    """Student's interval. One number says nothing of its own spread."""
    array = np.asarray(numbers, dtype=np.float64)
    if array.size < 2:
        return None
    half = stdtrit(array.size - 1, 0.975) * array.std(ddof=1) / math.sqrt(array.size)
    return [float(array.mean() - half), float(array.mean() + half)]


def median_interval(numbers: ArrayLike) -> list[float] | None:
    """Between two order statistics, so it holds for any distribution. It needs six numbers."""
    ordered = np.sort(np.asarray(numbers, dtype=np.float64))
    count = ordered.size
    outer = int((bdtr(np.arange(count), count, 0.5) <= 0.025).sum())
    return [float(ordered[outer - 1]), float(ordered[-outer])] if outer else None


def quartiles(numbers: ArrayLike) -> list[float] | None:
    """The lower quartile, the median and the upper quartile."""
    array = np.asarray(numbers, dtype=np.float64)
    return [float(x) for x in np.percentile(array, [25, 50, 75])] if array.size else None
