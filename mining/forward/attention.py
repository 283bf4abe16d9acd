"""Attention over a pack or plain causal rows, plugged in through transformers' interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from mining.forward.batches import Tree
from mining.forward.transfers import send

_NAME = "keylore_packed"


class _Layout:
    def __init__(self, tree: Tree, device: torch.device, dtype: torch.dtype) -> None:
        queries, keys, reach = (
            send(array, device) for array in (tree.queries, tree.keys, tree.reach)
        )
        self.chunks = len(queries)
        self.queries, self.keys = queries.flatten(), keys.flatten()
        sees = (keys[:, None] <= queries[..., None]) & (queries[..., None] <= reach[:, None])
        self.mask = torch.where(sees, 0.0, -torch.inf).to(dtype)[:, None]
        """[chunks, 1, queries, keys]"""

    def chunked(self, states: Tensor, positions: Tensor) -> Tensor:
        """[1, heads, positions, d] → [chunks, heads, the chunk's positions, d]"""
        positions = positions.to(states.device)
        # Where a position's heads do not lie side by side, a CPU gathers faster head by head.
        if states.is_cpu and states.stride(1) != states.shape[-1]:
            heads = states[0].index_select(1, positions)
            return torch.unflatten(heads, 1, (self.chunks, -1)).transpose(0, 1)
        rows = states[0].transpose(0, 1).index_select(0, positions)
        return torch.unflatten(rows, 0, (self.chunks, -1)).transpose(1, 2)


_layout: ContextVar[_Layout | None] = ContextVar("layout", default=None)


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    tensors = {name for name, given in others.items() if isinstance(given, Tensor)}
    if attention_mask is not None or tensors - {"position_ids", "cache_position"}:
        raise NotImplementedError("This attention takes a bias or a mask that a pack would lose.")
    if (layout := _layout.get()) is None:
        return _weighted(query, key, value, None, scaling, softcap), None
    q = layout.chunked(query, layout.queries)
    k, v = layout.chunked(key, layout.keys), layout.chunked(value, layout.keys)
    out = _weighted(q, k, v, layout.mask.to(q), scaling, softcap)
    return out.flatten(0, 1)[None, : query.shape[2]], None


def _weighted(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float | None, softcap: float | None
) -> Tensor:
    """[rows, heads, positions, d] each → [rows, positions, heads, d]. With no mask, causal."""
    # Given a mask, only a CPU's fast attention lets heads share their keys and values.
    if (group := q.shape[1] // k.shape[1]) > 1 and (softcap is not None or not q.is_cpu):
        k, v = k.repeat_interleave(group, dim=1), v.repeat_interleave(group, dim=1)
    if softcap is None:
        shares = k.shape[1] < q.shape[1]
        out = scaled_dot_product_attention(
            q, k, v, mask, is_causal=mask is None, scale=scale, enable_gqa=shares
        )
        return out.transpose(1, 2)
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    if mask is None:
        mask = scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
    scores = torch.tanh(scores / softcap) * softcap + mask
    return (scores.softmax(dim=-1, dtype=torch.float32).to(v.dtype) @ v).transpose(1, 2)


AttentionInterface.register(_NAME, _attend)


@contextmanager
def keylore_attention(config: Any) -> Iterator[None]:
    """In this block the model takes a pack inside `attending`, and otherwise unmasked rows."""
    before, config._attn_implementation = config._attn_implementation, _NAME
    try:
        yield
    finally:
        config._attn_implementation = before


@contextmanager
def attending(tree: Tree, device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """The pack that this thread is running."""
    token = _layout.set(_Layout(tree, device, dtype))
    try:
        yield
    finally:
        _layout.reset(token)
