"""How much main memory this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def main_memory(root: Path = Path("/")) -> float:
    """In bytes: the machine's, or less where a container or a batch scheduler sets a limit."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # No limit is written “max”.
            limits.append(int(file.read_text(encoding="utf-8")))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control group and of each group above it, in either version."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text(encoding="utf-8").splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / folder / name
