"""From patterns to categories and matches."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from sklearn import metrics

from annotate.stats.accuracy import accuracy
from annotate.stats.categories import Pattern, categorise
from annotate.stats.matching import match_patterns, match_tally, pattern_agreement
from tests.support.plain_report import APPENDIX, best_matching, category


def masks(patterns):
    return [Pattern.of(pattern["kind"], pattern["ranks"]) for pattern in patterns]


def crowded(rng, size=7):
    """Few prefixes, so that patterns compete for matches."""
    return [
        {
            "kind": rng.choice(["shallow", "semantic"]),
            "ranks": rng.sample(range(size), rng.randint(3, 5)),
        }
        for _ in range(rng.randint(0, 4))
    ]


def test_the_papers_appendix_example():
    counts = Counter(categorise(masks(APPENDIX), 25))
    percent = {name: 4 * count for name, count in counts.items()}
    assert percent == {"shallow": 72, "both": 12, "semantic": 4, "not-covered": 12}


@pytest.mark.parametrize("size", [5, 8, 25, 70])
def test_categories_equal_a_plain_reading(size):
    rng = random.Random(size)
    for patterns in (crowded(rng, size) for _ in range(30)):
        assert categorise(masks(patterns), size) == [category(patterns, n) for n in range(size)]


def test_matching_equals_a_search_of_every_pairing_in_any_order():
    rng = random.Random(0)
    for _ in range(400):
        one, other = crowded(rng), crowded(rng)
        best = best_matching(one, other)
        for first, second in ((one, other), (other[::-1], rng.sample(one, len(one)))):
            found = match_patterns(masks(first), masks(second))
            overlap = sum(Fraction(match.shared, match.union) for match in found)
            assert (len(found), overlap, sum(match.same_kind for match in found)) == best


def test_an_overlap_of_exactly_a_half_matches():
    three = [Pattern.of("shallow", range(3))]
    assert len(match_patterns(three, [Pattern.of("semantic", range(6))])) == 1
    assert not match_patterns(three, [Pattern.of("shallow", range(7))])


def test_disjoint_answers_score_nothing_and_a_reordered_one_scores_in_full():
    first, second = Pattern.of("shallow", range(5)), Pattern.of("semantic", range(10, 15))
    assert pattern_agreement([0], [match_tally([first], [second])]).f1.value == 0
    same = pattern_agreement([0], [match_tally([first, second], [second, first])])
    assert (same.f1.value, same.kind_agreement.value) == (1, 1)


def test_no_pattern_from_both_is_counted_apart():
    found = pattern_agreement([0], [match_tally([], [])])
    assert (found.f1.status, found.no_pattern_keys) == ("undefined", 1)
    assert pattern_agreement([], []).f1.status == "no overlap"


def test_verification_scores_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = np.arange(20) < 10
    keys = [
        [(truth, rng.random(20) < 0.3 + 0.4 * truth) for _ in range(1 + k % 2)] for k in range(9)
    ]
    real, chosen = (np.concatenate([one[n] for key in keys for one in key]) for n in (0, 1))
    weights = np.repeat([1 / len(key) for key in keys for _ in key], 20)
    for name, found in vars(accuracy(keys)).items():
        expected = getattr(metrics, f"{name}_score")(real, chosen, sample_weight=weights)
        assert found.low < found.value == pytest.approx(expected) and found.value < found.high

    everything, nothing = (accuracy([[(truth, [tick] * 20)]] * 3) for tick in (True, False))
    assert (everything.precision.value, everything.f1.value) == pytest.approx((0.5, 2 / 3))
    assert (nothing.precision.status, nothing.f1.value) == ("undefined", 0)
