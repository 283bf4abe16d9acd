"""Running any job in this process, with no database, so that it can be stopped and resumed."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

from filelock import FileLock, Timeout

from mining import __version__
from mining.catalog import KINDS, work_for
from mining.errors import UserError
from mining.files import atomic_path
from mining.models.preflight import check_model
from mining.options import parse_options
from mining.work import Request, Shard, Work

Stage = Literal["planning", "running", "finishing", "writing"]
Progress = Callable[[Stage, int, int | None], None]
"""Told the stage, the units done and their total, which is None until it is known."""


def run_locally(
    request: Request,
    out: Path,
    progress: Progress | None = None,
    convert: Callable[[Path, Path], None] | None = None,
) -> None:
    """Write the job's result to `out`, or what `convert(result, out)` makes of it.

    Finished shards are kept in a hidden folder beside `out` until then, and the same request
    takes up where an interrupted one stopped.
    """
    parse_options(KINDS[request.kind].options, request.options)
    if out.is_dir():
        raise UserError(f"“{out}” is a folder. Name a file to write.")
    if out.exists() and any(Path(name).exists() and out.samefile(name) for name in request.inputs):
        raise UserError(f"“{out}” is an input too. Name another file to write.")
    request = replace(request, model=check_model(request.model).spec)
    with _workspace(out) as folder:
        run = _Run(request, folder, progress or (lambda stage, done, total: None))
        result = run.result()
        if convert:
            convert(result, out)
        else:
            with atomic_path(out) as scratch:
                result.replace(scratch)


@contextmanager
def _workspace(out: Path) -> Iterator[Path]:
    folder = out.with_name(f".{out.name}.partial")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another command is already writing “{out}”.") from error
    keep = False
    try:
        with lock:
            yield folder
    except BaseException:
        keep = any(folder.glob("merged-*"))
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


class _Run:
    """The file `merged-N-DIGEST` stands for the first N shards, whose bytes gave that digest.

    A resumed run plans again, which is quick, and so notices a corpus that has changed.
    """

    def __init__(self, request: Request, folder: Path, progress: Progress) -> None:
        self.work: Work = work_for(request)
        self.folder, self.progress = folder, progress
        self.seed = repr((__version__, replace(request, inputs=()))).encode()
        self.stage: Stage = "planning"
        self.done = 0
        self.total: int | None = None
        self.shards: list[Shard] = []

    def result(self) -> Path:
        with closing(self._planned()) as planned:
            merged = self._run_all(planned)
        self.stage = "finishing"
        self._tick(0)
        result = self.folder / "result"
        self.work.finish(merged, lambda n: self.shards[n].path, result, lambda _: self._tick(0))
        return result

    def _run_all(self, planned: Iterator[Shard]) -> Path:
        saved = max(self.folder.glob("merged-*"), key=_shards_in, default=None)
        head = list(islice(planned, _shards_in(saved) if saved else 0))
        digest, merged, number = self.seed, None, 0
        for shard in head:
            digest = _chained(digest, shard)
        if saved and saved.name == _merged_name(len(head), digest):
            merged, number, self.done = saved, len(head), sum(shard.units for shard in head)
            head = []
        else:
            digest = self.seed

        for shard in chain(head, planned):
            self.stage, before = "running", self.done
            self._tick(0)
            part = self.folder / "part"
            self.work.run(shard.path, part, merged, self._tick)
            if merged:
                self.work.merge([merged, part], self.folder / "both")
                part = self.folder / "both"
            digest, number = _chained(digest, shard), number + 1
            merged = part.replace(self.folder / _merged_name(number, digest))
            for older in set(self.folder.glob("merged-*")) - {merged}:
                older.unlink()
            self._tick(before + shard.units - self.done)
        assert merged is not None, "a plan has at least one shard"
        return merged

    def _planned(self) -> Generator[Shard, None, None]:
        """Mining's later shards are planned in a thread, while the earlier ones are run."""
        folder = self.folder / "shards"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        stop = threading.Event()
        queue: SimpleQueue[Shard | BaseException | None] = SimpleQueue()

        def tick(units: int) -> None:
            if stop.is_set():
                raise _Stopped
            if self.stage == "planning":
                self.progress("planning", sum(shard.units for shard in self.shards), None)

        def plan(shards: Iterator[Shard]) -> None:
            for shard in shards:
                self.shards.append(shard)
                queue.put(shard)

        def plan_the_rest() -> None:
            try:
                plan(shards)
                self.total = sum(shard.units for shard in self.shards)
                queue.put(None)
            except BaseException as error:
                queue.put(error)

        shards = self.work.plan(folder, tick)
        plan(islice(shards, 1 if getattr(self.work, "plans_while_running", False) else None))
        thread = threading.Thread(target=plan_the_rest, daemon=True)
        thread.start()
        try:
            while (item := queue.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
        finally:
            stop.set()
            thread.join()

    def _tick(self, units: int) -> None:
        self.done += units
        self.progress(self.stage, self.done, self.total)


class _Stopped(Exception):
    pass


def _chained(digest: bytes, shard: Shard) -> bytes:
    with shard.path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(digest)).digest()


def _merged_name(shards: int, digest: bytes) -> str:
    return f"merged-{shards}-{digest.hex()}"


def _shards_in(merged: Path) -> int:
    return int(merged.name.split("-")[1])
