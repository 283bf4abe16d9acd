from itertools import pairwise

import numpy as np

from mining.analyses.recall.classes import classes_by_threshold, classify

# start, subject, relation, end
HEADS = np.array(
    [
        [[0, 5.0, 0.1, 0.1], [0, 0.1, 1.0, 2.0], [0, 1.0, 0.0, 1.0]],
        [[0, -9.0, 0.0, 0.0], [0, 1.25, -0.125, 0.0], [0, 0.0, 0.0, 0.0]],
    ]
)


def test_the_largest_heads_are_classed_by_where_they_draw_from():
    assert list(classify(HEADS, 4, 10, "relation").items()) == [
        ((0, 0), "subject"),
        ((0, 1), "relation"),
        ((0, 2), "mixed"),
        ((1, 1), "mixed"),  # Exactly ten times is not over ten times.
    ]


def test_the_last_token_can_be_kept_apart():
    kinds = classify(HEADS, 3, 10, "apart")
    assert (kinds[0, 1], kinds[0, 2]) == ("mixed", "subject")


def test_a_higher_threshold_only_ever_makes_heads_mixed():
    heads = np.random.default_rng(0).normal(size=(6, 6, 4)) ** 3
    table = classes_by_threshold(heads, 10, 7, "relation")
    assert 7 in [row["threshold"] for row in table]
    assert len(table[0]["mixed"]) < len(table[-1]["mixed"])
    for lower, higher in pairwise(table):
        assert set(higher["subject"]) <= set(lower["subject"])
        assert set(higher["relation"]) <= set(lower["relation"])
        assert len(higher["subject"] + higher["relation"] + higher["mixed"]) == 10
