"""How well each dictionary reconstructs the corpus: a poor fit means the wrong model or site.

It needs every feature and the decoder, so it is measured on a sample. Each of the first 512
prefixes is in it, and the n-th after those with a chance of 512/n and a weight of n/512. That
depends on nothing but a prefix's place, so shards and parts add their sums.
"""

import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, scramble
from mining.forward.transfers import send
from mining.models.blocks import Hooks
from mining.models.dictionaries.features import Features
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel
from mining.triggers.method import POOR_FIT

Sums = dict[str, list[float]]
"""A layer → the prefixes measured, then weighted sums of: 1, active features, squared error, the
target's squared norm, and each of its entries."""

ALWAYS_MEASURED = 512
_AT_ONCE = 512


class _ThisPass(threading.local):
    slots: Tensor
    positions: Tensor


class FitMeter:
    def __init__(
        self, model: LoadedModel, layers: Iterable[int], places: Array, nominating: Array, seed: int
    ) -> None:
        """`places` and `nominating` are those of a shard's tokens. Keys have nothing to measure."""
        self.model, self.this = model, _ThisPass()
        self.features = {at: u for at in layers if isinstance(u := model.units[at], Features)}
        if not self.features:
            return
        chance = np.minimum(ALWAYS_MEASURED / (places + 1), 1)
        lots = scramble(places ^ scramble(np.array([~seed]))) & 0xFFFFFFFF
        drawn = np.flatnonzero(nominating & (lots < chance * 2**32))
        self.weights, self.slots = 1 / chance[drawn], np.full(len(places), -1)
        self.slots[drawn] = np.arange(len(drawn))
        self.seen = {
            tap: torch.empty(len(drawn), tap.width, dtype=model.dtype, device=model.device)
            for each in self.features.values()
            for tap in (each.source, each.target)
        }

    def begin(self, tokens: Array, positions: Array) -> None:
        """Told, in a pass's thread, which of the shard's tokens it holds and where."""
        if self.features:
            drawn = self.slots[tokens] >= 0
            self.this.slots = send(self.slots[tokens[drawn]], self.model.device)
            self.this.positions = send(positions[drawn], self.model.device)

    def hooks(self) -> Hooks:
        def keep(rows: Tensor, passing: Tensor) -> None:
            rows[self.this.slots] = passing.to(rows.device)[self.this.positions].to(rows.dtype)

        for tap, rows in self.seen.items() if self.features else ():
            yield tap.site.hook(partial(keep, rows))

    def sums(self) -> Sums:
        return {str(layer): self._sums(each) for layer, each in self.features.items()}

    def _sums(self, features: Features) -> list[float]:
        source, target = features.source, features.target
        totals = np.zeros(4 + target.width)
        for first in range(0, len(self.weights), _AT_ONCE):
            some = slice(first, first + _AT_ONCE)
            x, y = (tap.read(self.seen[tap][some].to(features.device)) for tap in (source, target))
            (decoded, active), y = features.encoder.reconstruct(x), y.cpu().double()
            error, size = (y - decoded).square().sum(1), y.square().sum(1)
            columns = np.column_stack([np.ones(len(y)), active, error, size, y])
            totals += self.weights[some] @ columns
        if not np.isfinite(totals).all():
            raise not_finite(features.spec.name, self.model.dtype)
        return [len(self.weights), *totals.tolist()]


def added(parts: Sequence[Sums]) -> Sums:
    return {layer: np.sum([part[layer] for part in parts], axis=0).tolist() for layer in parts[0]}


def with_fit(header: Mapping[str, Any], sums: Sums) -> dict[str, Any]:
    """The header with each dictionary's figures, and a warning of each that fits poorly."""
    if "dictionaries" not in header:
        return dict(header)
    used = [one | _figures(sums.get(str(one["layer"]), [0])) for one in header["dictionaries"]]
    notes = [
        f"The dictionary of layer {one['layer']} {note}."
        for one in used
        for note in one.pop("notes", ())
    ]
    warnings = [
        f"Warning: the dictionary of layer {one['layer']} has an explained variance of only "
        f"{one['explained_variance']:.2f} on this corpus. It was probably made for another model "
        "or site, and then its features mean nothing here."
        for one in used
        if one.get("explained_variance", 1) < POOR_FIT
    ]
    return {**header, "dictionaries": used, "notes": [*warnings, *notes, *header["notes"]]}


def _figures(sums: list[float]) -> dict[str, float]:
    if not sums[0]:
        return {}
    prefixes, weight, active, error, size, *entries = sums
    figures = {"measured_on": int(prefixes), "mean_active": active / weight}
    variance = size - float(np.square(entries).sum()) / weight
    # One prefix, or many of the same, has no variance to explain.
    return figures | (
        {"explained_variance": 1 - error / variance} if variance > 1e-9 * size else {}
    )
