"""Watching the scores of a run's rows go by during a forward pass."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from mining.catalog import MiningOptions
from mining.models.blocks import rows_of
from mining.models.hooks import hooked, on_input
from mining.models.loading import LoadedModel
from mining.triggers.keys import Rows, random_direction
from mining.triggers.storing import MISSING

See = Callable[[int, Tensor], None]
"""Told a first row, and the scores of the rows from there on: [positions, rows]."""

_FEW_ROWS = 4096


@contextmanager
def watching(
    model: LoadedModel, rows: Rows, options: MiningOptions, see: See
) -> Iterator[nn.Module]:
    """Show `see` every row once in each pass, in order. Yields the module to stop the pass at.

    A score is the coefficient, negated in a run on the negative end. Many rows are shown a layer
    at a time, so that no copy is made; a few are shown at once.
    """
    is_key = rows.index != MISSING
    layers = rows.layer[~is_key].tolist()
    together = len(rows) <= _FEW_ROWS
    held_keys: dict[int, Tensor] = {}
    held_directions: dict[int, Tensor] = {}

    def show(first: int, coefficients: Tensor) -> None:
        see(first, -coefficients if options.sign == "negative" else coefficients)

    def on_block(layer: int, direction: Tensor, block_input: Tensor) -> None:
        normed = model.blocks[layer].normalised(block_input.flatten(0, -2)).float()
        held_directions[layer] = (normed @ direction.to(normed.device))[:, None]

    def on_keys(layer: int, first: int, indexes: Tensor, m: Tensor) -> None:
        m = m.flatten(0, -2)
        if len(indexes) < m.shape[1]:
            m = m[:, indexes.to(m.device)]
        if together:
            held_keys[layer] = m
        else:
            show(first, m.to(model.device))
        if layer == layers[-1]:
            held = [*held_keys.values(), *held_directions.values()]
            whole = torch.cat([each.to(model.device, torch.float32) for each in held], dim=1)
            show(len(rows) - whole.shape[1], whole)

    handles = []
    for layer in layers:
        block, own = model.blocks[layer], np.flatnonzero(is_key & (rows.layer == layer))
        vector = random_direction(options.seed, layer, len(rows_of(block.up)))
        direction = torch.tensor(vector, device=model.device)
        indexes = torch.tensor(rows.index[own], dtype=torch.int64, device=model.device)
        handles += [
            on_input(block.up, partial(on_block, layer, direction)),
            on_input(block.down, partial(on_keys, layer, int(own[0]), indexes)),
        ]
    with hooked(handles):
        yield model.blocks[layers[-1]].down
