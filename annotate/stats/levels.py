"""Krippendorff's α for ratings on a scale, where a near miss is a smaller disagreement."""

from typing import Literal

import numpy as np

from annotate.stats.estimate import NO_OVERLAP, Estimate
from annotate.stats.intervals import SEED, Floats, bootstrap, ratio
from annotate.stats.ratings import Integers


def scale_alpha(
    item: Integers, value: Floats, level: Literal["ordinal", "interval"], seed: int = SEED
) -> Estimate:
    """`item` and `value` are [ratings]. The interval is from resampling items.

    α = 1 − (n − 1) · Σ_items (m · S / (m − 1)) / (n · T), where an item has m of the n ratings that
    can be paired, S is the sum of squares about the item's mean, and T that about the whole mean.
    Ordinal α is the same on mid-ranks, which every resample takes from the whole table.
    """
    from scipy.stats import rankdata  # It takes 70 MB, which most processes never need.

    _, item, sizes = np.unique(item, return_inverse=True, return_counts=True)
    paired = sizes[item] > 1
    if not paired.any():
        return NO_OVERLAP
    item = np.unique(item[paired], return_inverse=True)[1]
    value = rankdata(value[paired]) if level == "ordinal" else value[paired]
    # α ignores the origin and the unit, and sums of squares keep more digits without them.
    value = (value - np.median(value)) / (np.ptp(value) or 1)
    order = np.lexsort((value, item))
    size, total, squares = (np.bincount(item[order], value[order] ** power) for power in range(3))
    within = (size * squares - total**2) / (size - 1)  # [items]
    return bootstrap([np.column_stack([size, total, squares, within])], _alpha, seed)[0]


def _alpha(sums: Floats) -> Floats:
    """[n, 4] to [n, 1]."""
    size, total, squares, within = sums.T
    return (1 - ratio((size - 1) * within, size * squares - total**2))[:, None]
