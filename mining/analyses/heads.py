"""Watching every attention head at work, in any architecture.

Eager attention is always a product (queries × keys), a softmax, and a second product (weights ×
values). Catching those three as torch runs them gives the queries and keys as they really are:
after rotary positions and any norm, and with shared key-value heads already matched to their
query heads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mining.errors import UserError
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel

_PRODUCTS = {"matmul", "__matmul__", "bmm", "baddbmm"}


@dataclass(frozen=True)
class Heads:
    """One layer's heads. With a cache, there are fewer targets (which attend) than sources."""

    layer: int
    queries: Tensor
    """[batch, heads, targets, head width]"""
    keys: Tensor
    """[batch, heads, sources, head width]"""
    scores: Tensor
    """[batch, heads, targets, sources]: the softmax's input."""
    weights: Tensor
    """[batch, heads, targets, sources]"""
    values: Tensor
    """[batch, heads, sources, head width]"""
    output: Tensor
    """[batch, heads, targets, head width]. Changing it in place changes the rest of the pass."""


class _Enough(Exception):
    """The last layer's heads have been seen."""


@torch.no_grad()
def watch_heads(
    model: LoadedModel,
    ids: Tensor,
    watcher: Callable[[Heads], None],
    *,
    finish: bool = False,
    **cache: Any,
) -> None:
    """Run `ids` [batch, tokens], showing `watcher` each layer. `finish` runs on to the end."""
    layers = len(model.blocks)

    def show(heads: Heads) -> None:
        if heads.scores.shape != heads.weights.shape:
            raise UserError(
                f"The attention of “{model.spec.name}” cannot be read: its heads give part of "
                "their attention to a sink, which is no token, so their weights do not sum to 1."
            )
        if heads.layer < layers:
            watcher(heads)
        if heads.layer == layers - 1:
            # A NaN anywhere earlier has spread to here.
            if not heads.output.isfinite().all():
                raise not_finite(model.spec.name, model.dtype)
            if not finish:
                raise _Enough

    tap = _Tap(show)
    try:
        with tap:
            model.base(input_ids=ids.to(model.device), use_cache=bool(cache), **cache)
    except _Enough:
        return
    if tap.seen != layers:
        raise UserError(
            f"The attention of “{model.spec.name}” cannot be read: its {layers} layers do not "
            "each hold one softmax attention."
        )


class _Tap(TorchFunctionMode):
    def __init__(self, watcher: Callable[[Heads], None]) -> None:
        self._watcher = watcher
        self._factors: list[Tensor] = []
        self._scores: Tensor | None = None
        self.seen = 0

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        if name == "softmax" and self._factors and result.ndim == 4:
            self._scores = args[0]
        elif name in _PRODUCTS:
            factors = [each for each in (*args, *kwargs.values()) if isinstance(each, Tensor)][-2:]
            if self._scores is None:
                self._factors = factors
            else:
                self._show(self._scores, factors, result)
        return result

    def _show(self, scores: Tensor, factors: list[Tensor], output: Tensor) -> None:
        batch, heads = scores.shape[:2]

        def by_head(tensor: Tensor) -> Tensor:
            # BLOOM folds heads into the batch, and Falcon lets one key-value head broadcast.
            return tensor.reshape(batch, -1, *tensor.shape[-2:]).expand(-1, heads, -1, -1)

        queries, keys, weights, values = map(by_head, (*self._factors, *factors))
        output = output.view(batch, heads, *output.shape[-2:])
        self._factors, self._scores = [], None
        self.seen += 1
        self._watcher(Heads(self.seen - 1, queries, keys.mT, scores, weights, values, output))
