"""A norm's gain, bias and centring, found by trying it rather than by its class's name."""

import copy

import torch
from accelerate.hooks import remove_hook_from_module
from torch import Tensor, nn

from mining.errors import UserError


class Norm:
    """`norm(x) = scale(x) · gain ⊙ centre(x) + bias`, in float32.

    The gain is the effective one, so Gemma's `1 + weight` needs no special case. With no module,
    this is the identity.
    """

    def __init__(self, module: nn.Module | None, width: int, device: torch.device) -> None:
        self._module = copy.deepcopy(module).to(device, torch.float32) if module else nn.Identity()
        # Under a device map, its hook would send every input back to the original's device.
        remove_hook_from_module(self._module, recurse=True)
        self.gain = torch.ones(width, device=device)
        self.bias = torch.zeros(width, device=device)
        self.centres = False
        if module is not None:
            self._measure(type(module).__name__)

    @torch.no_grad()
    def _measure(self, name: str) -> None:
        device, width = self.gain.device, len(self.gain)
        zigzag = torch.arange(width, device=device) % 2 * 2.0 - 1
        zigzag -= zigzag.mean()
        zigzag /= zigzag.square().mean().sqrt()
        self.bias = self(torch.zeros_like(zigzag))
        # So large an input makes the norm's epsilon vanish.
        self.gain = (self(1e4 * zigzag) - self(-1e4 * zigzag)) / (2 * zigzag)
        flat = self(torch.ones_like(zigzag)) - self.bias
        self.centres = bool(flat.norm() < 0.01 * self.gain.norm())
        trial = torch.randn(width, generator=torch.Generator().manual_seed(0)).to(device) + 1
        shaped = self(trial) - self.bias
        if not (self.scale(trial) * self.linear(trial) - shaped).norm() <= 1e-3 * shaped.norm():
            raise UserError(
                f"This model's {name} is neither a layer norm nor an RMS norm, "
                "so directions cannot be read through it."
            )

    def __call__(self, vectors: Tensor) -> Tensor:
        """The real norm. [..., d] → [..., d]"""
        normed: Tensor = self._module(vectors.to(self.gain)[None])
        return normed[0]

    def linear(self, directions: Tensor) -> Tensor:
        """`gain ⊙ centre(d)`: the norm without its scale and bias. [..., d] → [..., d]"""
        directions = directions.to(self.gain)
        if self.centres:
            directions = directions - directions.mean(-1, keepdim=True)
        return directions * self.gain

    def scale(self, vectors: Tensor) -> Tensor:
        """What the norm multiplies these inputs by, epsilon included. [..., d] → [..., 1]"""
        linear = self.linear(vectors)
        fit = ((self(vectors) - self.bias) * linear).sum(-1, keepdim=True)
        return fit / linear.square().sum(-1, keepdim=True).clamp_min(1e-30)
