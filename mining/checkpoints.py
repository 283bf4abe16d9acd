"""A local job's finished shards, kept as files so that the job can be resumed.

`part-N-DIGEST` is the Nth shard's part, and `merged-N-DIGEST` stands for the first N shards. The
digest covers the request and those N shards' bytes, so a job that has changed finds neither.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from mining.steps import merge_is_due
from mining.work import Work


def has_checkpoints(folder: Path) -> bool:
    return any(folder.glob("merged-*")) or any(folder.glob("part-*"))


def digest_of(before: bytes, path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(before)).digest()


class Checkpoints:
    """With `overlap`, parts are written and merged in a thread, while the next shard runs."""

    def __init__(self, work: Work, folder: Path, overlap: bool) -> None:
        self._work, self._folder = work, folder
        self._thread = ThreadPoolExecutor(1, "merging") if overlap else None
        self._jobs: list[Future[Path | None]] = []
        self._merged: Path | None = None
        self._parts: list[Path] = []
        self._merges = 0

    def most_merged(self) -> int:
        """How many shards an earlier job had merged, whether or not it was this same job."""
        return max((int(path.name.split("-")[1]) for path in self._named("merged")), default=0)

    def resume(self, shards: int, digest: bytes) -> bool:
        """Go on from the merge of so many shards, if it is there."""
        if (merged := self._path("merged", shards, digest)).exists():
            self._merged, self._merges = merged, shards.bit_length()
        self._remove_other_merges()
        return self._merged is not None

    def has_part(self, shards: int, digest: bytes) -> bool:
        return self._path("part", shards, digest).exists()

    def hint(self) -> Path | None:
        """The latest merge that has ended. It stays until the next call of any method."""
        self._collect(wait=False)
        return self._merged

    def add(self, shards: int, digest: bytes, write: Callable[[Path], None] | None) -> None:
        """Add the part of the last of so many shards, which `write` writes if it is not there."""
        part = self._path("part", shards, digest)
        is_due = merge_is_due(len(self._parts) + 1, self._merges)
        if is_due:
            self._collect(wait=True)
        if write:
            self._start(lambda: self._write(write, part))
        self._parts.append(part)
        if is_due:
            self._start_merge()

    def merged(self) -> Path:
        """One part for all that were added."""
        self._collect(wait=True)
        if self._parts:
            self._start_merge()
            self._collect(wait=True)
        assert self._merged is not None, "a plan has at least one shard"
        return self._merged

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()

    def _start(self, job: Callable[[], Path | None]) -> None:
        if self._thread:
            self._jobs.append(self._thread.submit(job))
        else:
            self._adopt(job())

    def _collect(self, wait: bool) -> None:
        while self._jobs and (wait or self._jobs[0].done()):
            self._adopt(self._jobs.pop(0).result())

    def _adopt(self, merged: Path | None) -> None:
        if merged:
            self._merged = merged
            self._remove_other_merges()

    def _write(self, write: Callable[[Path], None], part: Path) -> None:
        write(self._folder / "writing")
        (self._folder / "writing").replace(part)

    def _start_merge(self) -> None:
        earlier, parts = self._merged, self._parts
        merged = parts[-1].with_name(parts[-1].name.replace("part", "merged"))
        self._parts, self._merges = [], self._merges + 1

        def merge() -> Path:
            if earlier is None and len(parts) == 1:
                return parts[0].replace(merged)
            sources = [earlier, *parts] if earlier else parts
            self._write(lambda out: self._work.merge(sources, out), merged)
            for part in parts:
                part.unlink()
            return merged

        self._start(merge)

    def _remove_other_merges(self) -> None:
        for other in set(self._named("merged")) - {self._merged}:
            other.unlink()

    def _named(self, kind: str) -> list[Path]:
        return list(self._folder.glob(f"{kind}-*"))

    def _path(self, kind: str, shards: int, digest: bytes) -> Path:
        return self._folder / f"{kind}-{shards}-{digest.hex()}"
