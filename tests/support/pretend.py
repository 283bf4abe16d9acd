"""A pretend accelerator. Its tensors live on the CPU, and keep to CUDA's rules.

They refuse to mix with the host's tensors or with another pretend device's, and `watching`
counts what would cost time on a real one. It uses the slot that torch keeps for other back ends.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

TYPE = "privateuseone"
FIRST, SECOND = f"{TYPE}:0", f"{TYPE}:1"

aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# The host must know these operators' values, or their results' sizes, before it can go on.
_WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass
class Traffic:
    syncs: Counter = field(default_factory=Counter)
    """By cause: the times that the host would wait for the device."""
    sent: int = 0
    fetched: int = 0
    """Bytes, to the device and back."""
    operators: set = field(default_factory=set)
    dtypes: set = field(default_factory=set)


_watchers = []


@contextmanager
def watching():
    _watchers.append(traffic := Traffic())
    try:
        yield traffic
    finally:
        _watchers.pop()


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real, device):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            real.shape,
            real.stride(),
            real.storage_offset(),
            dtype=real.dtype,
            device=torch.device(TYPE, torch.device(device).index or 0),
        )
        tensor.real_ = real
        return tensor

    def __repr__(self):
        return f"{self.real_!r} on {self.device}"

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if vars(self).get("_is_param") else copy

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        torch.Tensor.data.__set__(self, other)
        self.real_ = other.real_

    def data_ptr(self):
        return self.real_.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self):
        raise TypeError(f"can't convert a tensor on {self.device} to NumPy. Use Tensor.cpu().")

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, dict(kwargs or {}))


def _dispatch(operator, args, kwargs):
    if operator is aten.copy_.default:
        return _copy(*args, **kwargs)
    if operator is aten._to_copy.default:
        return _to(*args, **kwargs)
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    device = _common_device(operator, args, tensors)
    if _waits(operator, args, kwargs):
        _count(sync=operator.overloadpacket.__name__)
    if asked := kwargs.get("device"):
        device, kwargs["device"] = asked, "cpu" if asked.type == TYPE else asked
    given = {id(each.real_): each for each in tensors if isinstance(each, Pretend)}
    args, kwargs = tree_map_only(Pretend, lambda each: each.real_, (args, kwargs))
    result = operator(*args, **kwargs)
    for traffic in _watchers:
        traffic.operators.add(operator)

    def wrapped(real):
        if not operator._schema.is_mutable or (tensor := given.get(id(real))) is None:
            return _on(device, real)
        if (tensor.shape, tensor.stride()) != (real.shape, real.stride()):
            tensor.data = Pretend(real, tensor.device)
        return tensor

    return tree_map_only(torch.Tensor, wrapped, result)


def _on(device, real):
    if device.type != TYPE:
        return real.to(device)
    for traffic in _watchers:
        traffic.dtypes.add(real.dtype)
    return Pretend(real, device)


def _common_device(operator, args, tensors):
    """The host may lend a single number to any operator, and indices to a device's tensor."""
    if operator.overloadpacket in _INDEXING and isinstance(args[0], Pretend):
        lent = [index for index in args[1] if index is not None and index.is_cpu]
        for index in lent:
            _count(sync="blocking copy", sent=index.nbytes)
        tensors = [each for each in tensors if not any(each is index for index in lent)]
    written = args[0] if operator._schema.is_mutable else None
    devices = {t.device for t in tensors if t.ndim or not t.is_cpu or t is written}
    if len(devices) > 1:
        names = " and ".join(sorted(map(str, devices)))
        raise RuntimeError(f"Expected all tensors on one device, but {operator} got {names}")
    return devices.pop()


def _waits(operator, args, kwargs):
    if operator.overloadpacket in _INDEXING:
        masks = [i for i in args[1] if isinstance(i, Pretend) and i.dtype == torch.bool]
        return bool(masks)
    return bool(_WAITING.intersection(operator.tags)) and kwargs.get("output_size") is None


def _to(source, device=None, non_blocking=False, pin_memory=None, **kwargs):
    device = device or source.device
    moved = _on(device, aten._to_copy(source.real_, **kwargs))
    _moved(source, moved, non_blocking)
    return moved


def _copy(target, source, non_blocking=False):
    _real(target).copy_(_real(source))
    _moved(source, target, non_blocking)
    return target


def _real(tensor):
    return tensor.real_ if isinstance(tensor, Pretend) else tensor


def _moved(source, target, non_blocking):
    if target.is_cpu:
        _count(sync=None if non_blocking else "fetch", fetched=target.nbytes)
    elif source.is_cpu:
        _count(sync=None if non_blocking else "blocking copy", sent=target.nbytes)


def _count(sync, sent=0, fetched=0):
    for traffic in _watchers:
        traffic.syncs.update([sync] if sync else [])
        traffic.sent += sent
        traffic.fetched += fetched


def _maker(operator):
    def make(*args, device, pin_memory=None, **kwargs):
        for traffic in _watchers:
            traffic.operators.add(operator)
        return _on(device, operator(*args, **kwargs))

    return make


class _Guard(torch._C._acc.DeviceGuard):
    def type_(self):
        return torch._C._autograd.DeviceType.PrivateUse1


def _never(*_):
    return False


# Left unnamed, the back end is no `torch.accelerator`, and other tests never meet it.
torch._register_device_module(
    TYPE, SimpleNamespace(is_available=_never, _is_in_bad_fork=_never, manual_seed_all=_never)
)
torch._C._acc.register_python_privateuseone_device_guard(_guard := _Guard())
_library = torch.library.Library("aten", "IMPL")
for _operator in (
    *(aten.empty.memory_format, aten.empty_strided.default),
    *(aten.arange.default, aten.arange.start, aten.arange.start_step),
):
    _library.impl(_operator, _maker(_operator), "PrivateUse1")
# `torch.tensor` copies with Python's dispatch switched off.
_library.impl(
    "_copy_from", lambda source, target, *wait: _copy(target, source, *wait), "PrivateUse1"
)
