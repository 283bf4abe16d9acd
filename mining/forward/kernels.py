"""Faster arithmetic for a model's own modules, on an x86 CPU in float32."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import pi, sqrt
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mining.forward.passes import CPU_BATCH_TOKENS, agrees_with_plain
from mining.models.blocks import is_projection, rows_of
from mining.models.loading import LoadedModel

Kernels = dict[nn.Module, Callable[[Tensor], Tensor]]
"""What stands in for each module's `forward`."""

_MOST_COPIED_BYTES = 2**31
# A model that magnifies rounding past this, as Pythia does, keeps the usual arithmetic.
_ROUNDING = 1e-5
_CACHED = 2**16
_GELU_SLOPE = 2 * sqrt(2 / pi)
_GELU_CUBIC = 0.044715
_proved: WeakKeyDictionary[LoadedModel, Kernels] = WeakKeyDictionary()


@contextmanager
def fast_kernels(model: LoadedModel) -> Iterator[None]:
    """Use them in this block, if they give what a plain pass gives on this model."""
    if model not in _proved:
        kernels = _kernels(model)
        agrees = kernels and agrees_with_plain(model, _ROUNDING, within=_standing_in(kernels))
        _proved[model] = kernels if agrees else {}
    with _standing_in(_proved[model]):
        yield


@contextmanager
def _standing_in(kernels: Kernels) -> Iterator[None]:
    for module, kernel in kernels.items():
        module.forward = kernel
    try:
        yield
    finally:
        for module in kernels:
            del module.forward


def _kernels(model: LoadedModel) -> Kernels:
    usable = model.device.type == "cpu" and model.dtype == torch.float32
    if not usable or model.spec.device_map or not hasattr(torch.ops.mkl, "_mkl_linear"):
        return {}
    parts = [part for block in model.blocks for part in block.layer.modules()]
    kernels: Kernels = {
        part: _gelu for part in parts if isinstance(part, nn.GELU) and part.approximate == "tanh"
    }
    # A packed weight is a second copy, which a large model has no room for.
    room = _MOST_COPIED_BYTES
    for part in filter(is_projection, parts):
        weight = rows_of(part).T
        if (room := room - weight.nbytes) >= 0:
            packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.contiguous(), CPU_BATCH_TOKENS)
            kernels[part] = partial(_product, packed, weight, getattr(part, "bias", None))
    return kernels


def _product(packed: Tensor, weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """MKL otherwise lays a weight out afresh for every product. One layout serves any batch."""
    product: Tensor = torch.ops.mkl._mkl_linear(x, packed, weight, bias, x.shape[:-1].numel())
    return product


def _gelu(x: Tensor) -> Tensor:
    """½x·(1 + tanh u) = x·σ(2u), in place and in pieces that stay in the cache."""
    slope = x.new_tensor(_GELU_SLOPE)
    for piece in x.split(max(_CACHED * torch.get_num_threads() // x.shape[-1], 1), dim=-2):
        factor = torch.addcmul(slope, piece, piece, value=_GELU_SLOPE * _GELU_CUBIC)
        piece.mul_(factor.mul_(piece).sigmoid_())
    return x
