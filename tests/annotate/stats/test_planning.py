import json
from dataclasses import asdict

import numpy as np
import pytest
from click.testing import CliRunner

import keylore
from annotate.cli.main import main
from annotate.stats.intervals import share_estimate
from annotate.stats.power import smallest_rise, spread_within, trend_power
from benchmarks.power import SPREAD, difference_found, simulated_power


@pytest.mark.parametrize(
    ("sample", "effect"),
    [({0: 4, 1: 4}, 1.0), ({0: 2, 1: 9, 11: 3}, 1.0), (dict.fromkeys(range(12), 5), 0.5)],
)
def test_power_is_how_often_the_reports_test_finds_the_trend(sample, effect):
    simulated = simulated_power(sample, effect, trials=600)
    assert 0.2 < simulated < 0.8
    assert trend_power(sample, effect, SPREAD) == pytest.approx(simulated, abs=0.05)


@pytest.mark.parametrize("scale", [0.01, 1, 30])
def test_the_smallest_rise_has_the_power_that_was_asked_for_on_any_scale(scale):
    layer, scores = np.repeat([2, 3, 7], 20), scale * np.random.default_rng(0).normal(size=60)
    least, spread = smallest_rise(layer, scores, 0.8), spread_within(layer, scores)
    assert 0.8 <= trend_power({2: 20, 3: 20, 7: 20}, least, spread) < 0.84
    assert smallest_rise(layer[:20], scores[:20], 0.8) is None


def test_the_smallest_difference_is_found_as_often_as_promised():
    assert difference_found((20, 20), trials=300) == pytest.approx(0.8, abs=0.06)


def test_a_sample_that_no_order_can_make_significant_has_no_power():
    # Two of the 20 ways to split six keys are as extreme as any, so p is 0.1 or more.
    assert keylore.plan(2, 3, effect=2, spread=0.01).power < 1e-6
    assert keylore.plan(2, 1).power == 0
    alone = keylore.plan(1, 500)
    assert (alone.power, alone.more_keys_per_layer, alone.smallest_effect) == (0, None, None)
    assert "at least 2 layers" in alone.warning


@pytest.mark.parametrize(("layers", "keys", "target"), [(12, 10, 0.8), (3, 2, 0.5), (6, 4, 0.95)])
def test_more_keys_and_the_smallest_effect_just_reach_the_target(layers, keys, target):
    found = keylore.plan(layers, keys, target_power=target)
    enough = keys + found.more_keys_per_layer
    assert keylore.plan(layers, enough - 1).power < target <= keylore.plan(layers, enough).power
    assert f"{found.more_keys_per_layer} more keys a layer" in found.warning
    assert not keylore.plan(layers, enough, target_power=target).warning
    below, at = (
        keylore.plan(layers, keys, effect=found.smallest_effect - less).power for less in (0.01, 0)
    )
    assert below < target <= at


def test_the_half_width_is_that_of_the_reports_interval():
    shares = 0.5 + np.tile([0.3, -0.3], 5)
    interval = share_estimate(shares, 250)
    found = keylore.plan(np.int64(12), np.int64(10), spread=shares.std(ddof=1) * np.sqrt(2))
    assert found.half_width == pytest.approx((interval.high - interval.low) / 2)
    assert keylore.plan(12, 1).half_width is None


def test_hours_people_and_cost():
    options = {"annotators_per_key": 3, "overlap_share": 0.5, "decoy_share": 0.2}
    found = keylore.plan(8, 10, seconds_per_key=90, keys_per_person=30, rate=12, **options)
    # 100 tasks, half with three answers. Each person reads for 5 minutes and practises 3 keys.
    assert (found.answers, found.hours, found.people) == (200, 5, 7)
    assert found.cost == pytest.approx(12 * (5 + 7 * (5 + 4.5) / 60))
    few = keylore.plan(2, 2, annotators_per_key=3)
    assert (few.people, few.cost) == (3, None)


def test_the_spread_is_pooled_within_layers_once_there_are_enough_keys():
    scores = np.array([0, 0.2, 0.4] * 2 + [-1, 0, 1] * 2)
    layer = np.repeat([0, 5], 6)
    assert spread_within(layer, scores) == pytest.approx(np.sqrt((0.16 + 4) / 10))
    assert spread_within(layer[1:], scores[1:]) is None
    assert spread_within(layer, layer / 10) is None


def run(*args):
    return CliRunner().invoke(main, ["plan", "--layers", "12", "--keys-per-layer", *args])


def test_the_command_prints_the_plan_and_warns_apart():
    small, large = run("10", "--json"), run("30", "--rate", "15")
    assert asdict(keylore.plan(12, 10)).items() <= json.loads(small.stdout).items()
    assert json.loads(small.stdout)["power"] == pytest.approx(0.39, abs=0.02)
    assert "too small" in small.stderr and not large.stderr
    assert "83%" in large.stdout and "Cost" in large.stdout


@pytest.mark.parametrize(
    "args", [["0"], ["10", "--spread", "0"], ["10", "--effect", "nan"], ["10", "--rate", "inf"]]
)
def test_the_command_refuses_what_is_no_plan(args):
    done = run(*args)
    assert done.exit_code and not done.stdout
    assert (args[1].strip("-") if args[1:] else "keys-per-layer") in done.stderr
