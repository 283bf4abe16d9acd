import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from annotate.stats.estimate import NO_DATA, Estimate, signed
from annotate.stats.intervals import bootstrap, mean_estimate, share_estimate
from benchmarks import intervals as simulation


def wilson(share, size, keys):
    size *= (1.96 / stats.t.ppf(0.975, keys - 1)) ** 2
    return proportion_confint(share * size, size, 2 * stats.norm.sf(1.96), "wilson")


@pytest.mark.parametrize("seed", range(20))
def test_a_share_has_wilsons_interval_at_the_effective_sample_size(seed):
    rng = np.random.default_rng(seed)
    keys = rng.integers(3, 60)
    shares = rng.beta(*rng.uniform(0.2, 3, 2), keys)
    share = shares.mean()
    size = min(share * (1 - share) / (shares.var(ddof=1) / keys), 25 * keys)
    found = share_estimate(shares, 25 * keys)
    assert (found.value, found.low, found.high) == pytest.approx(
        (share, *wilson(share, size, keys))
    )
    assert share_estimate(rng.permutation(shares), 25 * keys) == found


def test_keys_that_barely_differ_count_for_no_more_than_their_prefixes():
    found = share_estimate([0.5, 0.501, 0.499], 75)
    assert (found.low, found.high) == pytest.approx(wilson(0.5, 75, 3))


@pytest.mark.parametrize("share", [0, 0.28, 1])
def test_keys_that_are_all_alike_count_once_each(share):
    found = share_estimate([share] * 10, 250)
    assert (found.low, found.high) == pytest.approx(wilson(share, 10, 10))
    assert found.low <= found.value <= found.high


def test_too_few_keys_give_no_interval():
    assert share_estimate([], 0) == mean_estimate([]) == NO_DATA
    assert share_estimate([0.4], 25) == Estimate(0.4)
    assert mean_estimate([3]) == mean_estimate([3, 3, 3]) == Estimate(3)


def test_a_count_has_students_interval():
    counts = [2, 3.5, 4, 1, 5, 3]
    found = mean_estimate(counts)
    assert (found.low, found.high) == pytest.approx(
        tuple(stats.ttest_1samp(counts, 0).confidence_interval())
    )


def bootstrapped_mean(values):
    tallies = np.column_stack([values, np.ones(len(values))])
    return bootstrap([tallies], lambda sums: sums[:, :1] / sums[:, 1:])[0]


@pytest.mark.parametrize(("keys", "approximate"), [(29, True), (30, False), (400, False)])
def test_the_bootstrap_of_a_mean_is_close_to_students_interval(keys, approximate):
    values = np.random.default_rng(keys).normal(size=keys)
    found = bootstrapped_mean(values)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.08 * (high - low))
    assert found.approximate is approximate


def test_a_bootstrap_of_identical_keys_claims_no_certainty():
    found = bootstrapped_mean([1.0] * 5)
    assert (found.value, found.low, found.high) == (1, None, None)


def test_intervals_hold_a_known_truth_about_95_times_in_100():
    rng = np.random.default_rng(0)
    labels = simulation.population(simulation.SCENARIOS["mixed"], 3000, rng)
    for name, found in simulation.coverage(labels, 10, 300, rng).items():
        assert 0.9 <= found["covered"] <= 0.99, name


@pytest.mark.parametrize(
    ("number", "style", "text"),
    [(-0.5, ".2f", "−0.50"), (-0.001, ".2f", "0.00"), (-0.01, "+.1f", "0.0"), (0, "d", "0")],
)
def test_zero_has_no_sign(number, style, text):
    assert signed(number, style) == text
