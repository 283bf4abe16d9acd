"""Differences, against SciPy, published values and exact enumeration."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from annotate.stats.differences import (
    NO_DIFFERENCE,
    difference_of,
    mean_difference,
    paired_difference,
    share_difference,
    stratified_difference,
)
from annotate.stats.estimate import Estimate
from benchmarks import controls as simulation

ONE, OTHER = [0.9, 0.5, 0.72, 0.64, 1.0, 0.3, 0.8], [0.0, 0.2, 0.6, 0.12, 0.7]


def ends(estimate):
    return estimate.low, estimate.high


def welch(one, other):
    return stats.ttest_ind(one, other, equal_var=False)


def test_independent_samples_get_welchs_interval_and_the_enumerated_p():
    found, pool = mean_difference(ONE, OTHER), np.array(ONE + OTHER)
    assert found.difference.value == pytest.approx(np.mean(ONE) - np.mean(OTHER))
    assert ends(found.difference) == pytest.approx(tuple(welch(ONE, OTHER).confidence_interval()))
    chosen = np.array(list(combinations(range(12), 7)))
    rest = np.array([np.delete(pool, each) for each in chosen])
    every = stats.ttest_ind(pool[chosen], rest, axis=1, equal_var=False).statistic
    exact = np.mean(np.abs(every) >= abs(welch(ONE, OTHER).statistic) - 1e-9)
    assert found.p_value == pytest.approx(exact, abs=0.015)
    assert mean_difference(ONE[::-1], OTHER[::-1]) == found


def test_pairs_get_students_interval_and_the_enumerated_p():
    gaps = np.array([0.2, -0.1, 0.3, 0.0, 0.24, 0.12, -0.04, 0.4])
    found = paired_difference(gaps)
    interval = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert ends(found.difference) == pytest.approx(tuple(interval))
    sums = np.array(list(product([-1, 1], repeat=8))) @ gaps
    assert found.p_value == pytest.approx(np.mean(abs(sums) >= gaps.sum() - 1e-9), abs=0.015)


def test_newcombes_published_interval():
    """56/70 against 48/80, in Newcombe 1998, table II, method 10."""
    wilson = [stats.binomtest(*n).proportion_ci(method="wilson") for n in ((56, 70), (48, 80))]
    found = difference_of(Estimate(0.8, *wilson[0]), Estimate(0.6, *wilson[1]))
    assert ends(found) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_strata_count_alike_and_one_with_a_single_side_is_left_out():
    found = stratified_difference([(ONE, OTHER), ([5, 6, 7], [5, 5, 5, 7]), ([9, 9], [])])
    assert found.difference.value == pytest.approx((np.mean(ONE) - np.mean(OTHER) + 0.5) / 2)
    assert stratified_difference([(ONE, OTHER)]) == mean_difference(ONE, OTHER)


def test_samples_with_no_spread_or_no_keys():
    assert mean_difference([], ONE) == paired_difference([]) == NO_DIFFERENCE
    assert mean_difference([0.1] * 3, [0.1] * 7).p_value == paired_difference([0, 0]).p_value == 1
    assert mean_difference([1], [0]).difference == Estimate(1)
    apart = share_difference([1] * 10, [0] * 10, (250, 250))
    assert apart.p_value < 0.002
    assert 0.3 < apart.difference.low < apart.difference.high == 1


@pytest.mark.parametrize("part", ["decoys", "verification"])
def test_simulated_intervals_cover_and_tests_keep_their_level(part):
    for name, rate in simulation.rates(part, "few_large_patterns", 150).items():
        assert rate >= 0.9 if name.endswith("covered") else rate <= 0.1, name
