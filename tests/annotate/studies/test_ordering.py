import random
from collections import Counter

from scipy.stats import chisquare

from annotate.studies.ordering import order_of_work

KEYS = {key: key // 5 for key in range(20)}
DECOYS = [100, 101, 102]


def orders(count):
    return [order_of_work(KEYS, DECOYS, Counter(), random.Random(seed)) for seed in range(count)]


def test_a_study_that_stops_anywhere_is_balanced():
    for order in orders(50):
        assert sorted(order) == [*KEYS, *DECOYS]
        done = Counter(dict.fromkeys(KEYS.values(), 0))
        for key in filter(KEYS.__contains__, order):
            done[KEYS[key]] += 1
            assert max(done.values()) - min(done.values()) <= 1


def test_a_place_says_nothing_of_layer_or_decoy():
    many = orders(1500)
    for kind in [*set(KEYS.values()), None]:
        places = Counter(
            n for order in many for n, key in enumerate(order) if KEYS.get(key) == kind
        )
        assert len(places) == 23
        assert chisquare(list(places.values())).pvalue > 0.001


def test_layers_that_are_behind_catch_up_first():
    order = order_of_work(KEYS, [], Counter({0: 2, 1: 2, 2: 2}), random.Random(0))
    assert [KEYS[key] for key in order[:2]] == [3, 3]
