"""Choosing the decoys that stand beside a study's keys. Each source gives its own."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from django.db.models import F

from annotate.runs.models import Key, Run, Trigger
from annotate.studies.models import Study
from annotate.studies.sampling_frame import Held, unused_keys


def sample_decoys(
    study: Study, held: Held, layers: Mapping[int, Sequence[int]], rng: random.Random
) -> list[int]:
    """Ids of the decoys that bring each source up to the study's share.

    `layers` has, for each run's id, the layer of each of the study's keys from it.
    """
    copies = _Copies(study, held)
    queues = []
    for run in study.runs:
        own = layers[run.pk]
        decoys = run.keys.exclude(decoy="").values_list("id", "decoy")
        has = Counter(kind for pk, kind in decoys if pk in held)
        wanted = round(len(own) * study.decoy_share / (1 - study.decoy_share)) - has.total()
        pools = [copies.unlike(pool) for pool in _pools(study, run, held, has, set(own), rng)]
        queues.append(islice(_in_turn(pools), max(0, wanted)))
    # Sources take turns, so that none uses up the decoys that they have in common.
    return list(_in_turn(queues))


def _pools(
    study: Study, run: Run, held: Held, has: Counter[str], studied: set[int], rng: random.Random
) -> Iterator[list[int]]:
    """For each kind, the scarcer first: its decoys, those from the `studied` layers first."""
    kinds = {
        Key.Decoy.RANDOM_PREFIXES: study.prefix_decoys,
        Key.Decoy.RANDOM_DIRECTION: study.direction_decoys,
    }
    for kind in sorted(filter(kinds.get, kinds), key=has.__getitem__):
        found = unused_keys(study, run, held, kind)
        # Random prefixes that copy a dead key's lengths and heat would be like no key in a sample.
        copies = kind == Key.Decoy.RANDOM_PREFIXES
        pool = [(pk, layer) for pk, layer, flags in found if not (copies and "dead" in flags)]
        rng.shuffle(pool)
        yield [pk for pk, _ in sorted(pool, key=lambda one: one[1] not in studied)]


def _in_turn(queues: Sequence[Iterator[int]]) -> Iterator[int]:
    """Lazily, since taking one can rule out another."""
    waiting = deque(queues)
    while waiting:
        queue = waiting.popleft()
        if (pk := next(queue, None)) is not None:
            waiting.append(queue)
            yield pk


class _Copies:
    """Runs of one seed mine much the same decoys, and a rater would know a repeat for a decoy."""

    def __init__(self, study: Study, held: Held) -> None:
        self._run: dict[int, int] = {}
        self._prefixes: dict[int, set[str]] = defaultdict(set)
        if study.is_mixed:
            decoys = Key.objects.filter(run__in=study.runs).exclude(decoy="")
            shown = Trigger.objects.filter(key__in=decoys, rank__lt=F("key__size")).order_by()
            for key, run, prefix in shown.values_list("key", "key__run", "prefix"):
                self._run[key] = run
                self._prefixes[key].add(prefix)
        self._taken = [pk for pk in held if pk in self._run]

    def unlike(self, pool: list[int]) -> Iterator[int]:
        """Passes over any that shares over a third of its rows with another source's decoy."""
        for pk in pool:
            if own := self._prefixes.get(pk):
                others = (self._prefixes[o] for o in self._taken if self._run[o] != self._run[pk])
                if any(3 * len(own & other) > len(own) for other in others):
                    continue
                self._taken.append(pk)
            yield pk
