"""Choosing which of a run's keys and decoys a study takes."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, zip_longest

from django.db.models import QuerySet

from annotate.runs.models import Key
from annotate.scheme import MIN_PREFIXES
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


def sample_decoys(study: Study, layers: Sequence[int], rng: random.Random) -> list[int]:
    """Ids of the decoys that bring a study up to its share. `layers` has each of its keys' layer.

    Kinds take turns, and each gives its decoys from those layers first.
    """
    wanted = round(len(layers) * study.decoy_share / (1 - study.decoy_share))
    kinds = {
        Key.Decoy.RANDOM_PREFIXES: study.prefix_decoys,
        Key.Decoy.RANDOM_DIRECTION: study.direction_decoys,
    }
    held = {kind: study.tasks.filter(key__decoy=kind).count() for kind in kinds}
    studied, pools = set(layers), []
    for kind in sorted(filter(kinds.get, kinds), key=held.__getitem__):
        found = _unused(study).filter(decoy=kind).values_list("id", "layer", "flags")
        # Random prefixes that copy a dead key's lengths and heat would be like no key in a sample.
        copies = kind == Key.Decoy.RANDOM_PREFIXES
        pool = [(pk, layer) for pk, layer, flags in found if not (copies and "dead" in flags)]
        rng.shuffle(pool)
        pools.append([pk for pk, _ in sorted(pool, key=lambda one: one[1] not in studied)])
    in_turn = [pk for pk in chain.from_iterable(zip_longest(*pools)) if pk is not None]
    return in_turn[: max(0, wanted - sum(held.values()))]


def _unused(study: Study) -> QuerySet[Key]:
    usable = Key.objects.filter(run=study.run_id, size__gte=MIN_PREFIXES)
    return usable.exclude(tasks__study=study)
