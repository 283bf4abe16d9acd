"""What people would have said of all of a layer's keys, from a few labels and many predictions.

This is the survey regression estimator. People label a random n of a layer's N keys (H), y is
their value and x the predicted one:

    θ = mean_H(y) + B · (mean_all(x) − mean_H(x))
    variance = ½ (own + pooled residual variance) · (1/n − 1/N) + s²(y) / N

B is the least-squares slope within layers, pooled over them, and residuals are leave-one-out. A
prediction that is biased or useless cannot move θ away from people's mean, but by chance.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from annotate.stats.estimate import NO_DATA, UNDEFINED, Estimate
from annotate.stats.intervals import Floats, wilson
from annotate.stats.ratings import Integers
from mining.errors import UserError

MOST_MISSING = 0.05
"""The share of keys that may lack a prediction. Failures are not random, so more could bias it."""
_NOISE = 1e-12


@dataclass(frozen=True)
class Fit:
    """Each array is [layers], of the layers that have a labelled key, in order."""

    layers: Floats
    labelled: Integers
    predicted: Integers
    value: Floats
    """θ, not clipped."""
    variance: Floats
    own_value: Floats
    """People's mean alone."""
    own_variance: Floats
    slope: float

    @property
    def free(self) -> int:
        """Degrees of freedom within layers."""
        return int(self.labelled.sum()) - len(self.layers)


@dataclass(frozen=True)
class Rise:
    """From the first layer to the last, along the least-squares line through the layers' means."""

    size: Estimate
    p_value: float | None


def assisted_mean(layer: ArrayLike, human: ArrayLike, predicted: ArrayLike) -> list[Estimate]:
    """Each layer's share as people would give it, with a 95% interval, in the order of layers.

    The arrays have an entry for each key. `human` is a share from 0 to 1, or NaN where nobody
    labelled the key, and the labelled keys must be a random sample of their layer's. `predicted`
    may be on any scale. A key whose prediction is NaN is left out; over 5% of them is refused.
    """
    layers, y, x = _checked(layer, human, predicted)
    kept = ~np.isnan(x)
    if (failed := len(x) - int(kept.sum())) > MOST_MISSING * len(x):
        raise UserError(
            f"{failed:,} of {len(x):,} keys have no prediction. Over {MOST_MISSING:.0%} could bias "
            "the estimate, so predict them again."
        )
    fit = regression(layers[kept], y[kept], x[kept])
    shares = map(_share, np.clip(fit.value, 0, 1), fit.variance, fit.labelled)
    found = dict(zip(fit.layers, shares, strict=True))
    return [found.get(each, NO_DATA) for each in np.unique(layers)]


def regression(layer: Floats, human: Floats, predicted: Floats) -> Fit:
    """From arrays [keys], with NaN in `human` where nobody labelled the key."""
    known = ~np.isnan(human)
    layers, place, n = np.unique(layer[known], return_inverse=True, return_counts=True)
    used = np.isin(layer, layers)
    everywhere = np.searchsorted(layers, layer[used])
    # So that what counts as no variation does not depend on the predictions' unit.
    scale = float(np.ptp(predicted[used])) if used.any() else 0.0
    x, y = predicted / (scale or 1), human[known]
    total = np.bincount(everywhere)
    mean_y, mean_x = np.bincount(place, y) / n, np.bincount(place, x[known]) / n
    dy, dx = y - mean_y[place], x[known] - mean_x[place]
    slope, residuals = _slope(dx, dy, n[place])

    spread, _ = _variances(dy, place, n)
    own, pooled = _variances(residuals, place, n)
    return Fit(
        layers=layers,
        labelled=n,
        predicted=total,
        value=mean_y + slope * (np.bincount(everywhere, x[used]) / total - mean_x),
        variance=(own + pooled) / 2 * (1 / n - 1 / total) + spread / total,
        own_value=mean_y,
        own_variance=spread / n,
        slope=slope / (scale or 1),
    )


