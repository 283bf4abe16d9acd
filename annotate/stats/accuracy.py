"""The scores of verification: how well people told a key's own prefixes from others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotate.stats.estimate import UNDEFINED, Estimate
from annotate.stats.intervals import Floats, share_estimate

Sorting = tuple[Sequence[bool], Sequence[bool]]
"""For each prefix: whether it is the key's own, and whether it was ticked."""


@dataclass(frozen=True)
class Accuracy:
    balanced_accuracy: Estimate
    """The mean of the shares of own prefixes ticked and of others left. Chance is 0.5."""
    precision: Estimate
    """The share of ticked prefixes that were the key's own. Chance is 0.5."""
    recall: Estimate
    """The share of the key's own prefixes that were ticked."""
    f1: Estimate
    """Their harmonic mean. Ticking every prefix gives 2/3."""


def accuracy(keys: Sequence[Sequence[Sorting]]) -> Accuracy:
    """Each key counts alike, however often it was verified. A sorting has both sorts of prefix."""
    hits, false = np.array([np.mean([_rates(*one) for one in key], axis=0) for key in keys]).T
    truth, chosen = (np.concatenate([one[n] for key in keys for one in key]) for n in (0, 1))
    return Accuracy(
        balanced_accuracy=share_estimate((hits + 1 - false) / 2, len(truth)),
        precision=_share_of(hits, hits + false, int(chosen.sum())),
        recall=share_estimate(hits, int(truth.sum())),
        f1=_share_of(2 * hits, 1 + hits + false, int((truth | chosen).sum())),
    )


def _rates(truth: Sequence[bool], chosen: Sequence[bool]) -> tuple[float, float]:
    own, ticked = np.array(truth), np.array(chosen)
    return float(ticked[own].mean()), float(ticked[~own].mean())


def _share_of(parts: Floats, wholes: Floats, prefixes: int) -> Estimate:
    """A ratio of sums over keys. Its error is that of the keys' linearised shares."""
    if not wholes.any():
        return UNDEFINED
    share = parts.sum() / wholes.sum()
    return share_estimate(share + (parts - share * wholes) / wholes.mean(), prefixes)
