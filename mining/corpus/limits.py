"""How large a corpus's parts may be. Each limit is far above real use."""

MAX_UPLOAD_BYTES = 2 * 1024**3
"""One upload. A larger corpus is named by its path on the server."""

MAX_LINE_CHARACTERS = 32_000_000
"""One line or table cell: some ten long novels."""

MAX_WHOLE_CHARACTERS = 200_000_000
"""A JSON file of facts or ratings, which is parsed in one piece."""

MAX_UNPACKED_BYTES = 200 * 1024**3
MAX_PACKING_RATIO = 100
"""Real text packs 3 to 10 times smaller."""
ALWAYS_UNPACKED_BYTES = 64 * 1024**2
"""Up to this size, the ratio does not matter."""

MAX_NESTING = 6
"""Containers inside containers. A .tar.xz is two, and OpenWebText is four."""


def unpacked_allowance(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_bytes))
