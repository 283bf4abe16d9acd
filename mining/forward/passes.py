"""Running many token sequences through a model as fast as it will go.

Each sequence runs alone, after the start token. There is no vocabulary projection, no padding
where the model can be packed, and an opening that sequences share is computed once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from mining.arrays import Array, Ragged, spans
from mining.errors import UserError
from mining.forward.attention import packed_attention
from mining.forward.batches import Batch, Packer
from mining.models.discovery import not_finite
from mining.models.hooks import hooked, hooks_set_aside, on_input
from mining.models.loading import LoadedModel, is_out_of_memory

Sequences = Ragged | Sequence[Sequence[int]]
# Twice this is a little faster, but the heap then fragments and peak memory creeps up.
CPU_BATCH_TOKENS = 640
_GPU_BATCH_TOKENS = 32_768
_LONGEST_PACKED = 256
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size", "attention_window_size")


def forward_passes(
    model: LoadedModel,
    sequences: Sequences,
    *,
    until: nn.Module | None = None,
    before: Callable[[Batch], None] | None = None,
    batch_tokens: int = 0,
) -> Iterator[Batch]:
    """Yield each batch once it has run, for the caller to read what its own hooks caught.

    `before` is told each batch ahead of its pass. The pass ends as `until` is about to run, after
    the caller's hooks on its input. A pass that runs out of memory is begun again with a smaller
    batch, so hooks must overwrite what they keep. Empty sequences are left out.
    """
    packer = Packer(_ragged(sequences), model.start, _longest_packed(model))
    done = 0
    while done < len(packer):
        size = batch_size(model, batch_tokens)
        batch = packer.batch(done, size)
        try:
            if before:
                before(batch)
            _run(model, batch, until)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(batch.sequences) == 1:
                raise UserError(
                    f"“{model.spec.name}” ran out of memory on one sentence of {batch.ids.size:,} "
                    "tokens. Free the device, or try bfloat16."
                ) from error
            model.batch_limit = max(min(batch.ids.size, size) // 2, 1)
            continue
        done += len(batch.sequences)
        yield batch


def batch_size(model: LoadedModel, wanted: int) -> int:
    """In tokens: `wanted`, or the device's usual size for 0, and less once memory has run out."""
    wanted = wanted or (CPU_BATCH_TOKENS if model.device.type == "cpu" else _GPU_BATCH_TOKENS)
    return min(wanted, model.batch_limit or wanted)


def coefficients(
    model: LoadedModel, sequences: Sequences, keys: Sequence[tuple[int, int]]
) -> list[Array]:
    """For each sequence, the coefficients of these (layer, index) keys: [tokens, keys]."""
    ragged = _ragged(sequences)
    found = Ragged(np.zeros((len(ragged.values), len(keys)), np.float32), ragged.starts)
    layers, indexes = np.array(keys, np.int64).reshape(-1, 2).T
    caught: dict[int, Tensor] = {}

    def catch(layer: int, m: Tensor) -> None:
        caught[layer] = m.flatten(0, -2)[:, torch.from_numpy(indexes[layers == layer])]

    used = np.unique(layers).tolist()
    with hooked(on_input(model.blocks[layer].down, partial(catch, layer)) for layer in used):
        until = model.blocks[max(used, default=0)].down
        for batch in forward_passes(model, ragged, until=until):
            tokens = spans(ragged.starts[batch.sequences], batch.positions.lengths)
            for layer in used:
                m = caught[layer].float().cpu().numpy()[batch.positions.values]
                found.values[np.ix_(tokens, layers == layer)] = m
    if not np.isfinite(found.values).all():
        raise not_finite(model.spec.name, model.dtype)
    return [found[row] for row in range(len(found))]


def _ragged(sequences: Sequences) -> Ragged:
    return sequences if isinstance(sequences, Ragged) else Ragged.of(sequences, np.int32)


class _Enough(Exception):
    pass


def _stop(_: Tensor) -> NoReturn:
    raise _Enough


@torch.no_grad()
def _run(model: LoadedModel, batch: Batch, until: nn.Module | None) -> None:
    inputs = {"input_ids": torch.from_numpy(batch.ids).to(model.device, non_blocking=True)}
    attention: AbstractContextManager[None] = nullcontext()
    if batch.tree:
        inputs["position_ids"] = torch.from_numpy(batch.depths).to(model.device, non_blocking=True)
        attention = packed_attention(model.base.config, batch.tree, model.device, model.dtype)
    with (
        hooked([on_input(until, _stop)] if until is not None else []),
        attention,
        suppress(_Enough),
    ):
        model.base(**inputs, use_cache=False)


def _longest_packed(model: LoadedModel) -> int:
    """Longer sequences run in padded rows, under the model's own sliding-window mask."""
    windows = [getattr(model.base.config, name, None) for name in _WINDOWS]
    longest = min(
        [_LONGEST_PACKED, model.context, *(w for w in windows if isinstance(w, int) and w)]
    )
    if model.packs is None:
        rounding = max(1e-3, 8 * torch.finfo(model.dtype).eps)
        model.packs = agrees_with_plain(model, rounding, longest_packed=longest)
    return longest if model.packs else 0


def agrees_with_plain(
    model: LoadedModel,
    rounding: float,
    *,
    longest_packed: int = 0,
    within: AbstractContextManager[None] | None = None,
) -> bool:
    """Whether a pass that is packed, or runs `within` a context, keeps the last layer's `m`."""
    vocabulary = len(model.base.get_input_embeddings().weight)
    length = min((longest_packed or model.context) - 1, 7)
    ids = np.random.default_rng(0).integers(vocabulary, size=(3, length))
    ids[1, :2] = ids[0, :2]
    sequences, last = Ragged.of(ids.tolist(), np.int32), model.blocks[-1].down
    caught: list[Tensor] = []

    def run(longest: int) -> Tensor:
        batch = Packer(sequences, model.start, longest).batch(0, 64)
        _run(model, batch, last)
        rows = batch.positions.take(np.argsort(batch.sequences)).values
        return caught[-1].flatten(0, -2).float().cpu()[rows]

    with hooks_set_aside(model.base), hooked([on_input(last, caught.append)]):
        plain = run(0)
        try:
            with within or nullcontext():
                fast = run(longest_packed)
        # An architecture with code of its own may fail on a fast path in any way.
        except Exception:
            return False
    return bool((fast - plain).norm() <= rounding * plain.norm())
