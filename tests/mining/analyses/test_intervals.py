import numpy as np
import pytest
from scipy import stats

from mining.analyses.intervals import mean_interval, median_interval, share_interval


@pytest.mark.parametrize("count", [6, 7, 20, 101, 3072])
def test_intervals_equal_scipys(count):
    numbers = np.random.default_rng(count).exponential(size=count)
    flags = numbers > 2
    wilson = stats.binomtest(int(flags.sum()), count).proportion_ci(method="wilson")
    student = stats.ttest_1samp(numbers, 0).confidence_interval()
    assert share_interval(flags) == pytest.approx(list(wilson))
    assert mean_interval(numbers) == pytest.approx(list(student))
    assert median_interval(numbers) == list(stats.quantile_test(numbers).confidence_interval())


def test_too_few_numbers_give_no_interval():
    assert share_interval([]) is mean_interval([1]) is None
    assert median_interval([]) is median_interval([1, 2, 3, 4, 5]) is None
