"""Reading users' JSON, with a limit on how deep it nests.

Deep nesting is cheap to write and dear to read: a streaming parser's memory grows with the square
of the depth, and code that walks a value runs out of stack. So it is measured before any parsing.
"""

import json
from array import array
from itertools import accumulate
from typing import Any

from mining.errors import UserError

MAX_JSON_DEPTH = 64

_PIECE = 1 << 20
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
"""An opening bracket becomes the signed byte 1, and a closing one -1."""
_OTHERS = bytes(set(range(256)) - set(b'[{]}"'))


class TooDeep(UserError, ValueError):
    """Also a `ValueError`, as every other fault in JSON is."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} nests lists and objects more than {MAX_JSON_DEPTH} deep.")


class DepthGauge:
    """Follows JSON text that comes in pieces, cut anywhere. Messages call it `name`."""

    def __init__(self, name: str) -> None:
        self._name, self._depth, self._in_string, self._backslash = name, 0, False, b""

    def feed(self, piece: str) -> None:
        data = self._backslash + piece.encode(errors="replace")
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if data.endswith(b"\\") else b""
        between_quotes = data.translate(_STEPS, _OTHERS).split(b'"')
        steps = array("b", b"".join(between_quotes[self._in_string :: 2]))
        if max(accumulate(steps, initial=self._depth)) > MAX_JSON_DEPTH:
            raise TooDeep(self._name)
        # Never below 0, or stray closing brackets would buy depth for the next piece.
        self._depth = max(0, self._depth + sum(steps))
        self._in_string ^= len(between_quotes) % 2 == 0


def check_depth(text: str, name: str) -> None:
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH:
        gauge = DepthGauge(name)
        for start in range(0, len(text), _PIECE):
            gauge.feed(text[start : start + _PIECE])


def parse_json(data: str | bytes, name: str, **options: Any) -> Any:
    """`json.loads`, which also raises `TooDeep`."""
    if isinstance(data, bytes):
        data = data.decode(json.detect_encoding(data), "surrogatepass")
    check_depth(data, name)
    return json.loads(data, **options)
