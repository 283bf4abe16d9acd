"""Trying whether some modules of a layer are its feed-forward block. Three things must hold.

1. Σ mᵢ·vᵢ + b is what the layer adds to the residual.
2. Changing the block's input at one position changes no other position's coefficients.
3. The coefficients come from the block's input alone.

Attention's output projection can pass the first, and always fails the second. The projection of
Gemma 4's per-layer input passes both, and fails the third: it also reads the token's embedding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mining.models.blocks import Block
from mining.models.hooks import Site, hidden_states, hooked, on_output
from mining.models.mixture import Mixture, Routing, same_routing

_CHANGED = 2
# A module that does not write at all would pass as one that writes very faintly.
_FAINTEST_SCALE = 0.005
_VALUES_AT_ONCE = 2048


@dataclass(frozen=True)
class LayerRun:
    """A decoder layer with the arguments it had in a real pass, so that it can run alone."""

    layer: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> Tensor:
        """The layer's output, [positions, d]."""
        args = [arg.clone() if isinstance(arg, Tensor) else arg for arg in self.args]
        return hidden_states(self.layer(*args, **self.kwargs)).flatten(0, -2)

    def shown(self, watch: Callable[[Callable[[Any], None]], Any]) -> Any:
        """What `watch`, which sets hooks, is last shown in a run."""
        seen: list[Any] = []

        def keep(shown: Any) -> None:
            seen.append(shown.clone() if isinstance(shown, Tensor) else shown)

        with hooked(watch(keep)):
            self()
        return seen[-1]

    def input_of(self, module: nn.Module) -> Tensor:
        """[positions, width]"""
        found: Tensor = self.shown(lambda see: [Site(module, "input").hook(see)])
        return found


def with_scale(run: LayerRun, block: Block) -> Block:
    """A few architectures damp every write by a constant. Measure it."""
    expected, found, _ = next(_trials(run, block))
    scale = float((expected * found).sum() / expected.square().sum().clamp_min(1e-30))
    is_one = abs(scale - 1) < _rounding(block) / 2
    return block if is_one or scale < _FAINTEST_SCALE else replace(block, scale=scale)


@torch.no_grad()
def writes_residual(run: LayerRun, block: Block) -> bool:
    """The first check."""
    for expected, found, residual in _trials(run, block):
        allowed = _rounding(block) * (expected.norm(dim=-1) + residual.norm(dim=-1))
        if not ((expected - found).norm(dim=-1) <= allowed).all():
            return False
    return True


