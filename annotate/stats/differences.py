"""The difference between two sets of keys: first minus second, with an interval and a test.

Every p is two-sided, from seeded shuffles, and cannot fall below 1 / (PERMUTATIONS + 1). Nothing
depends on the order in which the keys are given.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from annotate.stats.estimate import NO_DATA, Estimate
from annotate.stats.intervals import SEED, Floats, share_estimate
from annotate.stats.ratings import Integers

PERMUTATIONS = 1999
_NOISE = 1e-9
_DRAWS_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True)
class Difference:
    difference: Estimate
    p_value: float | None
    """None where a side has no keys."""

    @property
    def sign(self) -> int:
        """1 or −1 where both the interval and the test show a difference, and otherwise 0."""
        low, high = self.difference.low, self.difference.high
        if low is None or high is None or self.p_value is None or self.p_value >= 0.05:
            return 0
        return (low > 0) - (high < 0)


NO_DIFFERENCE = Difference(NO_DATA, None)


def mean_difference(first: ArrayLike, second: ArrayLike, seed: int = SEED) -> Difference:
    """Of two independent samples' means, with Welch's interval and `permutation_p`."""
    one, other = _sorted(first), _sorted(second)
    if not len(one) or not len(other):
        return NO_DIFFERENCE
    return Difference(_welch([one, other], [1, -1]), permutation_p([(one, other)], seed))


def share_difference(
    first: ArrayLike, second: ArrayLike, prefixes: tuple[int, int], seed: int = SEED
) -> Difference:
    """As `mean_difference`, for keys' shares of their prefixes: `prefixes` has each side's total.

    The interval joins the two Wilson intervals, so it holds where a side is all zeros.
    """
    one, other = _sorted(first), _sorted(second)
    if not len(one) or not len(other):
        return NO_DIFFERENCE
    estimates = share_estimate(one, prefixes[0]), share_estimate(other, prefixes[1])
    return Difference(difference_of(*estimates), permutation_p([(one, other)], seed))


def stratified_difference(
    strata: Sequence[tuple[ArrayLike, ArrayLike]], seed: int = SEED
) -> Difference:
    """The mean of the strata's differences, among those that have both sides.

    Each stratum counts alike, and keys are shuffled only within it.
    """
    pairs = [(_sorted(first), _sorted(second)) for first, second in strata]
    if not (pairs := [pair for pair in pairs if all(map(len, pair))]):
        return NO_DIFFERENCE
    weights = [1 / len(pairs), -1 / len(pairs)] * len(pairs)
    estimate = _welch([side for pair in pairs for side in pair], weights)
    return Difference(estimate, permutation_p(pairs, seed))


def paired_difference(differences: ArrayLike, seed: int = SEED) -> Difference:
    """The mean of each key's own difference, with Student's interval and a sign-flip test."""
    values = _sorted(differences)
    if not len(values):
        return NO_DIFFERENCE
    generator, rounded = np.random.default_rng(seed), np.round(values, 10)
    sizes, keys = np.unique(np.abs(rounded), return_counts=True)

    def flipped(count: int) -> Floats:
        sums: Floats = (2 * generator.binomial(keys, 0.5, (count, len(keys))) - keys) @ sizes
        return sums

    return Difference(_welch([values], [1]), _p_value(float(rounded.sum()), flipped, len(sizes)))


def difference_of(first: Estimate, second: Estimate) -> Estimate:
    """Of two independent estimates, with Newcombe's interval from theirs."""
    if first.value is None or second.value is None:
        return NO_DATA
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value)
    return Estimate(
        value,
        value - hypot(first.value - first.low, second.high - second.value),
        value + hypot(first.high - first.value, second.value - second.low),
        approximate=first.approximate or second.approximate,
    )


def permutation_p(strata: Sequence[tuple[Floats, Floats]], seed: int = SEED) -> float:
    """From shuffling keys between the two sides of each stratum. No side may be empty.

    The statistic is Welch's t. A plain difference of means would be fooled by a small side that
    spreads more widely than the large one (Chung & Romano 2013).
    """
    generator = np.random.default_rng(seed)
    pools = [_Pool.of(*pair) for pair in strata]

    def shuffled(count: int) -> Floats:
        deal = partial(generator.multivariate_hypergeometric, size=count, method="count")
        return _t(pools, [deal(pool.keys, pool.first.sum()) for pool in pools])

    observed = float(_t(pools, [pool.first[None] for pool in pools])[0])
    return _p_value(observed, shuffled, sum(len(pool.values) for pool in pools))


class _Pool(NamedTuple):
    """A stratum's distinct values, with how many keys have each, in all and on the first side."""

    values: Floats
    keys: Integers
    first: Integers

    @classmethod
    def of(cls, first: Floats, second: Floats) -> "_Pool":
        values, place, keys = np.unique(
            np.round(np.concatenate([first, second]), 10), return_inverse=True, return_counts=True
        )
        on_first = np.bincount(place[: len(first)], minlength=len(values))
        return cls(values - values.mean(), keys, on_first)


def _t(pools: Sequence[_Pool], firsts: Sequence[Integers]) -> Floats:
    """`firsts` has each stratum's first side, as [shuffles, values] → [shuffles]"""
    total, variance = np.zeros((2, len(firsts[0])))
    for pool, first in zip(pools, firsts, strict=True):
        for side, sign in (first, 1), (pool.keys - first, -1):
            size = int(side[0].sum())
            mean = side @ pool.values / size
            total += sign * mean
            variance += (side @ pool.values**2 / size - mean**2) / max(size - 1, 1)
    # With no spread on either side, the floor leaves the orders ranked by their difference.
    t: Floats = np.where(np.abs(total) < _NOISE, 0, total) / np.sqrt(np.maximum(variance, _NOISE))
    return t


def _p_value(observed: float, draw: Callable[[int], Floats], width: int) -> float:
    step = max(_DRAWS_AT_ONCE // width, 1)
    drawn = [draw(min(step, PERMUTATIONS - done)) for done in range(0, PERMUTATIONS, step)]
    as_large = np.abs(np.concatenate(drawn)) >= abs(observed) * (1 - _NOISE) - _NOISE
    return (int(as_large.sum()) + 1) / (PERMUTATIONS + 1)


def _welch(samples: Sequence[Floats], weights: Sequence[float]) -> Estimate:
    """A weighted sum of the samples' means. A sample of one, or no spread, gives no interval."""
    value = float(np.dot(weights, [sample.mean() for sample in samples]))
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return Estimate(value)
    variances = np.square(weights) * [sample.var(ddof=1) for sample in samples] / sizes
    if (error := sqrt(variances.sum())) < _NOISE:
        return Estimate(value)
    reach = error * float(stdtrit(error**4 / (variances**2 / (sizes - 1)).sum(), 0.975))
    return Estimate(value, value - reach, value + reach)


def _sorted(values: ArrayLike) -> Floats:
    return np.sort(np.asarray(values, dtype=np.float64))
