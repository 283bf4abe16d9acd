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
from mining.models.blocks import rows_of
from mining.models.hooks import hooked, on_input
from mining.models.loading import LoadedModel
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
    together = len(rows) <= _FEW_ROWS
    this = _ThisPass()

    def start(batch: Batch) -> R:
        reader = begin(batch)
        this.reader, this.keys, this.directions = reader, [], []
        return reader

    def show(first: int, coefficients: Tensor) -> None:
        this.reader.see(first, -coefficients if options.sign == "negative" else coefficients)

    def on_block(layer: int, directions: Tensor, block_input: Tensor) -> None:
        normed = model.blocks[layer].normalised(block_input.flatten(0, -2))
        this.directions.append(normed @ directions)

    def on_keys(layer: int, first: int, indexes: Tensor, m: Tensor) -> None:
        m = m.flatten(0, -2)
        if len(indexes) < m.shape[1]:
            m = m[:, indexes]
        if together:
            this.keys.append(m)
        else:
            show(first, m.to(model.device))
        if layer == layers[-1]:
            held = [each.to(model.device) for each in this.keys + this.directions]
            whole = torch.cat(held, dim=1)
            show(len(rows) - whole.shape[1], whole)

    handles = []
    for layer, count in zip(layers, counts, strict=True):
        block, own = model.blocks[layer], np.flatnonzero(is_key & (rows.layer == layer))
        weight = rows_of(block.up)
        vectors = random_directions(options.seed, layer, count, len(weight))
        directions = send(vectors, weight.device).to(weight.dtype).T  # [hidden, count]
        indexes = send(rows.index[own].astype(np.int64), block.values().device)
        handles += [
            on_input(block.up, partial(on_block, layer, directions)),
            on_input(block.down, partial(on_keys, layer, int(own[0]), indexes)),
        ]
    with hooked(handles), fast_kernels(model):
        run_passes(model, sequences, model.blocks[layers[-1]].down, start, end, batch_tokens)
