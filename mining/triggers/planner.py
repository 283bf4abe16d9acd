"""Planning a large corpus in processes of its own, beside the one that runs the model.

    mining process ── planner: reads, numbers and writes shards ── pool: splits and tokenises

The mining process only hears of finished shards, so planning never holds its interpreter's lock.
The planner is a new program, not a `multiprocessing` child: a Celery worker may have no such child,
a script with no `__main__` guard would be run again by one, and CUDA does not survive a fork. The
planner imports no torch, so it starts quickly and may fork.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mining.corpus.hub import is_data_set
from mining.corpus.options import CorpusOptions
from mining.errors import PassingError, UserError
from mining.triggers.shards import Plan, write_shards
from mining.triggers.tokenising import Row, Tokenised, Tokenising
from mining.work import Shard, Tick

# Starting takes about as long as planning this much in one process.
_SMALL_BYTES = 2 * 1024**2
_SMALL_SENTENCES = 15_000
# The planner cannot read for more than this.
_MOST_PROCESSES = 12
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")
_KILLED = "Planning was stopped from outside, most likely for want of memory."

_tokenising: Tokenising


def plan_shards(plan: Plan, tick: Tick, processes: int = 0) -> Iterator[Shard]:
    """The same shards with any number of `processes`. 0 chooses it, and 1 plans in this one."""
    if not processes:
        small = _is_small(plan.inputs, plan.options)
        processes = 1 if small else min(_cores(), _MOST_PROCESSES)
    if processes == 1 or any(map(_is_pipe, plan.inputs)):
        return write_shards(plan, tick)
    return _from_planner(plan, tick, processes)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _is_pipe(name: str | Path) -> bool:
    """Only this process can read one."""
    return str(name).startswith(_OWN_DESCRIPTORS)


def _is_small(inputs: Iterable[str], options: CorpusOptions) -> bool:
    if 0 < options.max_sentences <= _SMALL_SENTENCES:
        return True
    size = 0
    for name in inputs:
        if is_data_set(name):
            return False
        # A file that cannot be read is reported by its reader.
        with suppress(OSError):
            for path in Path(name).rglob("*") if Path(name).is_dir() else [Path(name)]:
                size += path.stat().st_size if path.is_file() else 0
                if size > _SMALL_BYTES:
                    return False
    return True


def _from_planner(plan: Plan, tick: Tick, processes: int) -> Iterator[Shard]:
    threads = {"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **threads, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        process_group=0,
    ) as planner:
        assert planner.stdin and planner.stdout
        try:
            try:
                with planner.stdin:
                    pickle.dump((plan, processes), planner.stdin)
            except BrokenPipeError as error:
                raise PassingError(_KILLED) from error
            while (message := _receive(planner.stdout)) is not None:
                if isinstance(message, Shard):
                    yield message
                else:
                    tick(message)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(planner.pid, signal.SIGKILL)


def _receive(pipe: Any) -> Shard | int | None:
    """A shard, a tick, or None at the end."""
    try:
        message: Shard | int | Exception | None = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError) as error:
        raise PassingError(_KILLED) from error
    if isinstance(message, Exception):
        raise message
    return message


def _serve() -> None:
    """The planner's program. It ends, with its pool, at the first message that nobody hears."""
    # Whatever a library prints must stay out of the messages.
    pipe = os.dup(1)
    os.dup2(2, 1)
    # Held open by the pool, the pipe would hide the planner's death.
    os.register_at_fork(after_in_child=partial(os.close, pipe))

    def send(message: object) -> None:
        os.write(pipe, pickle.dumps(message))

    # The forward pass comes first where the cores are too few for both.
    os.nice(5)
    # Tokenising makes a tuple a token and no cycles, and the pool's threads wait on the reader.
    gc.set_threshold(200_000)
    sys.setswitchinterval(0.001)
    plan, processes = pickle.load(sys.stdin.buffer)
    with (
        suppress(BrokenPipeError),
        ProcessPoolExecutor(processes, initializer=_start, initargs=(plan.tokenising,)) as pool,
    ):
        try:
            # The pool forks at its first task, which must be before a reader starts any thread.
            pool.submit(int).result()
            spread = partial(_in_order, pool, processes + 2)
            for shard in write_shards(plan, send, spread, _tokenise):
                send(shard)
            send(None)
        except BrokenExecutor:
            send(PassingError(_KILLED))
        except (UserError, OSError, MemoryError) as error:
            send(error)
        except Exception:
            send(RuntimeError(f"planning failed:\n{traceback.format_exc()}"))


def _start(tokenising: Tokenising) -> None:
    global _tokenising
    _tokenising = tokenising


def _tokenise(group: list[Row]) -> Tokenised:
    return _tokenising(group)


def _in_order(
    pool: Executor, ahead: int, function: Callable[[Any], Any], tasks: Iterable[Any]
) -> Iterator[Any]:
    """`Executor.map`, but for its reading every task first."""
    running: deque[Future[Any]] = deque()
    for task in tasks:
        running.append(pool.submit(function, task))
        while running and (len(running) >= ahead or running[0].done()):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


if __name__ == "__main__":
    _serve()
