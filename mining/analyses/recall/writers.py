"""How each layer's attention reaches the residual, found by watching a few tokens go through."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mining.analyses.heads import Heads, watch_heads
from mining.errors import UserError
from mining.models.blocks import is_projection
from mining.models.hooks import Call, hooked, on_input, traced
from mining.models.loading import LoadedModel
from mining.models.norms import Norm


@dataclass(frozen=True)
class AttentionWriter:
    projection: nn.Module
    """The output projection: its input is the heads' outputs, side by side."""
    norm: Norm
    """A norm between it and the residual, as in Gemma 2, or else the identity."""
    value_bias: Tensor
    """[heads, head width]"""


_found: WeakKeyDictionary[nn.Module, list[AttentionWriter]] = WeakKeyDictionary()


def attention_writers(model: LoadedModel, device: torch.device) -> list[AttentionWriter]:
    if model.model not in _found:
        _found[model.model] = _find(model, device)
    return _found[model.model]


def _find(model: LoadedModel, device: torch.device) -> list[AttentionWriter]:
    ids = torch.tensor([[5, 6, 7]])
    seen: list[Heads] = []
    with traced(model.base) as calls:
        watch_heads(model, ids, seen.append, finish=True)
    # With nothing coming into any projection, a value is its bias.
    blank: list[Heads] = []
    projections = [m for block in model.blocks for m in block.layer.modules() if is_projection(m)]
    with hooked(on_input(projection, torch.zeros_like) for projection in projections):
        watch_heads(model, ids[:, :1], blank.append)

    writers = []
    for block, heads, empty in zip(model.blocks, seen, blank, strict=True):
        inside = set(block.layer.modules())
        own = [call for call in calls if call.module in inside]
        readers = _readers(own, heads.output.transpose(1, 2))
        found = next((call for call in readers if is_projection(call.module)), None)
        if found is None:
            raise UserError(
                f"Recall cannot be attributed in “{model.spec.name}”: in layer {heads.layer} the "
                "heads' outputs do not go straight into an output projection."
            )
        after = (call.module for call in _readers(own, found.output))
        norm = next((module for module in after if "Norm" in type(module).__name__), None)
        bias = empty.values[0, :, 0].float()
        writers.append(
            AttentionWriter(found.module, Norm(norm, found.output.shape[-1], device), bias)
        )
    return writers


def _readers(calls: list[Call], tensor: Tensor) -> list[Call]:
    flat = tensor.flatten()
    return [call for call in calls if torch.equal(call.input.flatten().to(flat.device), flat)]
