"""Running many token sequences through a model as fast as it will go.

Each sequence runs alone, after the start token. There is no vocabulary projection, no padding
where the model can be packed, and an opening that sequences share is computed once.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice, pairwise
from typing import NoReturn, TypeVar

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, Ragged, spans
from mining.errors import UserError
from mining.forward.attention import attending, keylore_attention
from mining.forward.batches import Batch, Packer
from mining.forward.lanes import lane_count, lanes
from mining.forward.transfers import send
from mining.models.discovery import not_finite
from mining.models.hooks import Site, hooked, hooks_set_aside
from mining.models.loading import LoadedModel, is_out_of_memory
from mining.models.mixture import same_routing
from mining.models.proofs import unmoved

T = TypeVar("T")
Sequences = Ragged | Sequence[Sequence[int]]
# Twice this is a little faster, but the heap then fragments and peak memory creeps up.
CPU_BATCH_TOKENS = 640
_GPU_BATCH_TOKENS = 32_768
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size", "attention_window_size")


def forward_passes(
    model: LoadedModel,
    sequences: Sequences,
    *,
    until: Site | None = None,
    before: Callable[[Batch], None] | None = None,
    batch_tokens: int = 0,
) -> Iterator[Batch]:
    """Yield each batch once it has run, for the caller to read what its own hooks caught.

    `before` is told each batch ahead of its pass. The pass ends as it reaches `until`, after
    the caller's hooks there. A pass that runs out of memory is begun again with a smaller
    batch, so hooks must overwrite what they keep. Empty sequences are left out.
    """
    packer = _packer(model, _ragged(sequences), _longest_own(model))

    def begin(batch: Batch) -> Batch:
        if before:
            before(batch)
        return batch

    return _in_turn(model, packer, 0, until, begin, batch_tokens)


def run_passes(
    model: LoadedModel,
    sequences: Sequences,
    until: Site,
    begin: Callable[[Batch], T],
    end: Callable[[T], None],
    batch_tokens: int = 0,
) -> None:
    """Like `forward_passes`, for hooks that can serve several passes at once, as a CPU runs them.

    `begin` is called in the thread that runs the batch. What it returns is given to `end` in this
    thread, in the batches' order, once the pass is certain not to be run again.
    """
    packer = _packer(model, _ragged(sequences), _longest_own(model))
    count, done = lane_count(model.device), 0
    cuts = packer.even_cuts(batch_size(model, batch_tokens), count)

    def run(first: int, beyond: int) -> T:
        batch = packer.batch(first, beyond)
        reader = begin(batch)
        _forward(model, batch)
        return reader

    if count > 1 and len(cuts) > 2:
        with _prepared(model, until, own_attention=True), lanes(count) as pool:
            running = (pool.submit(run, *bounds) for bounds in pairwise(cuts))
            ahead = deque(islice(running, 2 * count))
            for beyond in cuts[1:]:
                error = ahead[0].exception()
                if error and is_out_of_memory(error):
                    break
                ahead.extend(islice(running, 1))
                end(ahead.popleft().result())
                done = beyond
        ahead.clear()
    for reader in _in_turn(model, packer, done, until, begin, batch_tokens):
        end(reader)


def _in_turn(
    model: LoadedModel,
    packer: Packer,
    done: int,
    until: Site | None,
    begin: Callable[[Batch], T],
    batch_tokens: int,
) -> Iterator[T]:
    while done < len(packer):
        size = batch_size(model, batch_tokens)
        batch = packer.batch(done, packer.cut(done, size))
        try:
            reader = begin(batch)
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
        yield reader


def batch_size(model: LoadedModel, wanted: int) -> int:
    """In tokens: `wanted`, or the device's usual size for 0, and less once memory has run out."""
    wanted = wanted or (CPU_BATCH_TOKENS if model.device.type == "cpu" else _GPU_BATCH_TOKENS)
    return min(wanted, model.batch_limit or wanted)


def coefficients(
    model: LoadedModel, sequences: Sequences, keys: Sequence[tuple[int, int]]
) -> list[Array]:
    """For each sequence, the coefficients of these (layer, index) units: [tokens, keys]."""
    ragged = _ragged(sequences)
    found = Ragged(np.zeros((len(ragged.values), len(keys)), np.float32), ragged.starts)
    layers, indexes = np.array(keys, np.int64).reshape(-1, 2).T
    used = np.unique(layers).tolist()
    distinct = {layer: np.unique(indexes[layers == layer], return_inverse=True) for layer in used}
    caught: dict[int, list[Tensor]] = {layer: [] for layer in used}

    def forget(_: Batch) -> None:
        for pieces in caught.values():
            pieces.clear()

    with hooked(
        hook
        for layer, (own, _) in distinct.items()
        for hook in model.units[layer].watch(torch.from_numpy(own), caught[layer].append)
    ):
        until = model.units[max(used, default=min(model.units))].end
        for batch in forward_passes(model, ragged, until=until, before=forget):
            tokens = spans(ragged.starts[batch.sequences], batch.positions.lengths)
            for layer, (_, columns) in distinct.items():
                m = torch.cat(caught[layer], dim=1).float().cpu().numpy()[batch.positions.values]
                found.values[np.ix_(tokens, layers == layer)] = m[:, columns]
    if not np.isfinite(found.values).all():
        raise not_finite(model.spec.name, model.dtype)
    return [found[row] for row in range(len(found))]


