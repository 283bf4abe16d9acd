"""Finding each layer's feed-forward block by what it does, never by what it is called.

A projection is the block's down projection when both of these hold:

1. Σ mᵢ·vᵢ + b, with `m` its input, is what the layer adds to the residual.
2. Changing the block's input at one position changes no other position's coefficients.

Attention's output projection can pass the first, and always fails the second.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mining.errors import UserError
from mining.models.blocks import Block, is_projection
from mining.models.hooks import Call, hidden_states, hooked, on_input, on_output, traced

_POSITIONS = 6
_CHANGED = 2


@dataclass(frozen=True)
class LayerRun:
    """A decoder layer with the arguments it had in a real pass, so that it can run alone."""

    layer: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> Tensor:
        """The layer's output, [positions, d]."""
        args = [arg.clone() if isinstance(arg, Tensor) else arg for arg in self.args]
        return _flat(hidden_states(self.layer(*args, **self.kwargs)))


@torch.no_grad()
def find_blocks(base: nn.Module, name: str) -> list[Block]:
    blocks = []
    runs = layer_runs(base, name)
    for number, run in enumerate(runs):
        proved = [
            block
            for block in candidates(run)
            if is_positionwise(run, block) and writes_residual(run, block)
        ]
        if len(proved) != 1:
            found = "more than one" if proved else "no"
            raise UserError(
                f"“{name}” cannot be mined: layer {number} has {found} feed-forward block that "
                "reads one position at a time and adds a weighted sum of values to the residual."
            )
        blocks.append(proved[0])
    return blocks


