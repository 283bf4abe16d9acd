from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from annotate.stats.trend import depth_trend


@pytest.mark.parametrize("seed", range(10))
def test_rho_equals_scipy_with_ties_and_in_any_order(seed):
    rng = np.random.default_rng(seed)
    layers = rng.integers(6, size=80)
    balances = (rng.integers(-8, 9, size=80) + layers // 3) / 25
    found, expected = depth_trend(layers, balances), stats.spearmanr(layers, balances)
    assert found.rho.value == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.04)
    order = rng.permutation(80)
    assert depth_trend(layers[order], balances[order]) == found


def test_p_is_close_to_the_count_over_every_permutation():
    layers, balances = [0, 0, 1, 1, 2, 2, 2], [0.1, -0.4, 0.0, 0.3, 0.2, 0.6, 0.0]
    x, y = stats.rankdata(layers) - 4, stats.rankdata(balances) - 4
    exact = np.mean(np.abs(np.array(list(permutations(y))) @ x) >= abs(x @ y))
    assert depth_trend(layers, balances).p_value == pytest.approx(exact, abs=0.03)


def test_with_no_trend_one_study_in_twenty_finds_one():
    rng = np.random.default_rng(0)
    layers = np.repeat(range(6), 5)
    found = [depth_trend(layers, rng.normal(size=30), seed).p_value for seed in range(1000)]
    assert 0.035 <= np.mean(np.array(found) < 0.05) <= 0.065


def test_p_is_never_zero():
    assert depth_trend(range(50), range(50)).p_value == 1 / 2000


@pytest.mark.parametrize(
    ("layers", "balances", "status"),
    [
        ([], [], "no data"),
        ([0, 1], [0, 1], "undefined"),
        ([2, 2, 2], [0, 0.5, 1], "undefined"),
        ([0, 1, 2], [0.3, 0.1 + 0.2, 0.3], "undefined"),
    ],
)
def test_a_trend_that_cannot_be_computed_says_so(layers, balances, status):
    found = depth_trend(layers, balances)
    assert (found.rho.status, found.p_value) == (status, None)


def test_the_interval_equals_a_plain_bootstrap_within_layers():
    rng = np.random.default_rng(1)
    layers = np.repeat(range(4), 30)
    balances = np.round(0.1 * layers + rng.normal(0, 0.4, 120), 1)
    found = depth_trend(layers, balances, interval=True)
    assert found.p_value == depth_trend(layers, balances).p_value

    drawn = balances[(30 * layers + rng.integers(30, size=(3000, 120)))]
    draws = stats.pearsonr(stats.rankdata(drawn, axis=1), stats.rankdata(layers), axis=1).statistic
    reach = np.arctanh(draws).std() * np.sqrt(30 / 29) * stats.t.ppf(0.975, 116)
    ends = np.tanh(np.arctanh(found.rho.value) + np.array([-reach, reach]))
    assert (found.rho.low, found.rho.high) == pytest.approx(tuple(ends), abs=0.01)
    assert depth_trend(layers[29:], balances[29:], interval=True).rho.low is None
