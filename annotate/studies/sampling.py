"""Choosing which of a run's keys and decoys a study takes."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain, zip_longest

from django.db.models import QuerySet

from annotate.runs.models import Key
from annotate.studies.kinds import MIN_PREFIXES
from annotate.studies.models import Study
from mining.errors import UserError

DEFAULT_PER_LAYER = 10
MOST_TAKEN_WHOLE = 100
"""A run with more keys than this in a layer is sampled, unless a number is given."""


def sample_keys(
    study: Study, per_layer: int | None, layers: Collection[int] | None, rng: random.Random
) -> list[int]:
    """Ids of keys that the study lacks. Dead keys, and those too small for a pattern, stay out."""
    unused = _unused(study).filter(decoy="")
    if layers:
        unused = unused.filter(layer__in=layers)
    by_layer = defaultdict(list)
    for pk, layer, flags in unused.values_list("id", "layer", "flags"):
        if "dead" not in flags:
            by_layer[layer].append(pk)
    if per_layer is None:
        most = max(map(len, by_layer.values()), default=0)
        per_layer = most if most <= MOST_TAKEN_WHOLE else DEFAULT_PER_LAYER
    return [pk for ids in by_layer.values() for pk in rng.sample(ids, min(per_layer, len(ids)))]


def named_keys(study: Study, names: Iterable[tuple[int, int]]) -> list[int]:
    """Ids of the keys named by layer and index, less those that the study already has."""
    taken = set(study.tasks.values_list("key_id", flat=True))
    ids = []
    for layer, index in dict.fromkeys(names):
        key = Key.objects.filter(run=study.run_id, layer=layer, index=index).first()
        if key is None:
            raise UserError(f"The run did not mine key {layer}:{index}.")
        if key.size < MIN_PREFIXES:
            raise UserError(
                f"Key {layer}:{index} has fewer than {MIN_PREFIXES} triggers, "
                "too few for any pattern."
            )
        if key.pk not in taken:
            ids.append(key.pk)
    return ids


def sample_decoys(study: Study, keys: int, rng: random.Random) -> list[int]:
    """Ids of the decoys that bring a study of `keys` keys up to its share, kinds taking turns."""
    wanted = round(keys * study.decoy_share / (1 - study.decoy_share))
    kinds = {
        Key.Decoy.RANDOM_PREFIXES: study.prefix_decoys,
        Key.Decoy.RANDOM_DIRECTION: study.direction_decoys,
    }
    held = {kind: study.tasks.filter(key__decoy=kind).count() for kind in kinds}
    pools = []
    for kind in sorted(filter(kinds.get, kinds), key=held.__getitem__):
        pools.append(list(_unused(study).filter(decoy=kind).values_list("id", flat=True)))
        rng.shuffle(pools[-1])
    in_turn = [pk for pk in chain.from_iterable(zip_longest(*pools)) if pk is not None]
    return in_turn[: max(0, wanted - sum(held.values()))]


def _unused(study: Study) -> QuerySet[Key]:
    usable = Key.objects.filter(run=study.run_id, size__gte=MIN_PREFIXES)
    return usable.exclude(tasks__study=study)
