"""How far two runs of one key space give each key the same triggers. It needs no labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from django import forms

from annotate.explorer.records import explorable_run
from annotate.runs.models import Run
from annotate.runs.stores import open_store
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import SEED, Floats, ratio, share_estimate
from annotate.stats.ratings import Integers
from annotate.web.forms import option
from annotate.web.reveals import AnyRequest
from mining.arrays import prefix_hashes
from mining.errors import UserError
from mining.triggers.store import TriggerStore
from mining.triggers.storing import MISSING

_RUN = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)


@dataclass(frozen=True)
class Overlap:
    """Shares of a key's triggers that the other run has too, averaged over keys."""

    keys: int
    prefixes: Estimate
    """Token for token. Corpora with no text in common give 0."""
    last_tokens: Estimate
    """Matched one to one by their last token alone."""
    chance: Estimate
    """The same for last tokens, against another key of the layer."""


@dataclass(frozen=True)
class LayerOverlap(Overlap):
    layer: int


@dataclass(frozen=True)
class RunComparison:
    run: int
    other_run: int
    triggers: int
    """How many of each key's top ranks are compared."""
    inactive_keys: int
    """Keys of both runs that have an active trigger in neither, and are left out."""
    overall: Overlap
    layers: list[LayerOverlap]
    finding: str
    methods: str


@dataclass(frozen=True)
class KeyOverlap:
    layer: int
    index: int
    prefixes: float
    last_tokens: float


def other_run(request: AnyRequest) -> Run | None:
    pk = option(request, "with", _RUN)
    return explorable_run(pk) if pk else None


def compared_runs(request: AnyRequest, run_id: int, **_: Any) -> list[Run]:
    """What a comparison reveals: the keys of both runs."""
    return [run for run in (explorable_run(run_id), other_run(request)) if run]


class _Triggers(NamedTuple):
    """[keys, ranks] each."""

    active: Integers
    prefix: Integers
    last_token: Integers


class Overlaps:
    """Arrays are [keys], for the keys that both runs mined and either found active."""

    def __init__(self, run: Run, other: Run) -> None:
        if run.key_space != other.key_space:
            raise UserError(
                f"“{run}” and “{other}” do not have the same {run.unit_name}s. Choose two runs of "
                "the same weights, the same kind of unit and the same end."
            )
        self._runs, stores = (run, other), (open_store(run), open_store(other))
        self._top = min(int(store.header["top"]) for store in stores)
        names, *rows = _in_both(*stores)
        sign = -1 if run.sign == "negative" else 1
        sides = [_triggers(s, own, self._top, sign) for s, own in zip(stores, rows, strict=True)]
        live = np.flatnonzero(sides[0].active.any(axis=1) | sides[1].active.any(axis=1))
        if not len(live):
            raise UserError(
                f"“{run}” and “{other}” have no active {run.unit_name} in common. Mine both with "
                "the same seed, which samples the same ones."
            )
        self._inactive = len(names) - len(live)
        self.layer, self.index = np.divmod(names[live], 1 << 32)
        ours, theirs = (_Triggers(*(column[live] for column in side)) for side in sides)
        self._size = np.maximum(ours.active.sum(axis=1), theirs.active.sum(axis=1))
        self.prefixes = _shared(ours, theirs, "prefix")
        self.last_tokens = _shared(ours, theirs, "last_token")
        others = _another_of_the_layer(self.layer)
        by_chance = _shared(ours, _Triggers(*(column[others] for column in theirs)), "last_token")
        self._chance = np.where(others == np.arange(len(others)), np.nan, by_chance)

    def summary(self) -> RunComparison:
        run, other = self._runs
        overall, unit = self._among(np.arange(len(self.layer))), run.unit_name
        layers = [
            LayerOverlap(**vars(self._among(np.flatnonzero(self.layer == layer))), layer=layer)
            for layer in np.unique(self.layer).tolist()
        ]
        chance = f", against {overall.chance.text('.0%')} for another {unit} of the layer"
        finding = (
            f"Over {overall.keys:,} {unit}{'s' * (overall.keys > 1)}, "
            f"{overall.prefixes.text('.0%')} of a {unit}’s triggers are the same prefixes in both "
            f"runs, and {overall.last_tokens.text('.0%')} have a match in their last token"
            f"{'' if overall.chance.value is None else chance}."
        )
        methods = (
            f"For each {unit} in both runs we matched its top {self._top:,} triggers one to one, "
            "by their token ids and again by their last token alone, leaving out those on which it "
            "was not active. Overlap is the number of matches over the larger number of triggers, "
            f"averaged over {unit}s, with Wilson intervals at their effective sample size."
        )
        return RunComparison(
            run.pk, other.pk, self._top, self._inactive, overall, layers, finding, methods
        )

    def by_key(self) -> list[KeyOverlap]:
        """Those that changed most come first."""
        order = np.lexsort((self.prefixes, self.last_tokens))
        columns = self.layer, self.index, self.prefixes, self.last_tokens
        return [KeyOverlap(*row) for row in zip(*(c[order].tolist() for c in columns), strict=True)]

    def _among(self, keys: Integers) -> Overlap:
        def estimate(shares: Floats) -> Estimate:
            known = keys[~np.isnan(shares[keys])]
            return share_estimate(shares[known], int(self._size[known].sum()))

        return Overlap(len(keys), *map(estimate, (self.prefixes, self.last_tokens, self._chance)))


def _in_both(*stores: TriggerStore) -> tuple[Integers, Integers, Integers]:
    """The shared keys, as layer << 32 | index, and their rows in each store."""
    tables = [store.tables()[1] for store in stores]
    rows = [np.flatnonzero(table.kind == 0) for table in tables]
    ours, theirs = (
        table.layer[own].astype(np.int64) << 32 | table.index[own]
        for table, own in zip(tables, rows, strict=True)
    )
    names, here, there = np.intersect1d(ours, theirs, return_indices=True)
    return names, rows[0][here], rows[1][there]


def _triggers(store: TriggerStore, rows: Integers, top: int, sign: int) -> _Triggers:
    sentences, keys, _ = store.tables()
    at = keys.at[rows, :top]
    active = (at != MISSING) & (sign * keys.coefficient[rows, :top] > 0)
    return _Triggers(active, prefix_hashes(sentences.tokens)[at], sentences.tokens.values[at])


def _shared(ours: _Triggers, theirs: _Triggers, column: str) -> Floats:
    """[keys]: matches, one to one, over the larger number of active triggers. NaN with none."""
    values = [getattr(side, column)[side.active] for side in (ours, theirs)]
    distinct, places = np.unique(np.concatenate(values), return_inverse=True)
    (first, first_counts), (second, second_counts) = (
        np.unique(np.nonzero(side.active)[0] * len(distinct) + own, return_counts=True)
        for side, own in zip((ours, theirs), np.split(places, [len(values[0])]), strict=True)
    )
    both, here, there = np.intersect1d(first, second, assume_unique=True, return_indices=True)
    times = np.minimum(first_counts[here], second_counts[there])
    matches = np.bincount(both // len(distinct), times, len(ours.active)).astype(np.float64)
    return ratio(matches, np.maximum(ours.active.sum(axis=1), theirs.active.sum(axis=1)))


def _another_of_the_layer(layer: Integers) -> Integers:
    """A seeded partner for each key. One that is alone in its layer gets itself."""
    generator, others = np.random.default_rng(SEED), np.arange(len(layer))
    for each in np.unique(layer):
        ring = generator.permutation(np.flatnonzero(layer == each))
        others[ring] = np.roll(ring, 1)
    return others
