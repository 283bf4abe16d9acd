"""Faster arithmetic for a model's own modules, on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from math import inf
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from mining.forward.passes import agrees_with_plain
from mining.models.blocks import is_projection, rows_of
from mining.models.hooks import hooks_set_aside, traced
from mining.models.loading import LoadedModel
from mining.models.products import ACTIVATIONS, KEEP_A_COPY, LIBRARIES, chosen_library

Kernels = dict[nn.Module, Callable[[Tensor], Tensor]]
"""What stands in for each module's `forward`."""

_MOST_COPIED_BYTES = 2**31
_proved: WeakKeyDictionary[LoadedModel, Kernels] = WeakKeyDictionary()


@contextmanager
def fast_kernels(model: LoadedModel) -> Iterator[None]:
    """Use them in this block, if they give what a plain pass gives on this model.

    A projection that feeds an activation then gives that activation's output.
    """
    if model not in _proved:
        kernels = _kernels(model)
        agrees = kernels and agrees_with_plain(model, within=_standing_in(kernels))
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
    if model.device.type != "cpu" or model.spec.device_map:
        return {}
    name, activations = chosen_library(model.dtype), _activations(model)
    kernels: Kernels = {}
    # A packed weight is a second copy, which a large model has no room for.
    room = _MOST_COPIED_BYTES if name in KEEP_A_COPY else inf
    for part in filter(is_projection, (p for block in model.blocks for p in block.layer.modules())):
        weight = rows_of(part).T
        if (room := room - weight.nbytes) >= 0:
            module, activation = activations.get(part, (None, "none"))
            kernels[part] = LIBRARIES[name](weight, getattr(part, "bias", None), activation)
            if module is not None:
                kernels[module] = ACTIVATIONS["none"]
    return kernels


@torch.no_grad()
def _activations(model: LoadedModel) -> dict[nn.Module, tuple[nn.Module, str]]:
    """For a projection whose output goes straight into a known activation: its module and name."""
    with hooks_set_aside(model.base), traced(model.base) as calls:
        model.base(input_ids=torch.tensor([[0, 1]]), use_cache=False)
    trial, found = torch.linspace(-8, 8, 161)[None], {}
    # A dictionary may read what lies between the two.
    watched = {units.end.module for units in model.units.values()}
    for first, then in pairwise(calls):
        fed = is_projection(first.module) and torch.equal(first.output, then.input)
        if fed and not watched & {first.module, then.module} and not list(then.module.parameters()):
            wanted = then.module.forward(trial.clone())
            for name, function in ACTIVATIONS.items():
                if name != "none" and torch.allclose(function(trial.clone()), wanted, 1e-6, 1e-6):
                    found[first.module] = then.module, name
    return found
