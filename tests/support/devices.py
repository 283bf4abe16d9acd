"""Where the tests run their models.

KEYLORE_TEST_DEVICE names a device, such as `cuda`, `mps` or `pretend`, that stands in for `auto`
throughout tests/mining.
"""

import os
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from unittest import mock

import torch
import yaml
from torch import nn
from transformers import AutoModelForCausalLM

from mining.models.loading import unusable_gpu
from tests.support import pretend

_named = os.environ.get("KEYLORE_TEST_DEVICE") or "auto"
DEVICE = pretend.FIRST if _named == "pretend" else _named
ACCELERATOR = pretend.FIRST if DEVICE in ("auto", "cpu") else DEVICE
SECOND = "cuda:1" if DEVICE == "cuda" and torch.cuda.device_count() > 1 else pretend.SECOND


@contextmanager
def two_devices(first=ACCELERATOR, second=SECOND):
    """Any `device_map` cuts the model in two, as accelerate does to one that fills a GPU."""
    real = AutoModelForCausalLM.from_pretrained

    def load(name, *, device_map=None, **settings):
        return real(name, device_map=device_map and _halves(real(name), first, second), **settings)

    with mock.patch.object(AutoModelForCausalLM, "from_pretrained", load):
        yield


def _halves(model, first, second):
    """The last layer goes on the second device, with the final norm and a head that is not tied."""
    stack, layers = next((n, m) for n, m in model.named_modules() if isinstance(m, nn.ModuleList))
    first = str(torch.empty(0, device=first).device)
    places, device = {}, first
    for name, module in model.named_modules():
        if module is layers[-1]:
            device = second
        if name.rpartition(".")[0] == stack or not (
            name.startswith(stack) or list(module.children())
        ):
            places[name] = device
    for name, module in model.named_modules():
        if getattr(module, "weight", None) is model.get_input_embeddings().weight:
            places[name] = first
    return places


def lacking_on_mps(traffic):
    """What a pretend device did that Apple's GPUs cannot, by torch's own table of its kernels."""
    names = {each.name().removeprefix("aten::") for each in traffic.operators}
    return sorted(names & _without_mps()) + [t for t in traffic.dtypes if t == torch.float64]


@cache
def _without_mps():
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    entries = {entry["func"].partition("(")[0]: entry for entry in entries}

    def backends(entry):
        delegate = entries.get(entry.get("structured_delegate"), {})
        named = ",".join([*entry.get("dispatch", ()), *delegate.get("dispatch", ())])
        return {name.strip() for name in named.split(",")} if named else {"Composite"}

    return {
        name
        for name, entry in entries.items()
        if not any(each == "MPS" or each.startswith("Composite") for each in backends(entry))
    }


@contextmanager
def gpu_with_an_old_driver(count=1):
    """torch as it behaves there: the driver counts its GPUs, but CUDA does not start."""
    refusal = RuntimeError(
        "The NVIDIA driver on your system is too old (found version 12040). Please update it."
    )
    cuda = {"is_available": lambda: False, "device_count": lambda: count}
    unusable_gpu.cache_clear()
    with (
        mock.patch.multiple(torch.cuda, init=mock.Mock(side_effect=refusal), **cuda),
        mock.patch.object(torch.version, "cuda", "13.0"),
    ):
        try:
            yield
        finally:
            unusable_gpu.cache_clear()
