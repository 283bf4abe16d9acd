"""Direct logit attribution: what each component writes to the last position, read as a logit.

With the final norm's scale held at its real value, the centred logit is linear in the residual:

    centred logit = u · (embedding + Σ heads + Σ feed-forward blocks + biases) + final biases
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from mining.analyses.heads import Heads, watch_heads
from mining.analyses.recall.prompts import Prompt
from mining.analyses.recall.shape import GROUPS
from mining.analyses.recall.writers import attention_writers
from mining.errors import UserError
from mining.models.blocks import rows_of
from mining.models.hooks import hidden_states, hooked, on_input, on_output
from mining.models.loading import LoadedModel
from mining.models.norms import Norm
from mining.models.readout import readout_for


@dataclass
class Trace:
    """The last position of each row, in float32. Lists run over layers."""

    sourced: list[Tensor] = field(default_factory=list)
    """[rows, heads, groups, head width]: Σ α·(value − its bias) over each group's tokens."""
    attended: list[Tensor] = field(default_factory=list)
    """[rows, d]: the output projection's output."""
    coefficients: list[Tensor] = field(default_factory=list)
    """[rows, keys]"""
    recalled: list[Tensor] = field(default_factory=list)
    """[rows, d]: the down projection's output."""
    ends: list[Tensor] = field(default_factory=list)
    """[rows, d], twice: the residual before the first layer and after the last."""

    def select(self, rows: slice) -> "Trace":
        return Trace(*([each[rows] for each in getattr(self, f.name)] for f in fields(self)))


@dataclass(frozen=True)
class Attribution:
    embeddings: Tensor
    biases: Tensor
    """[rows]"""
    heads: Tensor
    """[rows, layers, heads, groups]"""
    mlps: Tensor
    """[rows, layers]: each block's keys and its own bias."""
    keys: Tensor
    coefficients: Tensor
    """[rows, layers, keys]"""
    logits: Tensor
    """[rows, vocabulary], centred."""
    error: float
    """The most by which a row's parts miss its centred logit."""


