"""The alternative annotator test, against a plain reading of its seven steps."""

import random
from fractions import Fraction
from math import sqrt
from statistics import mean, stdev

import numpy as np
import pytest
from scipy.stats import t
from statsmodels.stats.multitest import multipletests

from annotate.stats.alternative_annotator import alternative_annotator_test


def plain(keys, epsilon):
    """Person → their p and the model's wins, then the winning rate and advantage probability."""
    found = {}
    for person in sorted({name for _, people in keys for name in people}):
        gaps, model_wins = [], []
        for model, people in keys:
            if person in people and len(people) >= 2:
                others = [labels for name, labels in people.items() if name != person]
                of_model, of_person = (
                    mean(
                        Fraction(a == b)
                        for other in others
                        for a, b in zip(mine, other, strict=True)
                    )
                    for mine in (model, people[person])
                )
                model_wins.append(int(of_model >= of_person))
                gaps.append(int(of_person >= of_model) - model_wins[-1])
        if len(gaps) >= 30:
            statistic = (mean(gaps) - epsilon) / (stdev(gaps) / sqrt(len(gaps)))
            found[person] = t.cdf(statistic, len(gaps) - 1), mean(model_wins)
    rejected = multipletests([p for p, _ in found.values()], 0.05, "fdr_by")[0]
    return found, mean(map(float, rejected)), mean(wins for _, wins in found.values())


def made_up(seed, model_noise, keys=70):
    """Five people of differing care. The last of them labels too few keys to be tested."""
    rng = random.Random(seed)

    def rated(truth, noise):
        return [rng.randrange(4) if rng.random() < noise else label for label in truth]

    for _ in range(keys):
        truth = rng.choices(range(4), k=rng.randint(4, 9))
        takes = {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.7, "e": 0.15}
        people = {
            name: rated(truth, 0.1 + 0.1 * place)
            for place, (name, share) in enumerate(takes.items())
            if rng.random() < share
        }
        yield rated(truth, model_noise), people


def as_arrays(keys):
    return [(np.array(m), {n: np.array(v) for n, v in people.items()}) for m, people in keys]


def test_it_matches_a_plain_implementation():
    rates = set()
    for seed, noise in enumerate((0, 0.15, 0.2, 0.25, 0.3, 0.9, 0.22)):
        keys, epsilon = list(made_up(seed, noise)), (0.2, 0.15, 0.1)[seed % 3]
        people, rate, advantage = plain(keys, epsilon)
        result = alternative_annotator_test(as_arrays(keys), epsilon)
        tested = {one.rater: one for one in result.people if one.p_value is not None}
        assert list(tested) == list(people) == list("abcd") and len(result.people) == 5
        for name, one in tested.items():
            assert (one.p_value, one.model_wins) == pytest.approx(people[name])
        assert (result.winning_rate, result.passes) == (rate, rate >= 0.5)
        assert result.advantage_probability == pytest.approx(advantage)
        adjusted = multipletests([p for p, _ in people.values()], method="fdr_by")[1]
        assert [one.adjusted_p for one in tested.values()] == pytest.approx(list(adjusted))
        rates.add(rate)
    assert {0, 0.5, 1} <= rates


@pytest.mark.parametrize(
    ("keys", "model", "passes"), [(29, [0, 1], None), (30, [0, 1], True), (30, [1, 1], False)]
)
def test_the_fewest_keys_and_gaps_that_never_vary(keys, model, passes):
    rated = [(model, {"a": [0, 1], "b": [0, 1]})] * keys + [(model, {"a": [0, 1]})]
    assert alternative_annotator_test(as_arrays(rated), 0.1).passes is passes
