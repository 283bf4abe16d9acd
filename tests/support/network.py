"""Keeping a test away from the network."""

import os
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

_guards = []
_TARGETS = {
    "socket.connect": lambda _, address: address,
    "socket.sendto": lambda _, address: address,
    "socket.sendmsg": lambda _, address: address,
    "socket.getaddrinfo": lambda host, port, *_: (host, port),
    "socket.gethostbyname": lambda host: host,
    "socket.gethostbyaddr": lambda host: host,
    "socket.getnameinfo": lambda address: address[0],
}


def _audit(event, arguments):
    if _guards and event in _TARGETS:
        allowed, strays = _guards[-1]
        target = _TARGETS[event](*arguments)
        if target is not None and target not in allowed:
            strays.append(f"{event} to {target}")
            pytest.fail(f"The test tried {strays[-1]}")


sys.addaudithook(_audit)


@contextmanager
def reaching_only(*addresses):
    """Fail before any connection or name lookup, in any thread, except to these (host, port)s.

    It sees Python's sockets, not those that a compiled library opens for itself.
    """
    strays = []
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    with mock.patch.dict(os.environ, direct | {"no_proxy": "*"}, clear=True):
        _guards.append((addresses, strays))
        try:
            yield
        finally:
            _guards.pop()
    # Again, since the code under test may have swallowed the first failure.
    if strays:
        pytest.fail(f"The test tried {strays[0]}")
