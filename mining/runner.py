"""Running any job in this process, with no database, so that it can be stopped and resumed."""

import shutil
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, cast

from filelock import FileLock, Timeout

from mining import __version__
from mining.catalog import KINDS, work_for
from mining.checkpoints import Checkpoints, digest_of, has_checkpoints
from mining.errors import UserError
from mining.files import atomic_path
from mining.models.preflight import check_model
from mining.options import parse_options
from mining.steps import StepKind, steps_of
from mining.work import Offloading, Request, Rescoring, Shard, Work

Stage = Literal["planning", "running", "rescoring", "finishing", "writing"]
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
    check_out(out, request.inputs)
    request = replace(request, model=check_model(request.model).spec)
    run_work(work_for(request), request, out, progress, convert)


def check_out(out: Path, inputs: Iterable[str | Path]) -> None:
    if out.is_dir():
        raise UserError(f"“{out}” is a folder. Name a file to write.")
    if out.exists() and any(Path(name).exists() and out.samefile(name) for name in inputs):
        raise UserError(f"“{out}” is an input too. Name another file to write.")


def run_work(
    work: Work,
    request: Request,
    out: Path,
    progress: Progress | None = None,
    convert: Callable[[Path, Path], None] | None = None,
    steps: Sequence[StepKind] = (),
) -> None:
    """`run_locally` for a request that has been checked, through `steps` if not all of its own."""
    with _workspace(out) as folder:
        with ExitStack() as stack:
            run = _Run(work, request, folder, progress or (lambda stage, done, total: None), stack)
            for step in steps or steps_of(request.kind, request.model.dtype, request.options):
                getattr(run, step)()
        if convert:
            convert(run.result, out)
        else:
            with atomic_path(out) as scratch:
                run.result.replace(scratch)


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
        keep = has_checkpoints(folder)
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


class _Run:
    """A method for each kind of step.

    A resumed run plans again, which is quick, and so notices a corpus that has changed.
    """

    def __init__(
        self, work: Work, request: Request, folder: Path, progress: Progress, stack: ExitStack
    ) -> None:
        self.work, self.folder, self.progress, self.stack = work, folder, progress, stack
        self.result = folder / "result"
        self.seed = sha256(repr((__version__, replace(request, inputs=()))).encode()).digest()
        self.stage: Stage = "planning"
        self.done = 0
        self.total: int | None = None
        self.shards: list[Shard] = []
        self.digests = [self.seed]
        """Of the first 0, 1, 2… shards."""
        self.rescored: list[Path] = []

    def plan(self) -> None:
        self.planned = self.stack.enter_context(closing(self._planned()))

    def shard(self) -> None:
        work = self.work
        offloading = work if isinstance(work, Offloading) and work.leaves_host_idle() else None
        self.saved = saved = Checkpoints(work, self.folder, overlap=offloading is not None)
        self.stack.callback(saved.close)
        head, merged = list(islice(self.planned, saved.most_merged())), 0
        if saved.resume(len(head), self.digests[len(head)]):
            head, merged, self.done = [], len(head), sum(shard.units for shard in head)

        for number, shard in enumerate(chain(head, self.planned), merged + 1):
            digest, before = self.digests[number], self.done
            if saved.has_part(number, digest):
                self.done += shard.units
                saved.add(number, digest, None)
                continue
            self._begin("running")
            if offloading:
                write = offloading.scan(shard.path, saved.hint(), self._tick)
            else:
                write = partial(self._run_shard, shard, saved.hint())
            saved.add(number, digest, write)
            self._tick(before + shard.units - self.done)

    def merge(self) -> None:
        self._begin("finishing")
        self.merged = self.saved.merged()

    def select(self) -> None:
        work, folder = cast(Rescoring, self.work), self._empty_folder("rescoring")
        self.selected = list(work.select(self.merged, self._shard_path, folder, self._wait))

    def rescore(self) -> None:
        scanned = self.done, self.total
        self.done, self.total = 0, sum(shard.units for shard in self.selected)
        for shard in self.selected:
            before = self.done
            scores = self.folder / f"rescored-{digest_of(self.seed, shard.path).hex()}"
            if not scores.exists():
                self._begin("rescoring")
                cast(Rescoring, self.work).rescore(shard.path, scores, self._tick)
            self.done = before + shard.units
            self.rescored.append(scores)
        self.done, self.total = scanned

    def finish(self) -> None:
        self._begin("finishing")
        rescored = [self.rescored] if self.rescored else []
        self.work.finish(self.merged, self._shard_path, self.result, self._wait, *rescored)

    def _run_shard(self, shard: Shard, hint: Path | None, out: Path) -> None:
        self.work.run(shard.path, out, hint, self._tick)

    def _shard_path(self, number: int) -> Path:
        return self.shards[number].path

    def _empty_folder(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    def _planned(self) -> Generator[Shard, None, None]:
        """Mining's later shards are planned in a thread, while the earlier ones are run."""
        folder = self._empty_folder("shards")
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
                self.digests.append(digest_of(self.digests[-1], shard.path))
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

    def _begin(self, stage: Stage) -> None:
        self.stage = stage
        self._tick(0)

    def _wait(self, units: int) -> None:
        self._tick(0)

    def _tick(self, units: int) -> None:
        self.done += units
        self.progress(self.stage, self.done, self.total)


class _Stopped(Exception):
    pass
