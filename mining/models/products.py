"""A projection's matrix product on a CPU, by whichever library is fastest on this machine.

MKL and oneDNN lay a weight out afresh for every product, unless it is packed once. torch reaches
packed weights only through private operators, so the public product is always one of the choices,
and is what is left where those operators are missing or fail.
"""

import os
import platform
import time
from collections.abc import Callable
from functools import cache, partial
from math import pi, sqrt

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from torch import Tensor
from torch.nn.functional import gelu, linear, silu

from mining.errors import UserError

Product = Callable[[Tensor], Tensor]
"""[..., inputs] → [..., outputs]"""
Library = Callable[[Tensor, Tensor | None, str], Product]
"""Given a weight [outputs, inputs], a bias [outputs], and which of ACTIVATIONS follows."""

_USUAL_ROWS = 640
_TRIALS = 5
# A library must win by this much to be worth a second copy of the weights.
_MARGIN = 1.05
_CACHED = 2**16
_GELU_SLOPE = 2 * sqrt(2 / pi)
_GELU_CUBIC = 0.044715


def _gelu_tanh(x: Tensor) -> Tensor:
    """½x·(1 + tanh u) = x·σ(2u), in place and in pieces that stay in the cache."""
    slope = torch.tensor(_GELU_SLOPE)
    for piece in x.split(max(_CACHED * torch.get_num_threads() // x.shape[-1], 1), dim=-2):
        exact = piece.float()
        factor = torch.addcmul(slope, exact, exact, value=_GELU_SLOPE * _GELU_CUBIC)
        piece.mul_(factor.mul_(exact).sigmoid_())
    return x


ACTIVATIONS: dict[str, Product] = {
    "none": lambda x: x,
    "gelu tanh": _gelu_tanh,
    "gelu none": gelu,
    "swish": partial(silu, inplace=True),
    "relu": torch.relu_,
}
"""By oneDNN's name for each, and for its algorithm. They may overwrite their input."""


def _plain(weight: Tensor, bias: Tensor | None, activation: str) -> Product:
    return lambda x: ACTIVATIONS[activation](linear(x, weight, bias))


def _widened(weight: Tensor, bias: Tensor | None, activation: str) -> Product:
    """Low precision by way of float32. Where a CPU has no instructions for it, torch's own product
    is 5 to 60 times slower. Both sum in float32 and round once."""
    wide = None if bias is None else bias.float()
    return lambda x: ACTIVATIONS[activation](linear(x.float(), weight.float(), wide).to(x.dtype))


def _mkl(weight: Tensor, bias: Tensor | None, activation: str) -> Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    product, activate = torch.ops.mkl._mkl_linear, ACTIVATIONS[activation]
    # One layout serves any number of rows, though the operator asks to be told it.
    return lambda x: activate(product(x, packed, weight, bias, x.shape[:-1].numel()))


def _onednn(weight: Tensor, bias: Tensor | None, activation: str) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    name, _, algorithm = activation.partition(" ")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, name, [], algorithm)


LIBRARIES: dict[str, Library] = {
    "plain": _plain,
    "mkl": _mkl,
    "onednn": _onednn,
    "widened": _widened,
}
KEEP_A_COPY = ("mkl", "onednn")


def chosen_library(dtype: torch.dtype) -> str:
    """The one that KEYLORE_CPU_PRODUCTS names, or else the fastest."""
    named = os.environ.get("KEYLORE_CPU_PRODUCTS", "").strip()
    if named and named not in LIBRARIES:
        raise UserError(
            f"KEYLORE_CPU_PRODUCTS must be one of {', '.join(LIBRARIES)}, not “{named}”."
        )
    working = _seconds(dtype)
    if named:
        return named if named in working else "plain"
    best = "plain"
    for name, seconds in working.items():
        if seconds * _MARGIN < working[best]:
            best = name
    remembered = _first_choice(dtype, best)
    return remembered if remembered in working else best


def _first_choice(dtype: torch.dtype, fastest: str) -> str:
    """What this machine chose first. Libraries round differently, and a timing beside other work
    may name another, so without this the same command could give other last digits."""
    name = f"{platform.node()}-{torch.__version__}-{dtype}"
    try:
        path = cached_assets_path("keylore", "products") / name
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.write_text(fastest, encoding="utf-8")
            return path.read_text(encoding="utf-8")
    except (OSError, ValueError):  # A cache that cannot be written is no reason to stop.
        return fastest


@cache
def _seconds(dtype: torch.dtype) -> dict[str, float]:
    """The time of one product, for each library that works here."""
    weight, x = torch.full((768, 768), 0.01, dtype=dtype), torch.full((256, 768), 0.1, dtype=dtype)
    products = {}
    for name, library in LIBRARIES.items():
        if library is _widened and dtype == torch.float32:
            continue
        try:
            products[name] = library(weight, None, "none")
            products[name](x)
        except (AttributeError, RuntimeError, TypeError):
            products.pop(name, None)
    seconds = dict.fromkeys(products, torch.inf)
    for _ in range(_TRIALS):
        for name, product in products.items():
            began = time.thread_time()
            product(x)
            seconds[name] = min(seconds[name], time.thread_time() - began)
    return seconds
