"""Choosing which of its runs' keys a study takes. Nothing here writes."""

import random
from collections.abc import Collection, Iterable
from typing import NamedTuple

from annotate.runs.models import Run
from annotate.studies.decoy_sampling import sample_decoys
from annotate.studies.models import Study
from annotate.studies.sampling_frame import Held, fewest_sampled, fewest_triggers, frame_of
from annotate.studies.sources import of_one_model
from mining.errors import UserError

DEFAULT_PER_LAYER = 10
MOST_TAKEN_WHOLE = 100
"""A run with more keys than this in a layer is sampled, unless a number is given."""


class Draw(NamedTuple):
    """What a study is to gain. `keys` and `decoys` are ids of its runs' keys."""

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
    run: int | None = None,
) -> Draw:
    """The keys that `names` gives by layer and index, or else a sample, with their decoys.

    Given the id of a `run`, they come from that source alone.
    """
    rng = _generator(study, held)
    if names:
        if not (keys := _named_keys(study, study.run_of_key(run), held, names)):
            raise UserError(
                "The study already has those keys. Name others, or ask for more a layer."
            )
    elif not (keys := sample_keys(study, held, per_layer, layers, rng, run)):
        raise UserError(
            f"The run{'s have' if study.is_mixed and run is None else ' has'} no keys left to "
            f"add{' in those layers' if layers else ''}. Dead keys, and keys with fewer than "
            f"{fewest_sampled(study, study.run)} triggers, are not sampled."
        )
    return _with_decoys(study, held, keys, rng)


def draw_decoys(study: Study, held: Held) -> Draw:
    return _with_decoys(study, held, [], _generator(study, held))


def _generator(study: Study, held: Held) -> random.Random:
    return random.Random(f"{study.seed}:{sum(not decoy for decoy in held.values())}")


def _with_decoys(study: Study, held: Held, keys: list[int], rng: random.Random) -> Draw:
    layer_of: dict[int, int] = {}
    layers = {}
    for run in study.runs:
        in_run = dict(run.keys.filter(decoy="").order_by().values_list("id", "layer"))
        own = {key: in_run[key] for key in (*held, *keys) if key in in_run}
        layer_of |= own
        layers[run.pk] = list(own.values())
    return Draw(held, keys, sample_decoys(study, held, layers, rng), layer_of, rng)


def sample_keys(
    study: Study,
    held: Held,
    per_layer: int | None,
    layers: Collection[int] | None,
    rng: random.Random,
    only_run: int | None = None,
) -> list[int]:
    """Ids of keys that the study lacks: `per_layer` from each layer of each source.

    Dead keys, and those with too few triggers, stay out.
    """
    runs = study.runs if only_run is None else [study.source(only_run).run]
    layers = layers or _common_layers(study)
    frames = [frame_of(study, run, held, layers) for run in runs]
    if per_layer is None:
        sizes = [max(map(len, frame.values())) for frame in frames if frame]
        most = min(sizes, default=0)
        per_layer = most if most <= MOST_TAKEN_WHOLE else DEFAULT_PER_LAYER
    drawn = []
    for run, frame in zip(runs, frames, strict=True):
        exact = run.keys.filter(scored_in="float32").values_list("id", flat=True)
        first = set(exact) if run.dtype != "float32" else set()
        drawn += [pk for ids in frame.values() for pk in _draw(ids, per_layer, first, rng)]
    return drawn


def _common_layers(study: Study) -> set[int]:
    """Sources in one model are compared in the layers that all of them mined. Empty for all."""
    if not study.is_mixed or not of_one_model(study.runs):
        return set()
    mined = (run.keys.filter(decoy="").order_by().values_list("layer") for run in study.runs)
    return set.intersection(*({layer for (layer,) in rows.distinct()} for rows in mined))


def _draw(ids: list[int], size: int, first: set[int], rng: random.Random) -> list[int]:
    """A large run rescores a random sample of its keys, so taking those first adds no bias."""
    drawn: list[int] = []
    for pool in [pk for pk in ids if pk in first], [pk for pk in ids if pk not in first]:
        drawn += rng.sample(pool, min(size - len(drawn), len(pool)))
    return drawn


def _named_keys(study: Study, run: Run, held: Held, names: Iterable[tuple[int, int]]) -> list[int]:
    """Ids of the keys named by layer and index, less those that the study already has."""
    ids, unit, fewest = [], run.unit_name, fewest_triggers(study, run)
    for layer, index in dict.fromkeys(names):
        key = run.keys.filter(layer=layer, index=index).first()
        if key is None:
            raise UserError(
                f"The run did not mine {unit} {layer}:{index}. Choose one of its {unit}s, or mine "
                f"a run of all {unit}s."
            )
        if key.size < fewest:
            why = "which would give it away" if study.is_mixed else "too few for any pattern"
            raise UserError(
                f"{unit.capitalize()} {layer}:{index} has fewer than {fewest} triggers, {why}."
            )
        if key.pk not in held:
            ids.append(key.pk)
    return ids
