"""The shape that every long job has, so that one runner serves mining and every analysis.

A job is planned into short shards. Each shard gives a part; parts merge, in any order and any
grouping, into one; the merged part is finished into the result. Every step reads and writes
files and can be repeated, so steps may run on different machines or after a crash. Their order is
in `mining.steps`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from mining.models.spec import ModelSpec

Tick = Callable[[int], None]
"""Called between batches with the units just done. It raises to cancel the step."""


@dataclass(frozen=True)
class Request:
    """Everything that decides a job's result."""

    kind: str
    """A name in `mining.catalog.KINDS`."""
    model: ModelSpec
    options: dict[str, Any] = field(default_factory=dict)
    """Fields of the kind's options class."""
    inputs: tuple[str, ...] = ()
    """The corpus or the facts, as paths or data-set names. Only `plan` reads them."""
    corpus_options: dict[str, Any] = field(default_factory=dict)
    """Fields of `mining.corpus.CorpusOptions`."""
    triggers: Path | None = None
    """A finished run's trigger store, for analyses that can reuse one."""
    same_weights: bool = False
    """The model has been accepted as that of `triggers`, whatever their header says."""


@dataclass(frozen=True)
class Shard:
    path: Path
    units: int
    """How much work it holds, in the kind's unit, for progress and time left."""


class Work(Protocol):
    """One kind of job. It is built anew, cheaply, for each step.

    One that sets `plans_while_running = True` has its first shards run, in another thread too,
    while `plan` writes the later ones.
    """

    def __init__(self, request: Request) -> None: ...

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        """Write at least one shard into `folder`. Shards are numbered from 0 as yielded."""
        ...

    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        """Write one shard's part. `merged` holds some other shards' parts: a hint for speed."""
        ...

    def merge(self, parts: Iterable[Path], out: Path) -> None:
        """Write one part that stands for all of `parts`. It needs no model."""
        ...

    def finish(self, merged: Path, shard: Callable[[int], Path], out: Path, tick: Tick) -> None:
        """Write the result: a trigger store for mining, JSON for an analysis."""
        ...


class Rescoring(Work, Protocol):
    """A job whose steps include a second pass, over what the merged part holds."""

    def select(
        self, merged: Path, shard: Callable[[int], Path], folder: Path, tick: Tick
    ) -> Iterator[Shard]:
        """Write the second pass's shards, at least one, into `folder`. It needs no model."""
        ...

    def rescore(self, shard: Path, out: Path, tick: Tick) -> None: ...

    def finish(
        self,
        merged: Path,
        shard: Callable[[int], Path],
        out: Path,
        tick: Tick,
        rescored: Sequence[Path] = (),
    ) -> None: ...


@runtime_checkable
class Offloading(Protocol):
    """A job whose device could take the next shard while the host writes and merges parts."""

    def leaves_host_idle(self) -> bool:
        """False on a CPU, where the two would only share the cores."""
        ...

    def scan(self, shard: Path, merged: Path | None, tick: Tick) -> Callable[[Path], None]:
        """`Work.run` up to the writing, which the function that it returns does, in any thread."""
        ...
