import random
from itertools import combinations
from statistics import mean

import numpy as np
import pytest

from annotate.stats.categories import Pattern, category_codes
from annotate.stats.disagreement import disagreement, disagreement_by_key


def plain(answers, size):
    def kinds(answer, rank):
        return {kind for kind, ranks in answer if rank in ranks}

    pairs = list(combinations(answers, 2))
    if not pairs:
        return None
    return mean(kinds(a, rank) != kinds(b, rank) for a, b in pairs for rank in range(size))


@pytest.mark.parametrize("seed", range(20))
def test_one_key_and_many_keys_agree_with_a_plain_count(seed):
    rng = random.Random(seed)

    def answer(size):
        return [
            (rng.choice(["shallow", "semantic"]), rng.sample(range(size), rng.randint(3, size)))
            for _ in range(rng.randint(0, 3))
        ]

    sizes = [rng.randint(3, 25) for _ in range(6)]
    keys = [[answer(size) for _ in range(rng.randint(0, 4))] for size in sizes]
    masks = [[[Pattern.of(*pattern) for pattern in each] for each in key] for key in keys]
    owners = np.repeat(np.arange(len(keys)), [len(key) for key in keys])
    codes = category_codes([each for key in masks for each in key], max(sizes))
    together = disagreement_by_key(codes, owners, np.array(sizes))
    for place, size in enumerate(sizes):
        assert together.get(place) == disagreement(masks[place], size)
        assert together.get(place) == pytest.approx(plain(keys[place], size))
