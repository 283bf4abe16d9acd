from statistics import fmean

import numpy as np
import pytest
from scipy import stats

import keylore
from annotate.stats.assisted import regression, rise
from annotate.stats.intervals import share_estimate
from benchmarks.assisted import MODELS, POPULATIONS, simulate, simulate_four
from tests.support.plain_assisted import plain_assisted


def made_up(seed, sizes=((6, 40), (9, 25), (4, 60))):
    """Layers 0, 3 and 6, each with so many labelled keys among so many, in no order."""
    rng = np.random.default_rng(seed)
    layer = np.repeat(3.0 * np.arange(len(sizes)), [total for _, total in sizes])
    truth = rng.beta(2, 2, len(layer))
    labelled = np.concatenate([np.arange(total) < n for n, total in sizes])
    columns = [layer, np.where(labelled, truth, np.nan), truth + rng.normal(0.2, 0.1, len(layer))]
    return rng.permutation(np.column_stack(columns)).T


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_a_plain_refit_without_each_key(seed):
    keys = made_up(seed)
    plain = plain_assisted(*keys)
    for found, (value, error, n) in zip(keylore.assisted_mean(*keys), plain.values(), strict=True):
        size = value * (1 - value) / error * (1.96 / stats.t.ppf(0.975, n - 1)) ** 2
        # Wilson's ends are the shares p that lie 1.96 of their own errors from the estimate.
        k = 1.96**2 / size
        ends = sorted(np.roots([1 + k, -2 * value - k, value**2]))
        assert [found.value, found.low, found.high] == pytest.approx([value, *ends])


@pytest.mark.parametrize(("model", "most"), [("good", 1 / 3), ("biased", 1 / 3), ("useless", 1.1)])
def test_it_covers_the_truth_and_gains_what_the_model_allows(model, most):
    found = simulate(POPULATIONS["falling"], MODELS[model], trials=100)
    assert 0.92 <= found["covered"] <= 0.99
    assert found["squared_error_against_people"] <= most
    assert found["rise_covered"] >= 0.9


def test_four_shares_still_cover_the_truth_when_scaled_to_sum_to_one():
    found = simulate_four(MODELS["biased"], trials=40)
    assert found["least_covered"] >= 0.92 and found["least_covered_over_all_layers"] >= 0.85


def test_with_every_key_labelled_or_a_constant_prediction_it_is_peoples_mean():
    layer, human, predicted = made_up(0, [(12, 12), (8, 8)])
    for at, found in zip((0, 3), keylore.assisted_mean(layer, human, predicted), strict=True):
        own = share_estimate(human[layer == at], 10**6)
        assert (found.value, found.low, found.high) == pytest.approx((own.value, own.low, own.high))
    layer, human, predicted = made_up(0)
    found = keylore.assisted_mean(layer, human, np.full(len(layer), 0.3))
    assert [one.value for one in found] == pytest.approx(
        [np.nanmean(human[layer == at]) for at in (0, 3, 6)]
    )


def test_the_predictions_unit_changes_nothing():
    layer, human, predicted = made_up(1)
    ends = [
        [one.low for one in keylore.assisted_mean(layer, human, x)]
        for x in (predicted, 1e-9 * predicted, 5 - 100 * predicted)
    ]
    assert ends[1] == pytest.approx(ends[0]) == ends[2]


def test_layers_with_no_label_one_label_or_labels_all_alike():
    layer, human, predicted = made_up(2, [(0, 9), (1, 9), (5, 9), (5, 9)])
    human[(layer == 6) & ~np.isnan(human)] = 0
    none, one, alike, _ = keylore.assisted_mean(layer, human, predicted)
    assert (none.value, none.status) == (None, "no data")
    assert one.value is not None and one.low is None
    assert 0 <= alike.low <= alike.value < alike.high < 0.8
    assert keylore.assisted_mean([], [], []) == []
    assert keylore.assisted_mean([0, 0], [None, None], [1, 2]) == [none]


def test_failed_predictions_are_left_out_up_to_a_twentieth():
    keys = made_up(3, [(10, 50), (10, 50)])
    keys[2, :5] = np.nan
    assert keylore.assisted_mean(*keys) == keylore.assisted_mean(*keys[:, 5:])
    keys[2, 5] = np.nan
    with pytest.raises(keylore.UserError, match="6 of 100 keys have no prediction"):
        keylore.assisted_mean(*keys)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (([0, 0], [0.1], [1, 2]), "one entry for each key"),
        (([0, 0], [10, 80], [1, 2]), "shares from 0 to 1"),
        (([0, None], [0, 1], [1, 2]), "needs a layer"),
        ((["a", "b"], [0, 1], [1, 2]), "arrays of numbers"),
    ],
)
def test_bad_arrays_are_refused(arrays, cause):
    with pytest.raises(keylore.UserError, match=cause):
        keylore.assisted_mean(*arrays)


def test_between_two_layers_peoples_rise_is_welchs_test():
    layer, human, predicted = made_up(4, [(7, 30), (12, 30)])
    first, last = (human[(layer == at) & ~np.isnan(human)] for at in (0, 3))
    found = rise(regression(layer, human, predicted), assisted=False)
    welch = stats.ttest_ind(last, first, equal_var=False)
    assert found.size.value == pytest.approx(fmean(last) - fmean(first))
    assert (found.size.low, found.size.high) == pytest.approx(tuple(welch.confidence_interval()))
    assert found.p_value == pytest.approx(welch.pvalue)
