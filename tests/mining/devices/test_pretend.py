"""The pretend device itself, which the other tests here trust."""

import pytest
import torch

from tests.support.devices import lacking_on_mps
from tests.support.pretend import FIRST, SECOND, watching


@pytest.fixture
def x():
    return torch.tensor([3.0, 0.0, 2.0], device=FIRST)


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x + x.cpu(),
        lambda x: x + x.to(SECOND),
        lambda x: x * x.sum().to(SECOND),
        lambda x: torch.cat([x, x.to(SECOND)]),
        lambda x: x.cpu()[x.long()[1:]],
        lambda x: x.to(SECOND)[x.long()[1:]],
        lambda x: x.index_select(0, torch.tensor([0])),
        lambda x: torch.tensor(0.0).add_(x.sum()),
    ],
)
def test_devices_do_not_mix(x, mix):
    with pytest.raises(RuntimeError, match="one device"):
        mix(x)


def test_numpy_cannot_read_it(x):
    with pytest.raises(TypeError, match="NumPy"):
        x.numpy()


@pytest.mark.parametrize(
    ("act", "syncs"),
    [
        (lambda x: (x * torch.tensor(2.0)).topk(2).values.to(SECOND), 0),
        (lambda x: torch.ones(3).to(x.device, non_blocking=True), 0),
        (lambda x: x[x.long()[1:]], 0),
        (lambda x: torch.ones(3).to(x.device), 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x.nonzero(), 1),
        (lambda x: x.unique(), 1),
        (lambda x: bool(x.any()), 1),
        (lambda x: x.tolist(), 1),
    ],
)
def test_it_counts_each_wait(x, act, syncs):
    with watching() as traffic:
        act(x)
    assert traffic.syncs.total() == syncs


def test_it_counts_bytes_and_writes_through_views(x):
    with watching() as traffic:
        x[1:].copy_(torch.tensor([7.0, 8.0]))
        assert x.tolist() == [3, 7, 8]
    assert (traffic.sent, traffic.fetched) == (8, 12)


def test_what_mps_lacks_is_named(x):
    with watching() as traffic:
        x.double().topk(1)
        torch.special.airy_ai(x)
    assert lacking_on_mps(traffic) == ["special_airy_ai", torch.float64]
