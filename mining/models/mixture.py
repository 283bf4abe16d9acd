"""A mixture of experts, read as one key-value memory: y = Σ mᵢ·vᵢ + b.

A key's coefficient is the entry of its expert's down-projection input times the expert's routing
weight, which is 0 where the token is not routed to it. transformers keeps all experts in two
stacked weights, and no module sees those entries, so they are computed beside the model's own pass
from what its experts are given.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from mining.experts import LayerExperts
from mining.models.blocks import Block, Hooks, See, rows_of
from mining.models.hooks import Site, hooked

Activation = Callable[[Tensor], Tensor]
"""What an expert makes of its up projection's output, entry by entry."""
# Past this, projecting every position costs more than finding those that each expert was given.
_FEW_KEYS = 1024


class Routing(NamedTuple):
    """The arguments of the experts' module."""

    x: Tensor
    """[positions, d]"""
    chosen: Tensor
    """[positions, experts a token]"""
    weights: Tensor
    """Like `chosen`."""

    def by_expert(self, count: int) -> Tensor:
        """[positions, count]: the routing weights, and 0 for an expert that was not chosen."""
        return self.weights.new_zeros(len(self.x), count).scatter_add_(1, self.chosen, self.weights)


def is_experts(module: nn.Module) -> bool:
    """Whether it keeps to transformers' interface for experts, which marks its layout."""
    return hasattr(module, "is_transposed") and hasattr(module, "down_proj")


