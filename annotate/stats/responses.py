"""Statistics of responses on a scale or among choices. The key is the unit, as everywhere.

A key's responses are tallied as [keys, values]: how many raters gave it each value.
"""

from dataclasses import replace

import numpy as np

from annotate.stats.agreement import agreement
from annotate.stats.differences import Difference, share_difference
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import Floats, share_estimate
from annotate.stats.levels import scale_alpha
from annotate.stats.ratings import Integers, Ratings

_UNCAPPED = 2**31
"""A scale's effective sample size has no natural bound, as a share's has in its responses."""


def value_shares(tallies: Integers) -> Floats:
    """[keys, values]: the share of a key's raters who gave each value."""
    shares: Floats = tallies / tallies.sum(axis=1, keepdims=True)
    return shares


def key_means(tallies: Integers) -> Floats:
    """[keys]: each key's mean, from 0 at the scale's first point to 1 at its last."""
    steps = tallies.shape[1] - 1
    means: Floats = tallies @ np.arange(steps + 1) / (steps * tallies.sum(axis=1))
    return means


def scale_mean(tallies: Integers, lowest: int) -> Estimate:
    """The mean of the keys' means. Its interval is Wilson's, on the scale taken as 0 to 1.

    Unlike Student's, that stays on the scale and holds where most keys are at one end.
    """
    return _stretched(share_estimate(key_means(tallies), _UNCAPPED), tallies, lowest)


def scale_difference(first: Integers, second: Integers) -> Difference:
    gap = share_difference(key_means(first), key_means(second), (_UNCAPPED, _UNCAPPED))
    return replace(gap, difference=_stretched(gap.difference, first))


def choice_share(tallies: Integers, value: int) -> Estimate:
    return share_estimate(value_shares(tallies)[:, value], int(tallies.sum()))


def choice_difference(first: Integers, second: Integers, value: int) -> Difference:
    shares = value_shares(first)[:, value], value_shares(second)[:, value]
    return share_difference(*shares, (int(first.sum()), int(second.sum())))


def response_alpha(tallies: Integers, level: str) -> Estimate:
    """Krippendorff's α, ordinal or nominal, with each key as an item."""
    cells = np.repeat(np.arange(tallies.size), tallies.ravel())
    key, value = np.divmod(cells, tallies.shape[1])
    if level == "ordinal":
        return scale_alpha(key, value.astype(np.float64), "ordinal")
    # α does not ask who gave which rating.
    names = [str(place) for place in range(tallies.shape[1])]
    return agreement(Ratings(key, key, np.zeros_like(key), value, [""], names)).krippendorff_alpha


def _stretched(share: Estimate, tallies: Integers, origin: int = 0) -> Estimate:
    steps = tallies.shape[1] - 1
    value, low, high = (
        None if end is None else origin + steps * end
        for end in (share.value, share.low, share.high)
    )
    return replace(share, value=value, low=low, high=high)
