"""Caps that the operating system enforces on this process, for as long as a block lasts."""

import resource
import sys
from contextlib import contextmanager

import psutil
import pytest


@contextmanager
def _capped(what, most):
    before = resource.getrlimit(what)
    resource.setrlimit(what, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(what, before)


def memory_cap(megabytes):
    """Taking more than that, beyond what the process has now, raises MemoryError."""
    if sys.platform != "linux":
        pytest.skip("Only Linux enforces a cap on memory.")
    return _capped(resource.RLIMIT_DATA, psutil.Process().memory_info().data + megabytes * 2**20)


def file_size_cap(size):
    """A write past that many bytes fails, as on a full disk."""
    return _capped(resource.RLIMIT_FSIZE, size)
