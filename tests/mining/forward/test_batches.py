import random
from itertools import pairwise

import numpy as np
import pytest

from mining.arrays import Ragged
from mining.forward.batches import Packer


@pytest.mark.parametrize("seed", range(40))
def test_a_pack_holds_each_prefix_once_and_it_attends_to_its_own_tokens(seed):
    rng, start = random.Random(seed), [9] * (seed % 2)
    sequences = [rng.choices(range(2 + seed % 3), k=rng.randint(0, 12)) for _ in range(90)]
    packer = Packer(Ragged.of(sequences, np.int32), start, 20, 16)
    cuts = packer.even_cuts(rng.choice([5, 100, 1000]), 2)
    packs = [packer.batch(*bounds) for bounds in pairwise(cuts)]

    held = sorted(number for pack in packs for number in pack.sequences)
    assert held == [number for number, ids in enumerate(sequences) if ids]
    for pack in packs:
        ids, tree, prefixes = pack.ids[0], pack.tree, {tuple(start)} - {()}
        for row, number in enumerate(pack.sequences):
            for depth, position in enumerate(pack.positions[row]):
                keys, reach = tree.keys[position // 16], tree.reach[position // 16]
                seen = keys[(keys <= position) & (position <= reach)]
                prefix = (*start, *sequences[number][: depth + 1])
                assert tuple(ids[seen]) == prefix
                assert pack.depths[0, position] == len(prefix) - 1
                prefixes.add(prefix)
        assert len(ids) == len(prefixes)
