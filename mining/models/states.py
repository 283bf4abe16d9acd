"""What the feed-forward blocks hold while a model reads prefixes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from mining.errors import UserError
from mining.models.hooks import hidden_states, hooked, on_input, on_output
from mining.models.loading import LoadedModel

# Batches of about this many tokens stay in a CPU's cache. A GPU wants more.
_BATCH_TOKENS = {"cpu": 768}
_GPU_BATCH_TOKENS = 8192


@dataclass(frozen=True)
class Batch:
    """Prefixes after the start token, padded on the right, where a causal model never looks."""

    places: list[int]
    """Each row's place in the list that was batched."""
    ids: Tensor
    """[rows, positions]"""
    last: Tensor
    """[rows]: the position of each prefix's last token."""

    def unflatten(self, states: Tensor) -> Tensor:
        """→ [rows, positions, width], also where the block has flattened the first two."""
        return states.reshape(*self.ids.shape, -1)

    def at_last(self, states: Tensor) -> Tensor:
        """A float32 copy of the states at each prefix's last token. → [rows, width]"""
        return self.unflatten(states)[list(range(len(self.places))), self.last.cpu()].float()


@dataclass(frozen=True)
class LayerState:
    """One layer at each prefix's last token."""

    coefficients: Tensor
    """m: [rows, keys]"""
    active: Tensor
    """[rows, keys]: the activation is above 0; in a gated block, the gate's."""
    unnormed: Tensor
    """Σ mᵢ·vᵢ + b, before any norm after the block: [rows, d]"""
    write: Tensor
    """y, what reaches the residual: [rows, d]"""
    output: Tensor
    """o, the layer's output: [rows, d]"""

    @property
    def residual(self) -> Tensor:
        """r = o − y"""
        return self.output - self.write


def batch_of(model: LoadedModel, prefixes: Sequence[list[int]], places: Sequence[int]) -> Batch:
    rows = [model.start + prefixes[place] for place in places]
    width = max(map(len, rows))
    ids = torch.tensor([row + row[-1:] * (width - len(row)) for row in rows], device=model.device)
    return Batch(list(places), ids, torch.tensor([len(row) - 1 for row in rows]))


def batches(model: LoadedModel, prefixes: Sequence[list[int]]) -> Iterator[Batch]:
    """Prefixes of like length together, so that little is padding."""
    budget = _BATCH_TOKENS.get(model.device.type, _GPU_BATCH_TOKENS)
    places: list[int] = []
    for place in sorted(range(len(prefixes)), key=lambda place: len(prefixes[place])):
        if places and (len(places) + 1) * (len(prefixes[place]) + 1) > budget:
            yield batch_of(model, prefixes, places)
            places = []
        places.append(place)
    if places:
        yield batch_of(model, prefixes, places)


class _FarEnough(Exception):
    """Ends a forward pass early."""


@torch.no_grad()
def coefficients(model: LoadedModel, batch: Batch, layer: int) -> Tensor:
    """One layer's coefficients, with no later layer run. → [rows, positions, keys]"""
    found: list[Tensor] = []

    def take(m: Tensor) -> None:
        found.append(batch.unflatten(m))
        raise _FarEnough

    with hooked([on_input(model.blocks[layer].down, take)]), suppress(_FarEnough):
        model.base(input_ids=batch.ids, use_cache=False)
    return finite(model, found[0])


@torch.no_grad()
def layer_states(model: LoadedModel, batch: Batch) -> list[LayerState]:
    seen: dict[tuple[str, int], Tensor] = {}

    def keep(name: str, layer: int, states: Tensor) -> None:
        seen[name, layer] = batch.at_last(hidden_states(states))

    handles = []
    for layer, block in enumerate(model.blocks):
        handles += [
            on_input(block.down, partial(keep, "m", layer)),
            on_output(block.down, partial(keep, "unnormed", layer)),
            on_output(block.norm_after or block.down, partial(keep, "y", layer)),
            on_output(block.layer, partial(keep, "o", layer)),
        ]
        if block.gate is not None:
            handles.append(on_output(block.gate, partial(keep, "gate", layer)))
    with hooked(handles):
        model.base(input_ids=batch.ids, use_cache=False)
    return [
        LayerState(
            coefficients=seen["m", layer],
            active=seen["m" if block.gate is None else "gate", layer] > 0,
            unnormed=seen["unnormed", layer],
            write=seen["y", layer] * block.scale,
            output=finite(model, seen["o", layer]),
        )
        for layer, block in enumerate(model.blocks)
    ]


def finite(model: LoadedModel, numbers: Tensor) -> Tensor:
    """The numbers, unless one is NaN or infinite: such a number would silently win every `max`."""
    if not numbers.sum(dtype=torch.float32).isfinite():
        raise UserError(
            f"“{model.spec.name}” gave numbers that are not finite in {model.spec.dtype}. "
            "If that is float16, try bfloat16 or float32."
        )
    return numbers
