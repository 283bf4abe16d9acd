"""A feed-forward block, read as a key-value memory: y = Σ mᵢ·vᵢ + b."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


def is_projection(module: nn.Module) -> bool:
    return isinstance(module, nn.Linear | Conv1D)


def rows_of(projection: nn.Module) -> Tensor:
    """A projection's weight as [inputs, outputs], whichever way the module keeps it."""
    weight: Tensor = projection.get_parameter("weight").detach()
    return weight if isinstance(projection, Conv1D) else weight.T


@dataclass(frozen=True)
class Block:
    """Some architectures flatten batch and position inside the block: reshape what you hook."""

    layer: nn.Module
    """The decoder layer that holds the block."""
    up: nn.Module
    """A projection whose input is the block's input."""
    down: nn.Module
    """Its input holds the coefficients `m`, and its output is `y`."""
    gate: nn.Module | None = None
    """In a gated block, the activation module whose output is the gate."""
    norm_after: nn.Module | None = None
    """A norm between `y` and the residual, as in Gemma 2 and OLMo 2."""
    residual_norm: nn.Module | None = None
    """A norm of the residual once `y` is added, in a post-norm layer."""
    scale: float = 1.0
    """What the layer multiplies the write by. Nearly always 1."""
    input_is_normed: bool = True

    @property
    def keys(self) -> int:
        return rows_of(self.down).shape[0]

    def values(self) -> Tensor:
        """[keys, d]: row i is the value of key i."""
        return rows_of(self.down)

    @property
    def bias(self) -> Tensor | None:
        """[d]"""
        bias: Tensor | None = getattr(self.down, "bias", None)
        return None if bias is None else bias.detach()

    def write(self, y: Tensor) -> Tensor:
        """What reaches the residual when the down projection gives `y` [..., d]."""
        written: Tensor = y if self.norm_after is None else self.norm_after(y)
        return written if self.scale == 1 else written * self.scale

    def normalised(self, block_input: Tensor) -> Tensor:
        """The block's input [..., d], scaled to unit mean square if the model has not normed it."""
        if self.input_is_normed:
            return block_input
        return torch.nn.functional.rms_norm(block_input, block_input.shape[-1:])