@contextmanager
def same_routing(root: nn.Module) -> Iterator[None]:
    """Every pass sends positions to the experts that the first chose, with weights of its own.

    An expert's rounding depends on which positions it is given, which would hide a faint leak.
    """
    first: dict[nn.Module, Tensor] = {}

    def pin(experts: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return args[0], first.setdefault(experts, args[1]), *args[2:]

    with hooked(each.register_forward_pre_hook(pin) for each in filter(is_experts, root.modules())):
        yield


class Experts:
    """A layer's routed experts, whichever way their module lays its weights out."""

    def __init__(self, module: Any) -> None:
        self.module = module
        name = "gate_up_proj" if module.has_gate else "up_proj"
        up, down = getattr(module, name).detach(), module.down_proj.detach()
        self.up: Tensor = up.mT if module.is_transposed else up
        """[experts, width or 2 × width, d]"""
        self.values: Tensor = down if module.is_transposed else down.mT
        """[experts, width, d]"""
        self.up_bias: Tensor | None = getattr(module, f"{name}_bias") if module.has_bias else None
        self.bias: Tensor | None = module.down_proj_bias if module.has_bias else None
        """[experts, d]"""
        self.count: int = self.values.shape[0]
        self.width: int = self.values.shape[1]
        self.activation: Activation = module._apply_gate if module.has_gate else module.act_fn

    def gate(self, projected: Tensor) -> Tensor:
        """An `Activation` that is above 0 where the gate's is."""
        if not self.module.has_gate:
            return self.activation(projected)
        return projected.chunk(2, dim=1)[0] if self.module.is_concatenated else projected[:, ::2]

    def reader(self, indexes: Tensor, activation: Activation) -> Callable[[Routing], Tensor]:
        """What gives these keys' coefficients, [positions, keys]. The indexes rise."""
        experts, entries = indexes // self.width, indexes % self.width
        if len(indexes) <= _FEW_KEYS:
            return self.column_reader(experts, entries, activation)
        return self.routed_reader(experts, entries, activation)

    def column_reader(
        self, experts: Tensor, entries: Tensor, activation: Activation
    ) -> Callable[[Routing], Tensor]:
        """It projects every position on these keys alone, and never waits for the device."""
        owners, rows = experts, entries
        if self.module.has_gate and self.module.is_concatenated:
            owners, rows = experts.repeat(2), torch.cat([entries, entries + self.width])
        elif self.module.has_gate:
            owners = experts.repeat_interleave(2)
            rows = torch.stack([2 * entries, 2 * entries + 1], dim=1).flatten()
        experts, owners, rows = (each.to(self.up.device) for each in (experts, owners, rows))
        weight = self.up[owners, rows]
        bias = None if self.up_bias is None else self.up_bias[owners, rows]

        def read(routing: Routing) -> Tensor:
            weights = routing.by_expert(self.count)[:, experts]
            m = activation(linear(routing.x, weight, bias)) * weights
            # In float16 an expert may overflow on a position that it would never be given.
            return m.masked_fill_(weights == 0, 0).to(weight.dtype)

        return read

    def routed_reader(
        self, experts: Tensor, entries: Tensor, activation: Activation
    ) -> Callable[[Routing], Tensor]:
        """It runs each expert whole, on the positions that were routed to it."""
        starts = torch.searchsorted(experts, torch.arange(self.count + 1)).tolist()
        columns = [slice(*bounds) for bounds in pairwise(starts)]
        entries = entries.to(self.up.device)

        def read(routing: Routing) -> Tensor:
            weights = routing.by_expert(self.count)
            routed = weights.T != 0
            given = routed.nonzero()[:, 1].split(routed.sum(1).tolist())
            m = self.up.new_zeros(len(weights), len(entries))
            for expert, (positions, own) in enumerate(zip(given, columns, strict=True)):
                if len(positions) and own.start < own.stop:
                    bias = None if self.up_bias is None else self.up_bias[expert]
                    whole = activation(linear(routing.x[positions], self.up[expert], bias))
                    weighted = whole[:, entries[own]] * weights[positions, expert, None]
                    m[positions, own] = weighted.to(m.dtype)
            return m

        return read


class _Held(threading.local):
    """What one pass has shown so far, of a block whose parts run one after another."""

    def __init__(self) -> None:
        self.parts: dict[str, Any] = {}

    def keep(self, name: str, part: Any) -> None:
        self.parts[name] = part

    def take(self) -> dict[str, Any]:
        parts, self.parts = self.parts, {}
        return parts


@dataclass(frozen=True, kw_only=True)
class Mixture(Block):
    """`up` is the experts' module. `down` is that too, or the shared expert's if it runs later."""

    experts: Experts
    shared: Block | None = None
    shared_gate: nn.Module | None = None
    """A projection to one number, whose sigmoid is the shared expert's weight."""

    def layout(self, layer: int) -> LayerExperts:
        shared_keys = self.shared.keys if self.shared else 0
        return LayerExperts(layer, self.experts.count, self.experts.width, shared_keys)

    @property
    def routed_keys(self) -> int:
        return self.experts.count * self.experts.width

    @property
    def keys(self) -> int:
        return self.routed_keys + (self.shared.keys if self.shared else 0)

    @property
    def width(self) -> int:
        return self.experts.values.shape[2]

    @property
    def device(self) -> torch.device:
        return self.experts.values.device

    @property
    def writer(self) -> nn.Module:
        return self.up

    def values(self, indexes: Tensor | None = None) -> Tensor:
        """A copy, so ask for no more than are needed."""
        indexes = torch.arange(self.keys) if indexes is None else indexes.cpu()
        stacked = self.experts.values
        own = indexes.clamp(max=self.routed_keys - 1).to(stacked.device)
        values = stacked[own // self.experts.width, own % self.experts.width]
        if self.shared:
            rows = (indexes >= self.routed_keys).nonzero()[:, 0]
            values[rows.to(values.device)] = self.shared.values(indexes[rows] - self.routed_keys)
        return values

    def watch(self, see: See, indexes: Tensor | None = None) -> Hooks:
        indexes = torch.arange(self.keys) if indexes is None else indexes.cpu()
        is_routed = indexes < self.routed_keys
        read = self.experts.reader(indexes[is_routed], self.experts.activation)
        own = indexes[~is_routed] - self.routed_keys
        return self._side_by_side(see, read, lambda shared, keep: shared.watch(keep, own))

    def watch_activations(self, see: See) -> Hooks:
        """A key of an expert that the token is not routed to is not active."""
        read = self.experts.reader(torch.arange(self.routed_keys), self.experts.gate)
        return self._side_by_side(see, read, Block.watch_activations)

    def _side_by_side(
        self, see: See, read: Callable[[Routing], Tensor], watch: Callable[[Block, See], Hooks]
    ) -> Hooks:
        held = _Held()

        def show(_: Tensor) -> None:
            parts = held.take()
            m = read(routing := parts["routing"])
            see(torch.cat([m, self._gated(parts["shared"], routing)], 1) if self.shared else m)

        yield from self.watch_routing(partial(held.keep, "routing"))
        if self.shared:
            yield from watch(self.shared, partial(held.keep, "shared"))
        yield Site(self.down, "input").hook(show)

    def watch_routing(self, see: Callable[[Routing], None]) -> Hooks:
        yield self.up.register_forward_pre_hook(lambda _, args: see(Routing(*args)))

    def watch_output(self, see: See) -> Hooks:
        held = _Held()

        def show(_: Tensor) -> None:
            parts = held.take()
            y = parts["routed"]
            see(y + self._gated(parts["shared"], parts["routing"]) if self.shared else y)

        yield from self.watch_routing(partial(held.keep, "routing"))
        yield Site(self.up, "output").hook(partial(held.keep, "routed"))
        if self.shared:
            yield from self.shared.watch_output(partial(held.keep, "shared"))
        yield Site(self.down, "output").hook(show)

    def scale_key(self, index: int, factors: Tensor) -> Hooks:
        if self.shared and index >= self.routed_keys:
            yield from self.shared.scale_key(index - self.routed_keys, factors)
            return
        own = torch.tensor([index])
        read, value = self.experts.reader(own, self.experts.activation), self.values(own)

        def scaled(_: nn.Module, args: tuple[Any, ...], y: Tensor) -> Tensor:
            change = read(Routing(*args)) * (factors.to(y.device)[:, None] - 1)
            return y + change.to(y.dtype) @ value

        yield self.up.register_forward_hook(scaled)

    def _gated(self, shared: Tensor, routing: Routing) -> Tensor:
        """[positions, …] times the shared expert's weight."""
        if self.shared_gate is None:
            return shared
        # The model may not have run the gate yet, and will not in a pass that stops here.
        weight, bias = rows_of(self.shared_gate).T, getattr(self.shared_gate, "bias", None)
        return shared * linear(routing.x, weight, bias).sigmoid()
