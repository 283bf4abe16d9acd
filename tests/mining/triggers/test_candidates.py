import random

import numpy as np
import pytest

from mining.triggers import candidates
from mining.triggers.candidates import Candidates


def table(entries):
    """From (row, score, hash, place) each."""
    row, score, name, place = np.array(entries, np.float64).reshape(-1, 4).T
    whole = {"row": row.astype(np.int32), "hash": name.astype(int), "place": place.astype(int)}
    once = np.ones(len(row), np.int32)
    return Candidates.from_arrays({**whole, "score": score.astype(np.float32), "count": once})


@pytest.mark.parametrize("seed", range(25))
def test_any_grouping_of_shards_gives_the_plain_ranking(seed, monkeypatch):
    monkeypatch.setattr(candidates, "_MERGED_AT_ONCE", 1 + 2 * seed)
    rng, rows, keep = random.Random(seed), 3, 4
    values = [-2.5, -0.0, 0.0, 1.0, *(rng.randint(-90, 90) / 8 for _ in range(seed))]
    scores = {(row, name): rng.choice(values) for row in range(rows) for name in range(15)}
    nominated = [rng.choice(list(scores)) for _ in range(rng.randint(0, 150))]
    entries = [(row, scores[row, name], name, at) for at, (row, name) in enumerate(nominated)]
    parts = [table(entries[at : at + 20]).best(rows, keep)[0] for at in range(0, 160, 20)]
    while len(parts) > 1:
        rng.shuffle(parts)
        merged, origins = candidates.merge_ranked(parts[-2:], rows, keep)
        assert Candidates.joined(parts[-2:]).place[origins].tolist() == merged.place.tolist()
        parts[-2:] = [merged]

    found = parts[0].arrays()
    for row in range(rows):
        own = [prefix for prefix in dict.fromkeys(nominated) if prefix[0] == row]
        wanted = [
            (prefix[1], nominated.index(prefix), nominated.count(prefix))
            for prefix in sorted(own, key=lambda prefix: -scores[prefix])[:keep]
        ]
        columns = (found[name][found["row"] == row][:keep] for name in ("hash", "place", "count"))
        assert list(zip(*columns, strict=True)) == wanted


def test_what_is_within_noise_of_the_last_rank_is_kept():
    best, _ = table([(0, 3, 1, 0), (0, 2.9, 2, 1), (0, 2.99999, 3, 2)]).best(1, 1)
    assert best.hash.tolist() == [1, 3]


def test_ties_cannot_make_memory_grow_with_the_corpus(monkeypatch):
    monkeypatch.setattr(candidates, "_MOST_TIES", 40)
    best, _ = table([(at % 2, 0, at, at) for at in range(1000)]).best(2, 5)
    assert best.place.tolist() == [*range(0, 50, 2), *range(1, 50, 2)]
    later, _ = table([(at % 2, 0, at, at) for at in range(1000, 2000)]).best(2, 5)
    assert candidates.merge_ranked([later, best], 2, 5)[0].place.tolist() == best.place.tolist()
