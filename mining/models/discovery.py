"""Finding each layer's feed-forward block by what it does, never by what it is called.

Two projections are a feed-forward block if an activation stands between them, and the
second reads one position's input and nothing else (`proofs`, checks 2 and 3). A layer may have one
such block, routed experts with at most one such block as their shared expert, or neither. What it
has must then be proved to write the residual. Anything else is refused, so a block that cannot be
proved never gives its place to another that can.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mining.errors import UserError
from mining.models.blocks import Block, NoBlock, is_projection
from mining.models.hooks import Call, hooked, traced
from mining.models.mixture import Experts, Mixture, is_experts, same_routing
from mining.models.proofs import (
    LayerRun,
    is_positionwise,
    near,
    readers_agree,
    reads_only_its_input,
    same,
    unmoved,
    with_scale,
    writes_residual,
)

_POSITIONS = 6


class _Unproved(Exception):
    """Its message says what the layer has."""


@torch.no_grad()
def find_blocks(base: nn.Module, name: str) -> list[Block]:
    """One for each layer."""
    blocks = []
    for number, run in enumerate(layer_runs(base, name)):
        try:
            blocks.append(_block_of(run))
        except _Unproved as found:
            raise UserError(f"“{name}” cannot be mined: layer {number} has {found}.") from None
    if not any(block.keys for block in blocks):
        raise UserError(
            f"“{name}” cannot be mined: it has no feed-forward block. Its layers only mix "
            "positions, as Mamba's do, so it has no keys."
        )
    return blocks


@torch.no_grad()
def layer_runs(base: nn.Module, name: str) -> list[LayerRun]:
    """Run a few tokens through the model, which must be causal, and keep each layer's call."""
    stacks = [module for module in base.modules() if isinstance(module, nn.ModuleList)]
    members = {member for stack in stacks for member in stack.children()}
    embedding = base.get_input_embeddings().weight  # type: ignore[operator]
    ids = (torch.arange(_POSITIONS)[None] * 37 + 11) % len(embedding)
    ids = ids.to(embedding.device)
    changed = torch.cat([ids[:, :-1], (ids[:, -1:] + 1) % len(embedding)], dim=1)
    runs: list[LayerRun] = []

    def keep(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        runs.append(LayerRun(layer, args, dict(kwargs)))

    with same_routing(base):
        with hooked(each.register_forward_pre_hook(keep, with_kwargs=True) for each in members):
            before = base(input_ids=ids, use_cache=False)[0][0]
        after = base(input_ids=changed, use_cache=False)[0][0]
    layers = _only_stack([s for s in stacks if any(run.layer in s for run in runs)])
    runs = [run for run in runs if run.layer in layers]
    if not runs or [run.layer for run in runs] != layers:
        raise UserError(
            f"“{name}” cannot be mined: it does not run one stack of layers, once each."
        )
    if not before.isfinite().all():
        raise not_finite(name, embedding.dtype)
    if not unmoved(before[:-1], after[:-1]):
        raise UserError(
            f"“{name}” is not a causal model: like a masked model, it lets a token see later ones."
        )
    return runs


def _only_stack(used: list[nn.ModuleList]) -> list[nn.Module]:
    """The decoder's layers, of the lists that text goes through. Empty if a second list has layers
    too, as in BLT, where positions in the largest are patches of several tokens."""
    sizes = {stack: sum(p.numel() for p in stack.parameters()) for stack in used}
    largest = max(used, key=sizes.__getitem__, default=nn.ModuleList())
    inside = set(largest.modules())
    others = [member for stack in used if stack not in inside for member in stack.children()]
    has_layers = any(sum(map(is_projection, member.modules())) > 1 for member in others)
    return [] if has_layers else list(largest)


def not_finite(name: str, dtype: torch.dtype) -> UserError:
    label = str(dtype).removeprefix("torch.")
    advice = "Its weights may be damaged." if label == "float32" else "Run it in float32."
    return UserError(f"“{name}” gave NaN or infinite numbers in {label}. {advice}")


def _block_of(run: LayerRun) -> Block:
    experts = [module for module in run.layer.modules() if is_experts(module)]
    named = any("expert" in type(module).__name__.lower() for module in run.layer.modules())
    if named and not experts:
        raise _Unproved("experts that transformers does not lay out in its usual way")
    with traced(run.layer, experts) as calls:
        output = run()
    candidates = _candidates(run.layer, calls, output.shape[-1])
    positionwise = [block for block in candidates if is_positionwise(run, block)]
    dense = [block for block in positionwise if reads_only_its_input(run, block)]
    if len(dense) > 1 or len(experts) > 1:
        raise _Unproved("more than one feed-forward block, so a key's index would be ambiguous")
    if not dense and not experts:
        if positionwise:
            raise _Unproved("no feed-forward block whose keys read its input and nothing else")
        return NoBlock(run.layer)

    block = _mixture(run, calls, experts[0], dense) if experts else dense[0]
    y = run.shown(block.watch_output)
    block = _in_place(block, calls, y, output)
    if block.residual_reader is None and y.shape != output.shape:
        raise _Unproved("a feed-forward block that does not write to one residual stream")
    if not writes_residual(run, block := with_scale(run, block)):
        raise _Unproved("no feed-forward block that adds a weighted sum of values to the residual")
    return block


def _candidates(layer: nn.Module, calls: list[Call], width: int) -> list[Block]:
    """Each projection from an activation to `width`, with the latest one from `width`."""
    found, up = [], None
    # A projection that runs twice, as one in ZAYA's attention does, has no one input to disturb.
    runs = Counter(call.module for call in calls)
    for at, call in enumerate(calls):
        if is_projection(call.module):
            if up is not None and call.output.shape[-1] == width and _is_activated(calls, at):
                found.append(_describe(layer, calls, up, at))
            reads = call.input.shape[-1] == width and call.input.numel() == _POSITIONS * width
            if reads and runs[call.module] == 1:
                up = at
    return found


def _is_activated(calls: list[Call], down: int) -> bool:
    """Attention and low-rank adapters have projections that read part of another, normed or not."""
    m, earlier = calls[down].input, calls[:down]
    read = [m, *(call.input for call in earlier if _is_norm(call) and same(call.output, m))]
    plain = [
        each
        for call in earlier
        if is_projection(call.module)
        for each in (call.input, call.output[..., : m.shape[-1]], call.output[..., -m.shape[-1] :])
    ]
    return not any(same(one, other) for one in read for other in plain)


def _describe(layer: nn.Module, calls: list[Call], up: int, down: int) -> Block:
    coefficients = calls[down].input
    activations = [
        call
        for call in calls[max(0, up - 1) : down]
        if call.output.shape == coefficients.shape
        and not list(call.module.parameters())
        and not isinstance(call.module, nn.Dropout)
    ]
    gated = not any(same(call.output, coefficients) for call in calls[up:down])
    gate = activations[-1].module if gated and activations else None
    return Block(layer, calls[up].module, calls[down].module, gate)


def _mixture(run: LayerRun, calls: list[Call], module: nn.Module, dense: list[Block]) -> Mixture:
    source, shared = run.input_of(module), dense[0] if dense else None
    beside = [call for call in calls if is_projection(call.module) and same(call.input, source)]
    if shared and shared.up not in (call.module for call in beside):
        raise _Unproved("experts and a dense block that read different inputs")
    gates = [call.module for call in beside if shared and call.output.shape[-1] == 1]
    ends = (module, shared.down) if shared else (module,)
    block = Mixture(
        run.layer,
        up=module,
        down=[call.module for call in calls if call.module in ends][-1],
        experts=Experts(module),
        shared=shared,
        shared_gate=gates[0] if gates else None,
    )
    if not (readers_agree(run, block) and is_positionwise(run, block)):
        raise _Unproved("experts whose keys do not each read one position")
    return block


def _in_place(block: Block, calls: list[Call], y: Tensor, output: Tensor) -> Block:
    """With what the layer does before and after it."""
    order = [call.module for call in calls]
    up, later = order.index(block.up), calls[order.index(block.down) + 1 :]
    source = calls[up].input
    before = [call for call in calls[:up] if _is_norm(call) and same(call.output, source)]
    # The model adds a mixture's parts up itself, in an order and a precision of its own.
    is_y = near if isinstance(block, Mixture) else same
    after = next((call for call in later if _is_norm(call) and is_y(call.input, y)), None)
    readers = [call for call in later if _is_norm(call) and same(call.output, output)]
    if not (readers := [call for call in readers if call is not after]):
        residual, written = before[-1].input if before else source, after.output if after else y
        if residual.numel() == written.numel():
            summed = residual.flatten() + written.flatten()
            readers = [] if same(summed, output) else [c for c in later if same(c.input, summed)]
    return replace(
        block,
        norm_after=after.module if after else None,
        residual_reader=readers[0].module if readers else None,
        input_is_normed=bool(before),
    )


def _is_norm(call: Call) -> bool:
    return "Norm" in type(call.module).__name__
