"""Watching the scores of a run's rows go by during forward passes."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Ragged
from mining.catalog import MiningOptions
from mining.forward.batches import Batch
from mining.forward.kernels import fast_kernels
from mining.forward.passes import run_passes
from mining.forward.transfers import send
from mining.models.hooks import hooked
from mining.models.loading import LoadedModel
from mining.models.units import Hooks
from mining.triggers.keys import Rows, random_directions
from mining.triggers.storing import MISSING

_FEW_ROWS = 4096


class Reader(Protocol):
    """Reads one batch. It is shown every row once, in order."""

    def see(self, first: int, scores: Tensor) -> None:
        """`scores` [positions, rows] are those of the rows from `first` on."""


R = TypeVar("R", bound=Reader)


class _ThisPass(threading.local):
    reader: Reader
    keys: list[Tensor]
    keys_seen: int
    directions: list[Tensor]


def score_batches(
    model: LoadedModel,
    rows: Rows,
    options: MiningOptions,
    sequences: Ragged,
    begin: Callable[[Batch], R],
    end: Callable[[R], None],
    batch_tokens: int = 0,
) -> None:
    """Show each batch's scores to the reader that `begin` makes, and then hand it to `end`.

    A score is the coefficient, negated in a run on the negative end. Many rows are shown a layer
    at a time, so that no copy is made; a few are shown at once. Readers may run side by side.
    """
    is_key = rows.index != MISSING
    layers, counts = (each.tolist() for each in np.unique(rows.layer[~is_key], return_counts=True))
    together, key_count = len(rows) <= _FEW_ROWS, np.count_nonzero(is_key)
    this = _ThisPass()

    def start(batch: Batch) -> R:
        reader = begin(batch)
        this.reader, this.keys, this.directions, this.keys_seen = reader, [], [], 0
        return reader

    def show(first: int, coefficients: Tensor) -> None:
        this.reader.see(first, -coefficients if options.sign == "negative" else coefficients)

    def on_input(directions: Tensor, normed: Tensor) -> None:
        this.directions.append(normed.to(directions.dtype) @ directions)

    def on_keys(m: Tensor) -> None:
        if together:
            this.keys.append(m)
        else:
            show(this.keys_seen, m.to(model.device))
        this.keys_seen += m.shape[1]
        if this.keys_seen == key_count:
            held = [each.to(model.device) for each in this.keys + this.directions]
            whole = torch.cat(held, dim=1)
            show(len(rows) - whole.shape[1], whole)

    def hooks() -> Hooks:
        for layer, count in zip(layers, counts, strict=True):
            units, indexes = model.units[layer], rows.index[is_key & (rows.layer == layer)]
            vectors = random_directions(options.seed, layer, count, units.input_width)
            directions = send(vectors, units.device).to(model.dtype).T  # [input_width, count]
            yield from units.watch_input(partial(on_input, directions))
            yield from units.watch(send(indexes.astype(np.int64), units.device), on_keys)

    with hooked(hooks()), fast_kernels(model):
        run_passes(model, sequences, model.units[layers[-1]].end, start, end, batch_tokens)