def parts_of_one(fits: list[Fit]) -> tuple[list[list[Estimate]], list[Estimate]]:
    """Shares that have a fit each, scaled to sum to 1: each layer's, and those over all layers.

    Over all, a layer weighs as it does in people's own mean: by its labelled keys.
    """
    # Each is [layers, shares].
    values = np.clip([fit.value for fit in fits], 0, 1).T
    own = np.array([fit.own_value for fit in fits]).T
    variances = np.array([fit.variance for fit in fits]).T
    values = np.where(values.any(axis=1, keepdims=True), values, own)
    values /= values.sum(axis=1, keepdims=True)
    keys, free = fits[0].labelled, fits[0].free
    by_layer = [
        [_share(value, variance, n) for value, variance in zip(*layer, strict=True)]
        for *layer, n in zip(values, variances, keys, strict=True)
    ]
    weights = keys / keys.sum()
    pooled = zip(np.minimum(weights @ values, 1), weights**2 @ variances, strict=True)
    return by_layer, [_share(value, variance, free + 1) for value, variance in pooled]


def rise(fit: Fit, *, assisted: bool = True) -> Rise:
    """With Student's interval and p. Not `assisted`, it is that of people's means alone."""
    if len(fit.layers) < 2:
        return Rise(UNDEFINED, None)
    means, variances = (fit.value, fit.variance) if assisted else (fit.own_value, fit.own_variance)
    depth = (fit.layers - fit.layers.mean()) / np.ptp(fit.layers)
    weights = depth / (depth @ depth)
    size, parts = float(weights @ means), weights**2 * variances
    if parts.sum() < _NOISE:
        return Rise(Estimate(size), None)
    error = sqrt(parts.sum())
    # Satterthwaite's degrees of freedom, since the outer layers weigh most.
    free = min(parts.sum() ** 2 / (parts**2 / np.maximum(fit.labelled - 1, 1)).sum(), fit.free)
    reach = float(stdtrit(free, 0.975)) * error
    p_value = float(2 * stdtr(free, -abs(size) / error))
    return Rise(Estimate(size, size - reach, size + reach), p_value)


def _share(share: float, variance: float, keys: int) -> Estimate:
    """With the Wilson interval at the effective size θ(1 − θ) / variance. One key gives none."""
    share, keys = float(share), int(keys)
    if keys < 2:
        return Estimate(share)
    size = share * (1 - share) / variance if variance > _NOISE else 0
    # Near 0 and 1 that size vanishes, though the labelled keys are still so many observations.
    return Estimate(share, *wilson(share, max(float(size), keys), keys))


def _variances(deviations: Floats, place: Integers, n: Integers) -> tuple[Floats, float]:
    """Each layer's, and the pooled one, which a layer of one key takes too."""
    squares = np.bincount(place, deviations**2)
    pooled = float(squares.sum()) / max(int((n - 1).sum()), 1)
    return np.where(n > 1, squares / np.maximum(n - 1, 1), pooled), pooled


def _slope(dx: Floats, dy: Floats, n: Integers) -> tuple[float, Floats]:
    """B, and each key's residual under the slope of the others. All are [labelled keys]."""
    # Leaving a key out moves its layer's means too.
    widen = n / np.maximum(n - 1, 1)
    sxx, sxy = float(dx @ dx), float(dx @ dy)
    rest_xx, rest_xy = sxx - widen * dx**2, sxy - widen * dx * dy
    # A slope that rests on one key cannot be checked against another, so it is not used.
    if not len(dx) or rest_xx.min() < _NOISE:
        return 0.0, dy
    return sxy / sxx, dy - rest_xy / rest_xx * dx


def _checked(*arrays: ArrayLike) -> tuple[Floats, Floats, Floats]:
    names = "“layer”, “human” and “predicted”"
    try:
        layer, human, predicted = (np.asarray(each, dtype=np.float64) for each in arrays)
    except (TypeError, ValueError) as error:
        raise UserError(f"{names} must be arrays of numbers: {error}.") from error
    if layer.ndim != 1 or not layer.shape == human.shape == predicted.shape:
        raise UserError(
            f"{names} must each have one entry for each key, but their shapes are {layer.shape}, "
            f"{human.shape} and {predicted.shape}."
        )
    if not np.isfinite(layer).all() or np.isinf(predicted).any():
        raise UserError("Every key needs a layer, and no prediction may be infinite.")
    if (np.abs(human - 0.5) > 0.5 + 1e-9).any():
        raise UserError("“human” holds shares from 0 to 1, and NaN where nobody labelled the key.")
    return layer, human, predicted
