"""Counting what a long export, import, backup or restore has got through."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Progress = Callable[[str, int, int | None], None]
"""Told the stage, the units done and their total, which is None if it is not known."""

MEGABYTE = 10**6
ROWS_AT_ONCE = 5000

_Row = TypeVar("_Row")


@dataclass
class Meter:
    """It counts across all that passes through it, and a short job passes in silence."""

    progress: Progress | None
    stage: str
    total_bytes: int | None = None
    _done: int = 0

    def megabytes(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        total = self.total_bytes and self.total_bytes // MEGABYTE
        for chunk in chunks:
            before, self._done = self._done // MEGABYTE, self._done + len(chunk)
            if self.progress and self._done // MEGABYTE > before:
                self.progress(self.stage, self._done // MEGABYTE, total)
            yield chunk

    def rows(self, rows: Iterable[_Row]) -> Iterator[_Row]:
        for row in rows:
            self._done += 1
            if self.progress and not self._done % ROWS_AT_ONCE:
                self.progress(self.stage, self._done, None)
            yield row