def _packer(model: LoadedModel, sequences: Ragged, longest_own: int) -> Packer:
    # A GPU's attention works on 64 queries at a time, however few it is given.
    return Packer(sequences, model.start, longest_own, 32 if model.device.type == "cpu" else 64)


def _ragged(sequences: Sequences) -> Ragged:
    return sequences if isinstance(sequences, Ragged) else Ragged.of(sequences, np.int32)


class _Enough(Exception):
    pass


def _stop(_: Tensor) -> NoReturn:
    raise _Enough


def _run(model: LoadedModel, batch: Batch, until: Site | None) -> None:
    with _prepared(model, until, batch.own_attention):
        _forward(model, batch)


@contextmanager
def _prepared(model: LoadedModel, until: Site | None, own_attention: bool) -> Iterator[None]:
    with (
        hooked([until.hook(_stop)] if until is not None else []),
        keylore_attention(model.base.config) if own_attention else nullcontext(),
    ):
        yield


@torch.no_grad()
def _forward(model: LoadedModel, batch: Batch) -> None:
    inputs = {"input_ids": send(batch.ids, model.device)}
    attention: AbstractContextManager[None] = nullcontext()
    if batch.tree:
        inputs["position_ids"] = send(batch.depths, model.device)
        attention = attending(batch.tree, model.device, model.dtype)
    with attention, suppress(_Enough):
        model.base(**inputs, use_cache=False)


def _longest_own(model: LoadedModel) -> int:
    """Longer sequences need the model's sliding-window mask, or change its state, as in LongRoPE,
    which passes that run side by side must not."""
    config = model.base.config
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [getattr(config, name, None) for name in _WINDOWS]
    limits.append(rope.get("original_max_position_embeddings"))
    longest = min([model.context, *(each for each in limits if isinstance(each, int) and each)])
    if model.packs is None:
        model.packs = agrees_with_plain(model, longest_own=longest) and _keeps_apart(model, longest)
    return longest if model.packs else 0


def agrees_with_plain(
    model: LoadedModel,
    *,
    longest_own: int = 0,
    within: AbstractContextManager[None] | None = None,
) -> bool:
    """Whether a pass that is packed, or runs `within` a context, keeps the last layer's `m`."""
    vocabulary = len(model.base.get_input_embeddings().weight)
    length = min((longest_own or model.context) - 1, 7)
    ids = np.random.default_rng(0).integers(vocabulary, size=(3, length))
    ids[1, :2] = ids[0, :2]
    with hooks_set_aside(model.base):
        plain = _last_coefficients(model, ids, 0)
        try:
            with within or nullcontext():
                fast = _last_coefficients(model, ids, longest_own)
        # An architecture with code of its own may fail on a fast path in any way.
        except Exception:
            return False
    # Some models magnify float32's rounding ten thousand times. A fault is far larger still.
    rounding = max(1e-3, 8 * torch.finfo(model.dtype).eps)
    return bool((fast - plain).norm() <= rounding * plain.norm())


def _keeps_apart(model: LoadedModel, longest_own: int) -> bool:
    """Whether a sequence in a pack is wholly unmoved by the one before it.

    A convolution or a recurrent state, as in Mamba, runs on from one into the next, and may do it
    too faintly for any tolerance that allows for rounding.
    """
    ids = np.arange(2 * min(longest_own - 1, 4)).reshape(2, -1) + 11
    other = np.stack([ids[0] - 8, ids[1]])
    with hooks_set_aside(model.base), same_routing(model.base):
        before, after = (_last_coefficients(model, each, longest_own) for each in (ids, other))
    return unmoved(before[ids.shape[1] :], after[ids.shape[1] :])


def _last_coefficients(model: LoadedModel, ids: Array, longest_own: int) -> Tensor:
    """The last block's `m`, from one batch. [sequences, length] → [sequences × length, keys]"""
    block = next(block for block in reversed(model.blocks) if block.keys)
    batch = _packer(model, Ragged.of(ids.tolist(), np.int32), longest_own).batch(0, len(ids))
    caught: list[Tensor] = []
    with hooked(block.watch(caught.append)):
        _run(model, batch, Site(block.down, "input"))
    return caught[-1].float().cpu()[batch.positions.take(np.argsort(batch.sequences)).values]
