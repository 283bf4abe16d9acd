"""Reading vectors of the residual stream as scores over the vocabulary.

With `E` the output embedding, a direction `d` (a value, or a block's output) reads as
`E·(γ ⊙ centre(d))`, or raw as `E·d`. A residual vector goes through the model's real final norm
and head. How a model ends is found by watching it run, and then checked against its own logits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mining.errors import UserError
from mining.models.blocks import is_projection
from mining.models.hooks import hidden_states, hooked, on_output
from mining.models.loading import LoadedModel
from mining.models.norms import Norm
from mining.models.units import Units

Chunks = Iterator[tuple[slice, Tensor]]
"""Some rows and their scores, which the next chunk of any reading overwrites."""

_CHUNK_SCORES = 2**25
# Wide enough for bfloat16's rounding; a model that is read wrongly misses by far more.
_TOLERANCE = 0.05
_readouts: WeakKeyDictionary[nn.Module, "Readout"] = WeakKeyDictionary()


def readout_for(model: LoadedModel) -> "Readout":
    """The model's readout, made once. Refuses a model whose residual is not a sum of writes."""
    if model.model not in _readouts:
        _readouts[model.model] = Readout(model)
    return _readouts[model.model]


class Readout:
    """Everything is float32, on the device of the model's head."""

    @torch.no_grad()
    def __init__(self, model: LoadedModel) -> None:
        # Only parts of the model are kept, so that the cache above never keeps a model alive.
        self._blocks = model.blocks
        _check_sums_are_kept(model)
        ids = torch.arange(5, 9, device=model.device)[None]
        logits, outputs, tail = _watch(model, ids)
        head = model.model.get_output_embeddings()
        self.unembedding: Tensor = head.weight.detach().float()
        """[vocabulary, d], with a projection before the head (OPT's) folded in."""
        device = self.unembedding.device
        self._head_bias = torch.zeros(len(self.unembedding), device=device)
        if head.bias is not None:
            self._head_bias += head.bias
        between = [module for module in tail if module is not head]
        while between and isinstance(projection := between[-1], nn.Linear):
            if projection.bias is not None:
                self._head_bias += self.unembedding @ projection.bias.to(self.unembedding)
            self.unembedding = self.unembedding @ projection.weight.to(self.unembedding)
            between.pop()
        self._buffer = self.unembedding[:0]
        self._has_head_bias = bool(self._head_bias.any())
        width = outputs[-1].shape[-1]
        if self.unembedding.shape[1] != width:
            raise _not_its_prediction()
        _check_writes_add(model, ids, outputs)
        self.final = Norm(between[0] if between else None, width, device)
        self.post_norms = [Norm(block.norm_after, width, device) for block in model.blocks]
        """By layer: the norm after the feed-forward block, or the identity."""
        config = model.model.config.get_text_config()
        self.soft_cap: float | None = getattr(config, "final_logit_softcapping", None)
        self.logit_scale = 1.0
        """What the head's output is multiplied by, as in Cohere and Granite."""
        self._fit_logit_scale(outputs[-1], logits.to(self.unembedding))

    def _fit_logit_scale(self, output: Tensor, logits: Tensor) -> None:
        if not self.soft_cap:
            self.logit_scale = _factor(self.residual(output), logits)
        if not _close(self.residual(output), logits):
            raise _not_its_prediction()

    def values(self, layer: int, indices: Sequence[int] | slice = slice(None)) -> Tensor:
        """Values as they reach the residual: through the gain of any norm after the block.

        → [keys, d]
        """
        block = self._blocks[layer]
        chosen = indices if isinstance(indices, slice) else list(indices)
        values = block.values(torch.arange(block.keys)[chosen])
        return self.post_norms[layer].linear(values) * block.scale

    def unit_values(self, units: Units, layer: int, indexes: Sequence[int]) -> Tensor:
        """`values`, for a layer's units of any kind. → [units, d]"""
        values = units.values(torch.tensor(indexes, dtype=torch.int64))
        if not units.before_block_norm:
            return values.to(self.unembedding)
        return self.post_norms[layer].linear(values) * self._blocks[layer].scale

    def direction(
        self, directions: Tensor, readout: str = "normed", *, out: Tensor | None = None
    ) -> Tensor:
        """Scores of values or blocks' outputs, `normed` or `raw`. [..., d] → [..., vocabulary]"""
        directions = directions.to(self.unembedding)
        if readout != "raw":
            directions = self.final.linear(directions)
        return torch.matmul(directions, self.unembedding.T, out=out)

    def residual(
        self, vectors: Tensor, *, capped: bool = True, out: Tensor | None = None
    ) -> Tensor:
        """The logits that the model would give if it ended here. [..., d] → [..., vocabulary]"""
        logits = torch.matmul(self.final(vectors), self.unembedding.T, out=out)
        if self._has_head_bias:
            logits += self._head_bias
        if self.logit_scale != 1:
            logits *= self.logit_scale
        if capped and self.soft_cap:
            logits.div_(self.soft_cap).tanh_().mul_(self.soft_cap)
        return logits

    def directions_in_chunks(self, directions: Tensor, readout: str) -> Chunks:
        """`direction` for any number of rows, in bounded memory."""
        return self._in_chunks(directions, partial(self.direction, readout=readout))

    def residuals_in_chunks(self, vectors: Tensor) -> Chunks:
        """`residual` for any number of rows, in bounded memory."""
        return self._in_chunks(vectors, self.residual)

    def _in_chunks(self, vectors: Tensor, read: Callable[..., Tensor]) -> Chunks:
        size = len(self.unembedding)
        step = max(1, min(len(vectors), _CHUNK_SCORES // size))
        # One buffer serves every chunk: fresh pages would cost a large part of the product's time.
        if len(self._buffer) < step:
            self._buffer = self.unembedding.new_empty(step, size)
        for start in range(0, len(vectors), step):
            rows = vectors[start : start + step]
            yield slice(start, start + step), read(rows, out=self._buffer[: len(rows)])

    def attribution_direction(self, token: int, final_residual: Tensor) -> Tensor:
        """`u` such that `write · u` is a write's share of the token's centred logit.

        The final norm's scale is held at its value for `final_residual`, the last layer's
        output. The shares of all writes, and `bias_logits` centred, sum to the centred logit
        before any soft cap. [..., d] → [..., d]
        """
        direction = (self.unembedding[token] - self.unembedding.mean(0)) * self.final.gain
        if self.final.centres:
            direction = direction - direction.mean()
        return direction * self.final.scale(final_residual) * self.logit_scale

    def bias_logits(self) -> Tensor:
        """What the final norm's and the head's biases add to every prediction. → [vocabulary]"""
        return (self.unembedding @ self.final.bias + self._head_bias) * self.logit_scale


def _watch(model: LoadedModel, ids: Tensor) -> tuple[Tensor, list[Tensor], list[nn.Module]]:
    """The last position's logits and layer outputs, and the modules run after the last layer."""
    outputs: list[Tensor] = []
    tail: list[nn.Module] = []

    def after_layer(output: Tensor) -> None:
        outputs.append(hidden_states(output)[0, -1].float().clone())
        tail.clear()

    def after_leaf(module: nn.Module, _output: Tensor) -> None:
        if not isinstance(module, nn.Dropout | nn.Identity):
            tail.append(module)

    leaves = [module for module in model.model.modules() if not list(module.children())]
    with (
        hooked(on_output(leaf, partial(after_leaf, leaf)) for leaf in leaves),
        hooked(on_output(block.layer, after_layer) for block in model.blocks),
    ):
        logits = model.model(input_ids=ids, use_cache=False).logits[0, -1]
    return logits, outputs, tail


def _check_writes_add(model: LoadedModel, ids: Tensor, outputs: list[Tensor]) -> None:
    """Check that `o = r + y`: what is added to a block's output must reach the layer's unbent.

    Row 0 of one batch is left alone, and row `l + 1` is nudged in layer `l`.
    """
    rows = len(model.blocks) + 1
    noise = torch.randn(outputs[0].shape, generator=torch.Generator().manual_seed(0))
    nudges = [noise.to(output) * (1 + output.square().mean().sqrt()) for output in outputs]
    moved: dict[int, Tensor] = {}

    def nudge(layer: int, y: Tensor) -> Tensor:
        nudged = y.reshape(rows, -1, y.shape[-1]).clone()
        nudged[layer + 1, -1] += nudges[layer].to(y)
        return nudged.reshape(y.shape)

    def note(layer: int, output: Tensor) -> None:
        last = hidden_states(output)[:, -1].float()
        moved[layer] = last[layer + 1] - last[0]

    blocks = [(at, b) for at, b in enumerate(model.blocks) if b.keys and not b.residual_reader]
    with (
        hooked(on_output(b.norm_after or b.writer, partial(nudge, layer)) for layer, b in blocks),
        hooked(on_output(b.layer, partial(note, layer)) for layer, b in blocks),
    ):
        model.base(input_ids=ids.repeat(rows, 1), use_cache=False)

    for layer, block in blocks:
        if not _close(moved[layer], block.scale * nudges[layer]):
            raise _not_a_sum(layer)


def _check_sums_are_kept(model: LoadedModel) -> None:
    """A projection that reads the sum, as in Gemma 4, is one more writer, and bends nothing."""
    for layer, block in enumerate(model.blocks):
        if block.residual_reader is not None and not is_projection(block.residual_reader):
            raise _not_a_sum(layer)


def _not_a_sum(layer: int) -> UserError:
    return UserError(
        f"In layer {layer} of this model the feed-forward block's output is not simply added to "
        "the residual: a norm follows the sum, as in OPT-350m, or another step, as in Gemma 3n. "
        "Values and blocks therefore cannot be read as predictions. Mining and ablation still work."
    )


def _not_its_prediction() -> UserError:
    return UserError(
        "This model's last layer, read through its final norm and head, does not give its own "
        "prediction, so its layers cannot be read as predictions."
    )


def _factor(source: Tensor, target: Tensor) -> float:
    """The number that best turns `source` into `target`; exactly 1 if it is 1 within rounding."""
    factor = float(source @ target / (source @ source))
    return 1.0 if abs(factor - 1) < 0.02 else factor


def _close(found: Tensor, wanted: Tensor) -> bool:
    return bool((found - wanted).norm() <= _TOLERANCE * wanted.norm())
