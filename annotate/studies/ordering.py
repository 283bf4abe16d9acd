"""The order of work. Plain data, so that its properties can be tested without a database."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping


def order_of_work(
    keys: Mapping[int, int], decoys: Iterable[int], begun: Counter[int], rng: random.Random
) -> list[int]:
    """Order `keys` (id → layer) and `decoys`, after the keys `begun` in each layer.

    Keys go in rounds of one from each layer, so a study that stops early is still balanced. Each
    round is shuffled anew and decoys fall anywhere, so a place says nothing about a task.
    """
    shuffled = sorted(keys)
    rng.shuffle(shuffled)
    seen = Counter(begun)
    place = {}
    for key in shuffled:
        place[key] = (seen[keys[key]], rng.random())
        seen[keys[key]] += 1
    order = sorted(shuffled, key=place.__getitem__)
    for decoy in sorted(decoys):
        order.insert(rng.randint(0, len(order)), decoy)
    return order