@torch.no_grad()
def layer_runs(base: nn.Module, name: str) -> list[LayerRun]:
    """Run a few tokens through the model, which must be causal, and keep each layer's call."""
    stacks = [module for module in base.modules() if isinstance(module, nn.ModuleList)]
    layers = max(
        stacks, key=lambda s: sum(p.numel() for p in s.parameters()), default=nn.ModuleList()
    )
    if any("expert" in type(module).__name__.lower() for module in base.modules()):
        raise UserError(f"“{name}” is a mixture-of-experts model, which cannot be mined.")

    embedding = base.get_input_embeddings().weight  # type: ignore[operator]
    ids = (torch.arange(_POSITIONS)[None] * 37 + 11) % len(embedding)
    ids = ids.to(embedding.device)
    runs: list[LayerRun] = []

    def keep(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        runs.append(LayerRun(layer, args, dict(kwargs)))

    with hooked(layer.register_forward_pre_hook(keep, with_kwargs=True) for layer in layers):
        before = base(input_ids=ids, use_cache=False)[0][0]
    if not runs or len(runs) != len(layers):
        raise UserError(f"“{name}” cannot be mined: it does not run a stack of layers once each.")
    if not before.isfinite().all():
        raise not_finite(name, embedding.dtype)

    changed = torch.cat([ids[:, :-1], (ids[:, -1:] + 1) % len(embedding)], dim=1)
    after = base(input_ids=changed, use_cache=False)[0][0]
    if not _unmoved(before[:-1], after[:-1]):
        raise UserError(
            f"“{name}” is not a causal model: like a masked model, it lets a token see later ones."
        )
    return runs


def not_finite(name: str, dtype: torch.dtype) -> UserError:
    label = str(dtype).removeprefix("torch.")
    advice = "Its weights may be damaged." if label == "float32" else "Run it in float32."
    return UserError(f"“{name}” gave NaN or infinite numbers in {label}. {advice}")


@torch.no_grad()
def candidates(run: LayerRun) -> list[Block]:
    """Every projection that reads another's work and writes a vector of the residual's size."""
    with traced(run.layer) as calls:
        output = run()
    projections = [at for at, call in enumerate(calls) if is_projection(call.module)]
    return [
        _with_scale(run, _describe(run.layer, calls, up, down, output))
        for up, down in pairwise(projections)
        if calls[down].output.shape[-1] == output.shape[-1] == calls[up].input.shape[-1]
    ]


def _describe(layer: nn.Module, calls: list[Call], up: int, down: int, output: Tensor) -> Block:
    source, coefficients, y = calls[up].input, calls[down].input, calls[down].output
    norms = [(at, call) for at, call in enumerate(calls) if "Norm" in type(call.module).__name__]
    later = [call for at, call in norms if at > down]
    norm_after = next((call.module for call in later if _same(call.input, y)), None)
    last = [c.module for c in later if _same(c.output, output) and c.module is not norm_after]
    activations = [
        call
        for call in calls[max(0, up - 1) : down]
        if call.output.shape == coefficients.shape
        and not list(call.module.parameters())
        and not isinstance(call.module, nn.Dropout)
    ]
    gated = not any(_same(call.output, coefficients) for call in calls[up:down])
    return Block(
        layer=layer,
        up=calls[up].module,
        down=calls[down].module,
        gate=activations[-1].module if gated and activations else None,
        norm_after=norm_after,
        residual_norm=last[0] if last else None,
        input_is_normed=any(at < up and _same(call.output, source) for at, call in norms),
    )


def _with_scale(run: LayerRun, block: Block) -> Block:
    """A few architectures damp every write by a constant. Measure it."""
    expected, found, _ = _write_test(run, block)
    scale = float((expected * found).sum() / expected.square().sum().clamp_min(1e-30))
    return block if abs(scale - 1) < 0.02 or scale < 0.01 else replace(block, scale=scale)


@torch.no_grad()
def writes_residual(run: LayerRun, block: Block) -> bool:
    """The first check."""
    expected, found, residual = _write_test(run, block)
    rounding = max(1e-4, 4 * torch.finfo(block.values().dtype).eps)
    allowed = rounding * (expected.norm(dim=-1) + residual.norm(dim=-1))
    return bool(((expected - found).norm(dim=-1) <= allowed).all())


def _write_test(run: LayerRun, block: Block) -> tuple[Tensor, Tensor, Tensor]:
    """Give the block known coefficients: the write they predict, the real one, the residual."""
    values = block.values()
    with hooked([on_output(block.down, torch.zeros_like)]):
        residual = _residual(run, block)
    noise = _noise(len(residual), block.keys).to(values.device)
    # As loud as the residual, or low precision would hide a wrong write in its rounding.
    loudness = residual.norm(dim=-1).median() / (noise @ values.float()).norm(dim=-1).median()
    coefficients = (noise * loudness.nan_to_num(1.0, 1.0).clamp(max=1e3)).to(values.dtype)
    with hooked([on_input(block.down, lambda real: coefficients.view_as(real))]):
        found = _residual(run, block) - residual
    y = coefficients.float() @ values.float() + (0 if block.bias is None else block.bias.float())
    y = y.to(values.dtype)
    return (block.write(y) - block.write(torch.zeros_like(y))).float(), found, residual


def _residual(run: LayerRun, block: Block) -> Tensor:
    if block.residual_norm is None:
        return run().float()
    seen: list[Tensor] = []
    with hooked([on_input(block.residual_norm, seen.append)]):
        run()
    return _flat(seen[-1]).float()


@torch.no_grad()
def is_positionwise(run: LayerRun, block: Block) -> bool:
    """The second check."""
    inputs: list[Tensor] = []
    coefficients: list[Tensor] = []

    def disturb(tensor: Tensor) -> Tensor | None:
        if not _same(tensor, inputs[0]):
            return None
        rows = _flat(tensor).clone()
        rows[_CHANGED] += 4 * rows[_CHANGED].float().std() * _noise(rows.shape[1]).to(rows)
        return rows.view_as(tensor)

    with hooked([on_input(block.down, lambda m: coefficients.append(_flat(m).clone()))]):
        with hooked([on_input(block.up, lambda x: inputs.append(x.clone()))]):
            run()
        readers = [module for module in run.layer.modules() if is_projection(module)]
        with hooked(on_input(reader, disturb) for reader in readers):
            run()
    before, after = coefficients[0], coefficients[-1]
    others = torch.arange(len(before), device=before.device) != _CHANGED
    return _unmoved(before[others], after[others]) and not _unmoved(before, after)


def _unmoved(before: Tensor, after: Tensor) -> bool:
    # Both passes have one shape, so untouched rows repeat the very same arithmetic.
    moved = (before.float() - after.float()).norm(dim=-1)
    return bool((moved <= 1e-5 * before.float().norm(dim=-1)).all())


def _same(one: Tensor, other: Tensor) -> bool:
    return one.numel() == other.numel() and torch.equal(one.flatten(), other.flatten())


def _flat(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1, tensor.shape[-1])


def _noise(*shape: int) -> Tensor:
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))
