"""Which keys a run mines. Free of torch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mining.arrays import Array, scramble
from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.triggers.storing import MISSING

_MOST_TRACED = 4096
_KEYS_PER_DECOY = 8
_MOST_DECOYS_A_LAYER = 16
STUDIED_A_LAYER = 100


@dataclass(frozen=True)
class Rows:
    """What is ranked: keys by layer and index, then a random direction for each matched key."""

    layer: Array
    index: Array
    """MISSING for a direction."""
    traced: Array
    """Whether its triggers keep their per-token coefficients."""
    matched: Array
    """Whether a decoy of random prefixes copies its triggers' lengths."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(*(arrays[item.name] for item in fields(cls)))

    def __len__(self) -> int:
        return len(self.layer)

    def take(self, chosen: Array) -> "Rows":
        return Rows(*(column[chosen] for column in vars(self).values()))


def check_keys(
    options: MiningOptions, layers: int = 0, with_dictionary: Sequence[int] = ()
) -> None:
    """Refuse what can be refused without the weights. `layers` is 0 where it is not known."""
    _per_layer(options)
    for layer, index in _named(options):
        if with_dictionary and layer not in with_dictionary:
            raise UserError(
                f"There is no feature {layer}:{index}: the layers with a dictionary are "
                f"{', '.join(map(str, with_dictionary))}."
            )
        if layer >= layers > 0:
            raise UserError(
                f"There is no key {layer}:{index}: the model's layers are 0 to {layers - 1}."
            )


def choose_rows(options: MiningOptions, widths: Sequence[int]) -> Rows:
    """`widths` are the layers' numbers of units, or 0. A larger sample holds every smaller one."""
    check_keys(options, len(widths))
    named, wanted = _named(options), _per_layer(options)
    layers, indexes, matched = [], [], []
    for layer, width in enumerate(widths):
        if named:
            chosen = np.array([index for at, index in named if at == layer], np.int64)
            if len(chosen) and chosen[-1] >= width:
                held = f"that layer's keys are 0 to {width - 1}" if width else _mined(widths)
                raise UserError(f"There is no key {layer}:{chosen[-1]}: {held}.")
        else:
            chosen = np.sort(_shuffled(np.arange(width), options.seed, layer)[:wanted])
        decoys = min(-(-len(chosen) // _KEYS_PER_DECOY), _MOST_DECOYS_A_LAYER)
        layers.append(np.full(len(chosen), layer))
        indexes.append(chosen)
        matched.append(np.isin(chosen, _shuffled(chosen, options.seed, layer)[:decoys]))

    key_layers = np.concatenate(layers)
    used = key_layers[np.concatenate(matched)]
    index = np.concatenate([*indexes, np.full(len(used), MISSING)]).astype(np.int32)
    is_matched = np.concatenate([*matched, np.zeros(len(used), bool)])
    few = bool(named or wanted) and len(key_layers) <= _MOST_TRACED
    traced = is_matched | (index == MISSING) | few
    return Rows(np.concatenate([key_layers, used]).astype(np.int32), index, traced, is_matched)


def _mined(widths: Sequence[int]) -> str:
    layers = ", ".join(str(layer) for layer, width in enumerate(widths) if width)
    return f"the layers that can be mined are {layers}"


def matched_rows(rows: Rows, is_full: Array, seed: int) -> Array:
    """The keys that decoys copy. No study takes a copy of one that lacks some of its triggers, so
    other traced keys of its layer stand in for those, while they last."""
    matched = np.flatnonzero(rows.matched)
    spare = np.flatnonzero(rows.traced & is_full & ~rows.matched & (rows.index != MISSING))
    for layer in np.unique(rows.layer[matched]).tolist():
        short = np.flatnonzero((rows.layer[matched] == layer) & ~is_full[matched])
        others = _shuffled(spare[rows.layer[spare] == layer], seed, layer)[: len(short)]
        matched[short[: len(others)]] = others
    return matched


def study_sample(rows: Rows, seed: int) -> Array:
    """[rows]: all rows of a small run. Of a large one, a seeded sample and the decoys' rows."""
    chosen = rows.traced.copy()
    for layer in np.unique(rows.layer).tolist():
        own = np.flatnonzero((rows.layer == layer) & (rows.index != MISSING))
        sample = _shuffled(rows.index[own].astype(np.int64), seed, layer)[:STUDIED_A_LAYER]
        chosen[own] |= np.isin(rows.index[own], sample)
    return chosen


def mines_all(options: MiningOptions) -> bool:
    return not _named(options) and _per_layer(options) is None


def most_traced(options: MiningOptions, layers: int) -> int:
    """A bound on the traced rows that needs no weights."""
    keys = len(_named(options)) or (_per_layer(options) or 0) * layers
    return min(keys, _MOST_TRACED) + layers * 2 * _MOST_DECOYS_A_LAYER


def random_directions(seed: int, layer: int, count: int, width: int) -> Array:
    """[count, width]: unit vectors. A larger count holds every smaller one's."""
    # The legacy generator is the one whose numbers NumPy promises to keep.
    vectors = np.random.RandomState([seed, layer]).standard_normal((count, width))
    units: Array = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    return units


def _shuffled(indexes: Array, seed: int, layer: int) -> Array:
    salt = scramble(np.array([seed << 16 | layer]))
    return indexes[np.argsort(scramble(indexes ^ salt))]


def _per_layer(options: MiningOptions) -> int | None:
    """None for all."""
    text = options.keys_per_layer.strip().lower()
    if text == "all":
        return None
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise UserError(f"Keys per layer must be a whole number from 1, or “all”, not “{text}”.")
    return int(text)


def _named(options: MiningOptions) -> list[tuple[int, int]]:
    keys = set()
    for item in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*:\s*", ":", options.keys))):
        if not (match := re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", item)):
            raise UserError(f"“{item}” is not a key. Write layer:index pairs, as in 0:12,9:652.")
        keys.add((int(match[1]), int(match[2])))
    return sorted(keys)
