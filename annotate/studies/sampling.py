"""Choosing which of a run's keys and decoys a study takes. Nothing here writes."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from annotate.runs.models import Key
from annotate.scheme import MIN_PREFIXES
from annotate.studies.models import Study
from mining.errors import UserError

DEFAULT_PER_LAYER = 10
MOST_TAKEN_WHOLE = 100
"""A run with more keys than this in a layer is sampled, unless a number is given."""


Held = dict[int, str]
"""The id of each key that a study has → its kind of decoy, or "" for a real key."""


class Draw(NamedTuple):
    """What a study is to gain. `keys` and `decoys` are ids of the run's keys."""

    held: Held
    keys: list[int]
    decoys: list[int]
    layer_of: dict[int, int]
    """For each real key, held or drawn."""
    rng: random.Random
    """The order of work goes on from where the sample left it."""

    @property
    def everything(self) -> list[int]:
        return [*self.held, *self.keys, *self.decoys]


def draw_keys(
    study: Study,
    held: Held,
    per_layer: int | None,
    layers: Collection[int] | None,
    names: Collection[tuple[int, int]],
) -> Draw:
    """The keys that `names` gives by layer and index, or else a sample, with their decoys."""
    rng = _generator(study, held)
    if names:
        if not (keys := _named_keys(study, held, names)):
            raise UserError(
                "The study already has those keys. Name others, or ask for more a layer."
            )
    elif not (keys := sample_keys(study, held, per_layer, layers, rng)):
        raise UserError(
            f"The run has no keys left to add{' in those layers' if layers else ''}. Dead "
            f"keys, and keys with fewer than {MIN_PREFIXES} triggers, are not sampled."
        )
    return _with_decoys(study, held, keys, rng)


def draw_decoys(study: Study, held: Held) -> Draw:
    return _with_decoys(study, held, [], _generator(study, held))


def _generator(study: Study, held: Held) -> random.Random:
    return random.Random(f"{study.seed}:{sum(not decoy for decoy in held.values())}")


def _with_decoys(study: Study, held: Held, keys: list[int], rng: random.Random) -> Draw:
    in_run = dict(Key.objects.filter(run=study.run_id, decoy="").values_list("id", "layer"))
    layer_of = {key: in_run[key] for key in (*held, *keys) if key in in_run}
    return Draw(held, keys, _sample_decoys(study, held, [*layer_of.values()], rng), layer_of, rng)


def sample_keys(
    study: Study,
    held: Held,
    per_layer: int | None,
    layers: Collection[int] | None,
    rng: random.Random,
) -> list[int]:
    """Ids of keys that the study lacks. Dead keys, and those too small for a pattern, stay out."""
    by_layer = defaultdict(list)
    for pk, layer, flags in _unused(study, held, ""):
        if "dead" not in flags and (not layers or layer in layers):
            by_layer[layer].append(pk)
    if per_layer is None:
        most = max(map(len, by_layer.values()), default=0)
        per_layer = most if most <= MOST_TAKEN_WHOLE else DEFAULT_PER_LAYER
    exact = Key.objects.filter(run=study.run_id, scored_in="float32").values_list("id", flat=True)
    first = set(exact) if study.run.dtype != "float32" else set()
    return [pk for ids in by_layer.values() for pk in _draw(ids, per_layer, first, rng)]


def _draw(ids: list[int], size: int, first: set[int], rng: random.Random) -> list[int]:
    """A large run rescores a random sample of its keys, so taking those first adds no bias."""
    drawn: list[int] = []
    for pool in [pk for pk in ids if pk in first], [pk for pk in ids if pk not in first]:
        drawn += rng.sample(pool, min(size - len(drawn), len(pool)))
    return drawn


def _named_keys(study: Study, held: Held, names: Iterable[tuple[int, int]]) -> list[int]:
    """Ids of the keys named by layer and index, less those that the study already has."""
    ids = []
    for layer, index in dict.fromkeys(names):
        key = Key.objects.filter(run=study.run_id, layer=layer, index=index).first()
        if key is None:
            raise UserError(
                f"The run did not mine key {layer}:{index}. Choose one of its keys, or mine a run "
                "of all keys."
            )
        if key.size < MIN_PREFIXES:
            raise UserError(
                f"Key {layer}:{index} has fewer than {MIN_PREFIXES} triggers, "
                "too few for any pattern."
            )
        if key.pk not in held:
            ids.append(key.pk)
    return ids


def _sample_decoys(
    study: Study, held: Held, layers: Sequence[int], rng: random.Random
) -> list[int]:
    """Ids of the decoys that bring a study up to its share. `layers` has each of its keys' layer.

    Kinds take turns, and each gives its decoys from those layers first.
    """
    wanted = round(len(layers) * study.decoy_share / (1 - study.decoy_share))
    kinds = {
        Key.Decoy.RANDOM_PREFIXES: study.prefix_decoys,
        Key.Decoy.RANDOM_DIRECTION: study.direction_decoys,
    }
    has = Counter(decoy for decoy in held.values() if decoy)
    studied, pools = set(layers), []
    for kind in sorted(filter(kinds.get, kinds), key=has.__getitem__):
        found = _unused(study, held, kind)
        # Random prefixes that copy a dead key's lengths and heat would be like no key in a sample.
        copies = kind == Key.Decoy.RANDOM_PREFIXES
        pool = [(pk, layer) for pk, layer, flags in found if not (copies and "dead" in flags)]
        rng.shuffle(pool)
        pools.append([pk for pk, _ in sorted(pool, key=lambda one: one[1] not in studied)])
    in_turn = [pk for pk in chain.from_iterable(zip_longest(*pools)) if pk is not None]
    return in_turn[: max(0, wanted - has.total())]


def _unused(study: Study, held: Held, decoy: str) -> list[tuple[int, int, Any]]:
    """The id, layer and flags of each key of that kind that the study could take."""
    usable = Key.objects.filter(run=study.run_id, size__gte=MIN_PREFIXES, decoy=decoy)
    return [row for row in usable.values_list("id", "layer", "flags") if row[0] not in held]
