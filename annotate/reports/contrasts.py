"""How one study's shares differ from another's: key by key where both labelled a key, and
otherwise as independent samples at each relative depth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from annotate.figures import relative_depth
from annotate.reports.labels import Labels
from annotate.stats.categories import NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.differences import (
    Difference,
    mean_difference,
    paired_difference,
    share_difference,
    stratified_difference,
)
from annotate.stats.intervals import Floats
from annotate.stats.ratings import Integers

Design = Literal["paired", "independent"]
MEASURES = {
    "balance": "Semantic minus shallow",
    "shallow": "Shallow only",
    "semantic": "Semantic only",
    "coverage": "Coverage",
}


@dataclass(frozen=True)
class KeyShares:
    """A study's labelled keys of one source. Arrays are [keys]."""

    layers: int
    layer: Integers
    index: Integers
    size: Integers
    measures: dict[str, Floats]

    @classmethod
    def of(cls, labels: Labels) -> Self:
        data, keys = labels.data, labels.labelled
        shares = labels.shares[keys]
        measures = {
            "balance": shares[:, SEMANTIC] - shares[:, SHALLOW],
            "shallow": shares[:, SHALLOW],
            "semantic": shares[:, SEMANTIC],
            "coverage": 1 - shares[:, NOT_COVERED],
        }
        index = np.array([data.keys[key].number for key in keys], dtype=np.int64)
        return cls(data.layers, data.layer[keys], index, data.size[keys], measures)

    def take(self, keys: Integers) -> "KeyShares":
        measures = {name: values[keys] for name, values in self.measures.items()}
        return KeyShares(self.layers, self.layer[keys], self.index[keys], self.size[keys], measures)

    def without(self, keys: Integers) -> "KeyShares":
        return self.take(np.delete(np.arange(len(self.layer)), keys))


@dataclass(frozen=True)
class Gaps:
    """This study's shares minus the first study's."""

    keys: int
    first_keys: int
    """How many keys of each stand behind them."""
    balance: Difference
    """In a key's semantic-only minus shallow-only share."""
    shallow: Difference
    semantic: Difference
    coverage: Difference

    def of(self, measure: str) -> Difference:
        gap: Difference = getattr(self, measure)
        return gap


@dataclass(frozen=True)
class DepthGaps(Gaps):
    depth: float
    layers: list[int]
    first_layers: list[int]


@dataclass(frozen=True)
class Contrast:
    design: Design
    overall: Gaps
    depths: list[DepthGaps]


def contrasts(ours: KeyShares, first: KeyShares, same_space: bool) -> Iterator[Contrast]:
    """No key enters both: one that the studies share is not an independent observation."""
    if same_space:
        our_keys, their_keys = (each.layer << 32 | each.index for each in (ours, first))
        shared, here, there = np.intersect1d(our_keys, their_keys, return_indices=True)
        if len(shared):
            yield _paired(ours.take(here), first.take(there))
        ours, first = ours.without(here), first.without(there)
    if found := _independent(ours, first):
        yield found


def _paired(ours: KeyShares, first: KeyShares) -> Contrast:
    def gaps(keys: Integers) -> Gaps:
        one, other = ours.take(keys), first.take(keys)
        return _gaps(
            len(keys), len(keys), lambda m: paired_difference(one.measures[m] - other.measures[m])
        )

    depths = [
        DepthGaps(
            **vars(gaps(np.flatnonzero(ours.layer == layer))),
            depth=relative_depth(layer, ours.layers),
            layers=[layer],
            first_layers=[layer],
        )
        for layer in np.unique(ours.layer).tolist()
    ]
    return Contrast("paired", gaps(np.arange(len(ours.layer))), depths)


def _independent(ours: KeyShares, first: KeyShares) -> Contrast | None:
    """The depths are the shallower model's layers, each with the other's that lie nearest to it.

    A depth needs two keys from each study.
    """
    steps = min(ours.layers, first.layers)

    def at(side: KeyShares, step: int) -> KeyShares:
        nearest = np.rint(side.layer * (steps - 1) / max(side.layers - 1, 1))
        return side.take(np.flatnonzero(nearest == step))

    strata = {step: (at(ours, step), at(first, step)) for step in range(steps)}
    strata = {step: pair for step, pair in strata.items() if all(len(s.layer) > 1 for s in pair)}
    if not strata:
        return None
    depths = [_at_depth(relative_depth(step, steps), *pair) for step, pair in strata.items()]
    overall = _gaps(
        sum(depth.keys for depth in depths),
        sum(depth.first_keys for depth in depths),
        lambda m: stratified_difference(
            [(a.measures[m], b.measures[m]) for a, b in strata.values()]
        ),
    )
    return Contrast("independent", overall, depths)


def _at_depth(depth: float, ours: KeyShares, first: KeyShares) -> DepthGaps:
    def gap(measure: str) -> Difference:
        values = ours.measures[measure], first.measures[measure]
        if measure == "balance":
            return mean_difference(*values)
        return share_difference(*values, (int(ours.size.sum()), int(first.size.sum())))

    return DepthGaps(
        **vars(_gaps(len(ours.layer), len(first.layer), gap)),
        depth=depth,
        layers=np.unique(ours.layer).tolist(),
        first_layers=np.unique(first.layer).tolist(),
    )


def _gaps(keys: int, first_keys: int, gap: Callable[[str], Difference]) -> Gaps:
    return Gaps(keys, first_keys, **{measure: gap(measure) for measure in MEASURES})