class Attributor:
    """Prompts in one call must have the same number of tokens."""

    def __init__(self, model: LoadedModel) -> None:
        self.model, self.readout = model, readout_for(model)
        unembedding = self.readout.unembedding
        self.device = unembedding.device
        self.writers = attention_writers(model, self.device)
        self._mean_row = unembedding.mean(0)
        self._final_biases = _centred(self.readout.bias_logits())

    def trace(self, prompts: Sequence[Prompt]) -> Trace:
        return self._run(*_tensors(prompts), None, {})

    @torch.no_grad()
    def trace_without(self, prompts: Sequence[Prompt], removed: Tensor) -> Trace:
        """Run each prompt once for each of `removed` [variants, layers, heads, groups].

        Where it is 1, the head's write from that group to the last position is taken away, and
        later layers answer to the loss. Earlier positions are untouched, so they run only once.
        Row `p · variants + v` is variant `v` of prompt `p`.
        """
        ids, groups = _tensors(prompts)
        cache = {}
        if ids.shape[1] > 1:
            before = self.model.base(input_ids=ids[:, :-1].to(self.model.device), use_cache=True)
            # The argument has the output field's name, which differs between library versions.
            cache = {name: each for name, each in before.items() if isinstance(each, Cache)}
        for each in cache.values():
            each.batch_repeat_interleave(len(removed))
        ids, groups = (each.repeat_interleave(len(removed), dim=0) for each in (ids, groups))
        rows = removed.repeat(len(prompts), 1, 1, 1)
        return self._run(ids[:, -1:] if cache else ids, groups, rows, cache)

    def _run(
        self, ids: Tensor, groups: Tensor, removed: Tensor | None, cache: dict[str, Any]
    ) -> Trace:
        trace = Trace()

        def keep(into: list[Tensor]) -> Any:
            def note(states: Any) -> None:
                last = hidden_states(states).reshape(*ids.shape, -1)[:, -1]
                into.append(last.to(self.device, torch.float32, copy=True))

            return note

        def watch(heads: Heads) -> None:
            weights = heads.weights[:, :, -1].float()
            values = heads.values.float() - self.writers[heads.layer].value_bias[:, None]
            # A sliding window's cache holds only the latest sources.
            belongs = groups[:, -weights.shape[-1] :].to(weights)
            sourced = torch.einsum("bhs,bsg,bhsw->bhgw", weights, belongs, values)
            trace.sourced.append(sourced.to(self.device))
            if removed is not None:
                lost = (sourced * removed[:, heads.layer, ..., None].to(sourced)).sum(2)
                heads.output[:, :, -1] -= lost.to(heads.output)

        blocks = self.model.blocks
        hooks = [
            on_input(blocks[0].layer, keep(trace.ends)),
            on_output(blocks[-1].layer, keep(trace.ends)),
            *(on_output(writer.projection, keep(trace.attended)) for writer in self.writers),
            *(hook for block in blocks for hook in block.watch(keep(trace.coefficients))),
            *(hook for block in blocks for hook in block.watch_output(keep(trace.recalled))),
        ]
        with hooked(hooks):
            watch_heads(self.model, ids, watch, finish=True, **cache)
        return trace

    def logits(self, trace: Trace) -> Tensor:
        """Centred, and before any soft cap. → [rows, vocabulary]"""
        return _centred(self.readout.residual(trace.ends[-1], capped=False))

    def attribute(self, trace: Trace, targets: Tensor) -> Attribution:
        readout = self.readout
        rows = (readout.unembedding[targets] - self._mean_row) * readout.logit_scale
        u = _pulled_back(readout.final, trace.ends[-1], rows)
        biases = self._final_biases[targets]
        heads, keys, mlps = [], [], []
        for layer, (block, writer) in enumerate(zip(self.model.blocks, self.writers, strict=True)):
            post = readout.post_norms[layer]
            at_heads = _pulled_back(writer.norm, trace.attended[layer], u * block.scale)
            at_keys = _pulled_back(post, trace.recalled[layer], u * block.scale)
            by_head = (at_heads @ rows_of(writer.projection).to(u).T).view(
                -1, *writer.value_bias.shape
            )
            heads.append(torch.einsum("bhgw,bhw->bhg", trace.sourced[layer], by_head))
            keys.append(trace.coefficients[layer] * (at_keys @ block.values().to(u).T))
            biases = biases + (by_head * writer.value_bias.to(u)).sum((1, 2))
            biases += u @ (writer.norm.bias + post.bias) * block.scale
            if isinstance(writer.projection.bias, Tensor):
                biases += at_heads @ writer.projection.bias.to(u)
            mlps.append((trace.recalled[layer] * at_keys).sum(-1))
        embeddings = (trace.ends[0] * u).sum(-1)
        by_source, by_block = torch.stack(heads, 1), torch.stack(mlps, 1)
        logits = self.logits(trace)
        parts = [embeddings[:, None], biases[:, None], by_source.flatten(1), by_block]
        error = self._check(torch.cat(parts, 1), logits.gather(1, targets[:, None])[:, 0])
        by_key = _by_layer(keys), _by_layer(trace.coefficients)
        return Attribution(embeddings, biases, by_source, by_block, *by_key, logits, error)

    def _check(self, parts: Tensor, centred: Tensor) -> float:
        parts, centred = parts.cpu(), centred.cpu()  # Not every device has float64.
        errors = (parts.double().sum(1) - centred).abs()
        rounding = 4 * torch.finfo(self.model.dtype).eps * parts.abs().sum(1)
        if not (errors <= 0.01 + rounding).all():
            raise UserError(
                f"Recall cannot be attributed in “{self.model.spec.name}”: its embeddings, heads, "
                f"feed-forward blocks and biases miss its logit by {errors.max():.3g}, so its "
                "residual is not a plain sum of their writes."
            )
        return float(errors.max())

    def write_of_heads(self, trace: Trace, chosen: Sequence[tuple[int, int]]) -> Tensor:
        """What these heads alone add to the residual. → [rows, d]"""
        write = torch.zeros_like(trace.ends[0])
        for layer, head in chosen:
            writer = self.writers[layer]
            matrix = rows_of(writer.projection).unflatten(0, writer.value_bias.shape)[head]
            own = trace.sourced[layer][:, head].sum(1) @ matrix.to(write)
            write += _held(writer.norm, trace.attended[layer], own) * self.model.blocks[layer].scale
        return write

    def write_of_blocks(self, trace: Trace) -> Tensor:
        """Likewise for all feed-forward blocks."""
        write = torch.zeros_like(trace.ends[0])
        for block, post, y in zip(
            self.model.blocks, self.readout.post_norms, trace.recalled, strict=True
        ):
            write += _held(post, y, y) * block.scale
        return write

    def read(self, trace: Trace, writes: Sequence[Tensor]) -> Tensor:
        """What each write gives every token, centred. → [rows, writes, vocabulary]"""
        held = [_held(self.readout.final, trace.ends[-1], write) for write in writes]
        normed = torch.stack(held, dim=1) * self.readout.logit_scale
        return _centred(normed @ self.readout.unembedding.T)


def _held(norm: Norm, whole: Tensor, part: Tensor) -> Tensor:
    """A part of a norm's input, taken through it at the scale that the whole input has."""
    return norm.linear(part) * norm.scale(whole)


def _pulled_back(norm: Norm, whole: Tensor, direction: Tensor) -> Tensor:
    """The `v` for which `part · v = _held(norm, whole, part) · direction`."""
    pulled = direction * norm.gain * norm.scale(whole)
    return _centred(pulled) if norm.centres else pulled


def _centred(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(-1, keepdim=True)


def _by_layer(layers: list[Tensor]) -> Tensor:
    """[rows, keys] for each layer → [rows, layers, keys], with zeros where a layer has fewer."""
    width = max(layer.shape[1] for layer in layers)
    padded = [torch.nn.functional.pad(layer, (0, width - layer.shape[1])) for layer in layers]
    return torch.stack(padded, 1)


def _tensors(prompts: Sequence[Prompt]) -> tuple[Tensor, Tensor]:
    groups = torch.tensor([prompt.groups for prompt in prompts])
    ids = torch.tensor([prompt.ids for prompt in prompts])
    return ids, torch.nn.functional.one_hot(groups, len(GROUPS))
