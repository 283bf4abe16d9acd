"""A feed-forward block, read as a key-value memory: y = Σ mᵢ·vᵢ + b."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from transformers.pytorch_utils import Conv1D

from mining.models.hooks import Site

Hooks = Iterator[RemovableHandle]
See = Callable[[Tensor], None]


def is_projection(module: nn.Module) -> bool:
    return isinstance(module, nn.Linear | Conv1D)


def rows_of(projection: nn.Module) -> Tensor:
    """A projection's weight as [inputs, outputs], whichever way the module keeps it."""
    weight: Tensor = projection.get_parameter("weight").detach()
    return weight if isinstance(projection, Conv1D) else weight.T


@dataclass(frozen=True)
class Block:
    """A dense block. Watch it through its methods, which a mixture of experts has too."""

    layer: nn.Module
    """The decoder layer that holds the block."""
    up: nn.Module
    """A module whose input is the block's input."""
    down: nn.Module
    """Once it has its input, the coefficients are known. Here they are that input."""
    gate: nn.Module | None = None
    """In a gated block, the activation module whose output is the gate."""
    norm_after: nn.Module | None = None
    """A norm between `y` and the residual, as in Gemma 2 and OLMo 2."""
    residual_reader: nn.Module | None = None
    """Where the layer goes on to change the residual that `y` was added to, a module that reads
    it first: the norm of a post-norm layer, or the gate of Gemma 4's per-layer input."""
    scale: float = 1.0
    """What the layer multiplies the write by. Nearly always 1."""
    input_is_normed: bool = True

    @property
    def keys(self) -> int:
        return rows_of(self.down).shape[0]

    @property
    def width(self) -> int:
        """d"""
        return rows_of(self.down).shape[1]

    @property
    def device(self) -> torch.device:
        return rows_of(self.down).device

    @property
    def writer(self) -> nn.Module:
        """Whatever is added to this module's output is added to `y`."""
        return self.down

    def values(self, indexes: Tensor | None = None) -> Tensor:
        """[keys, d]: those of all keys, or of these."""
        values = rows_of(self.down)
        return values if indexes is None else values[indexes.to(values.device)]

    @property
    def bias(self) -> Tensor | None:
        """[d]"""
        bias: Tensor | None = getattr(self.down, "bias", None)
        return None if bias is None else bias.detach()

    def watch(self, see: See, indexes: Tensor | None = None) -> Hooks:
        """Show `m` [positions, keys]: of all keys, or of these, distinct and in rising order."""
        if indexes is None or len(indexes) == self.keys:
            yield Site(self.down, "input").hook(see)
        else:
            own = indexes.to(self.device)
            yield Site(self.down, "input").hook(lambda m: see(m[:, own]))

    def watch_activations(self, see: See) -> Hooks:
        """Show [positions, keys], above 0 where a key is active: in a gated block, the gate."""
        site = Site(self.down, "input") if self.gate is None else Site(self.gate, "output")
        yield site.hook(see)

    def watch_output(self, see: See) -> Hooks:
        """Show `y` [positions, d], before any norm after the block."""
        yield Site(self.down, "output").hook(see)

    def scale_key(self, index: int, factors: Tensor) -> Hooks:
        """Multiply one key's coefficient by `factors` [positions]."""

        def scaled(m: Tensor) -> Tensor:
            changed = m.clone()
            changed[:, index] *= factors.to(m.device)
            return changed

        yield Site(self.down, "input").hook(scaled)

    def write(self, y: Tensor) -> Tensor:
        """What reaches the residual when the block gives `y` [..., d]."""
        written: Tensor = y if self.norm_after is None else self.norm_after(y)
        return written if self.scale == 1 else written * self.scale

    def normalised(self, block_input: Tensor) -> Tensor:
        """The block's input [..., d], scaled to unit mean square if the model has not normed it."""
        if self.input_is_normed:
            return block_input
        return torch.nn.functional.rms_norm(block_input, block_input.shape[-1:])


class NoBlock(Block):
    """Holds the place of a layer that only mixes positions, as many of Nemotron-H's do."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__(layer, up=nn.Identity(), down=nn.Identity())

    @property
    def keys(self) -> int:
        return 0
