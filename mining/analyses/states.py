"""What the feed-forward blocks hold at the end of a prefix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from mining.errors import UserError
from mining.forward.batches import Batch
from mining.forward.passes import forward_passes
from mining.models.discovery import not_finite
from mining.models.hooks import hidden_states, hooked, on_output
from mining.models.loading import LoadedModel


@dataclass(frozen=True)
class LayerState:
    """One layer at each prefix's last token. All layers are on one device, the model's first."""

    coefficients: Tensor
    """m: [rows, keys]"""
    active: Tensor
    """[rows, keys]: the activation is above 0; in a gated block, the gate's. An expert's keys
    are active only where the token is routed to it."""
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


def layer_states(
    model: LoadedModel, prefixes: Sequence[list[int]]
) -> Iterator[tuple[list[int], list[LayerState]]]:
    """Batch by batch: each row's place among `prefixes`, and every layer's state in float32."""
    check_layers_end_on_blocks(model)
    watch = _Watch(model)
    passes = forward_passes(model, prefixes, before=watch.begin)
    while True:
        # Hooks never outlive a pass: a caller that is cancelled leaves this generator suspended.
        with hooked(watch.hooks()):
            batch = next(passes, None)
        if batch is None:
            return
        yield batch.sequences.tolist(), watch.states()


def check_layers_end_on_blocks(model: LoadedModel) -> None:
    """Otherwise a layer's output is not `r + y`."""
    for layer, block in enumerate(model.blocks):
        if not block.keys or block.residual_reader is not None:
            fault = "goes on after its" if block.keys else "has no"
            raise UserError(
                f"Layer {layer} of “{model.spec.name}” {fault} feed-forward block, so blocks "
                "cannot be followed from layer to layer. Mining, ablation and values still work."
            )


class _Watch:
    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.seen: dict[tuple[str, int], Tensor] = {}

    def begin(self, batch: Batch) -> None:
        self.last = torch.from_numpy(batch.last).to(self.model.device, non_blocking=True)

    def keep(self, name: str, layer: int, states: Tensor) -> None:
        rows = hidden_states(states).flatten(0, -2)
        last = rows[self.last.to(rows.device)]
        self.seen[name, layer] = last.to(self.model.device, torch.float32)

    def hooks(self) -> Iterator[RemovableHandle]:
        for layer, block in enumerate(self.model.blocks):
            yield from block.watch(partial(self.keep, "m", layer))
            yield from block.watch_activations(partial(self.keep, "activation", layer))
            yield from block.watch_output(partial(self.keep, "unnormed", layer))
            if block.norm_after is not None:
                yield on_output(block.norm_after, partial(self.keep, "normed", layer))
            yield on_output(block.layer, partial(self.keep, "o", layer))

    def states(self) -> list[LayerState]:
        return [
            LayerState(
                coefficients=self.seen["m", layer],
                active=self.seen["activation", layer] > 0,
                unnormed=self.seen["unnormed", layer],
                write=self.seen["normed" if block.norm_after else "unnormed", layer] * block.scale,
                output=finite(self.model, self.seen["o", layer]),
            )
            for layer, block in enumerate(self.model.blocks)
        ]


def finite(model: LoadedModel, numbers: Tensor) -> Tensor:
    """The numbers, unless one is NaN or infinite: such a number would silently win every `max`."""
    if not numbers.sum(dtype=torch.float32).isfinite():
        raise not_finite(model.spec.name, model.dtype)
    return numbers