def _trials(run: LayerRun, block: Block) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each `y` tried: the write that it predicts, the real one, and the residual without."""
    writers = [block.writer]
    if isinstance(block, Mixture) and block.shared:
        writers.append(block.shared.writer)
    with hooked(on_output(writer, torch.zeros_like) for writer in writers):
        residual = _residual(run, block)

    def loudness(y: Tensor) -> Tensor:
        # As loud as the residual, or low precision would hide a wrong write in its rounding.
        ratio: Tensor = residual.norm(dim=-1).median() / y.norm(dim=-1).median() / block.scale
        return ratio.nan_to_num(1.0, 1.0).clamp(max=1e3)

    tried = _real_outputs(run, block, loudness) if isinstance(block, Mixture) else None
    for y, changes in tried or [_random_output(block, len(residual), loudness)]:
        with hooked(site.hook(change) for site, change in changes.items()):
            found = _residual(run, block) - residual
        y = y.to(_dtype(block))
        yield (block.write(y) - block.write(torch.zeros_like(y))).float(), found, residual


_Output = tuple[Tensor, dict[Site, Callable[[Tensor], Tensor]]]
"""Σ mᵢ·vᵢ + b [positions, d], and the changes that give the block those coefficients."""


def _random_output(block: Block, positions: int, loudness: Callable[[Tensor], Tensor]) -> _Output:
    values = block.values().float()
    noise = _noise(positions, block.keys).to(values.device)
    m = (noise * loudness(noise @ values)).to(_dtype(block))
    y = m.float() @ values + (0 if block.bias is None else block.bias.float())
    return y, {Site(block.down, "input"): lambda _: m}


def _real_outputs(
    run: LayerRun, block: Mixture, loudness: Callable[[Tensor], Tensor]
) -> list[_Output]:
    """Experts cannot be handed coefficients, so their real output is made louder: that of the
    routed ones, that of the shared one, and both. Neither can then hide behind the other."""
    m, routing = run.shown(block.watch), run.shown(block.watch_routing)
    routed = _weighted_sum(block, m, 0, block.routed_keys)
    if block.experts.bias is not None:
        routed += routing.by_expert(block.experts.count).float() @ block.experts.bias.float()
    parts = {Site(block.writer, "output"): routed}
    if block.shared:
        shared = _weighted_sum(block, m, block.routed_keys, block.keys)
        bias = 0 if block.shared.bias is None else block.shared.bias.float()
        parts[Site(block.shared.writer, "output")] = shared + bias

    outputs: list[_Output] = []
    for heard in [[site] for site in parts] + [list(parts)] * (len(parts) > 1):
        factors = {site: float(loudness(y)) * (site in heard) for site, y in parts.items()}
        y = torch.stack([parts[site] * factor for site, factor in factors.items()]).sum(0)
        outputs.append((y, {site: _times(factor) for site, factor in factors.items()}))
    return outputs


def _times(factor: float) -> Callable[[Tensor], Tensor]:
    return lambda y: y * factor


def _weighted_sum(block: Block, m: Tensor, first: int, beyond: int) -> Tensor:
    """Σ mᵢ·vᵢ over a range of keys. [positions, keys] → [positions, d]"""
    y = m.new_zeros(len(m), block.width, dtype=torch.float32)
    used = (m[:, first:beyond] != 0).any(0).cpu().nonzero()[:, 0] + first
    for some in used.split(_VALUES_AT_ONCE):
        y += m[:, some.to(m.device)].float() @ block.values(some).float()
    return y


def _residual(run: LayerRun, block: Block) -> Tensor:
    reader = block.residual_reader
    return (run() if reader is None else run.input_of(reader)).float()


@torch.no_grad()
def readers_agree(run: LayerRun, block: Mixture) -> bool:
    """Whether a few keys read alone have the coefficients that their whole experts give them."""
    experts = block.experts
    routing: Routing = run.shown(block.watch_routing)
    owners = routing.chosen.cpu().unique().repeat_interleave(3)
    some = owners, torch.tensor([0, experts.width // 2, experts.width - 1]).repeat(len(owners) // 3)
    alone = experts.column_reader(*some, experts.activation)(routing)
    return near(alone, experts.routed_reader(*some, experts.activation)(routing))


@torch.no_grad()
def is_positionwise(run: LayerRun, block: Block) -> bool:
    """The second check."""

    def disturb(rows: Tensor) -> Tensor:
        rows = rows.clone()
        rows[_CHANGED] += 4 * rows[_CHANGED].float().std() * _noise(rows.shape[1]).to(rows)
        return rows

    with same_routing(run.layer):
        before, after = run.shown(block.watch), _with_input(run, block, disturb)
    others = torch.arange(len(before), device=before.device) != _CHANGED
    return unmoved(before[others], after[others])


@torch.no_grad()
def reads_only_its_input(run: LayerRun, block: Block) -> bool:
    """The third check: when the inputs change places, the coefficients must go with them."""
    moved = _with_input(run, block, lambda rows: rows.roll(1, 0))
    return near(moved, run.shown(block.watch).roll(1, 0))


def _with_input(run: LayerRun, block: Block, change: Callable[[Tensor], Tensor]) -> Tensor:
    """The coefficients when all that read the block's input [positions, d] get a changed one."""
    source = run.input_of(block.up)

    def replaced(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not (args and isinstance(args[0], Tensor) and same(args[0], source)):
            return None
        return change(source).reshape(args[0].shape), *args[1:]

    parts = [module for module in run.layer.modules() if module is not run.layer]
    with hooked(part.register_forward_pre_hook(replaced) for part in parts):
        m: Tensor = run.shown(block.watch)
    return m


def unmoved(before: Tensor, after: Tensor) -> bool:
    """For rows of two passes of one shape, where those untouched repeat the very same sums."""
    moved = (before.float() - after.float()).norm(dim=-1)
    return bool((moved <= 1e-5 * before.float().norm(dim=-1)).all())


def same(one: Tensor, other: Tensor) -> bool:
    return one.numel() == other.numel() and torch.equal(one.flatten(), other.flatten())


def near(one: Tensor, other: Tensor) -> bool:
    """The same, but for rounding."""
    if one.numel() != other.numel() or not one.is_floating_point():
        return False
    gap = (one.flatten().float() - other.flatten().float()).norm()
    return bool(gap <= max(1e-4, 2 * torch.finfo(one.dtype).eps) * other.float().norm())


def _dtype(block: Block) -> torch.dtype:
    return block.values(torch.arange(1)).dtype


def _rounding(block: Block) -> float:
    return max(1e-4, 4 * torch.finfo(_dtype(block)).eps)


def _noise(*shape: int) -> Tensor:
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))
