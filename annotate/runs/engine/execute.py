"""Doing one step."""

import logging
import shutil
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from django.conf import settings
from django.db import transaction

from annotate.runs import results
from annotate.runs.engine import leases, schedule
from annotate.runs.engine.failures import DISK_FULL, explain, is_no_room
from annotate.runs.engine.leases import Lease, LeaseLost
from annotate.runs.engine.outages import persistently
from annotate.runs.models import Job, Step
from annotate.runs.stores import result_path
from annotate.storage import files
from mining.catalog import work_for
from mining.errors import PassingError, UserError
from mining.work import Request, Rescoring, Shard, Work

logger = logging.getLogger(__name__)

OFFER_SECONDS = 1.0
"""How often a long plan offers its new shards to the workers."""


def execute(lease: Lease, device: str, offered: Callable[[], None] = lambda: None) -> float:
    """Do a claimed step and commit it, or record why it failed. A plan may call `offered`.

    Returns how long to stand aside. A failure may be this worker's own, so others should go first.
    """
    step = lease.step
    folder = files.work_folder(step.job_id) / f"{step.kind}-{step.number}-{step.token}"
    try:
        folder.mkdir(parents=True)
        work = work_for(persistently(lambda: _request(step, device)))
        getattr(_Attempt(lease, work, folder, offered), step.kind)()
    except (Exception, LeaseLost) as error:
        return _give_up(lease, folder, error)
    is_timed = step.kind in (Step.Kind.SHARD, Step.Kind.RESCORE) and lease.rate
    rate = f", at {lease.rate:,.0f} {step.job.about.unit} a second" if is_timed else ""
    seconds = time.monotonic() - lease.started
    logger.info("Job %s: %s: done in %.1f s%s", step.job_id, step, seconds, rate)
    return 0


def _give_up(lease: Lease, folder: Path, error: BaseException) -> float:
    step, (reason, final) = lease.step, explain(error)
    # A full disk may hold the database too. Otherwise a plan's shards stay while they are offered.
    if reason == DISK_FULL:
        files.remove(folder)
    # Whoever took the step over may have removed its files, which is no fault of this one's.
    if persistently(lease.row.exists):
        if not (final or isinstance(error, UserError)):
            logger.error("Job %s: %s", step.job_id, step, exc_info=error)
        persistently(lambda: leases.fail(step, lease.row, reason, final=final))
        is_passing = isinstance(error, PassingError)
        pause = settings.KEYLORE_LEASE_SECONDS if is_passing else leases.beat_seconds()
    else:
        logger.info("Job %s: %s: dropped, as its lease has ended", step.job_id, step)
        pause = 0
    files.remove(folder)
    return float(pause)


def _request(step: Step, device: str) -> Request:
    job = step.job
    if job.corpus and step.kind == Step.Kind.PLAN:
        for name in job.corpus.files:
            _stored(name)
    return Request(
        job.kind,
        job.spec(device),
        job.options,
        job.corpus.inputs if job.corpus else (),
        job.corpus_options,
        result_path(job.source_run) if job.source_run else None,
        same_weights=bool(job.source_run and job.source_run.local_model),
    )


def _stored(name: str) -> Path:
    path = files.path_of(name)
    if not path.exists():
        raise UserError(
            f"The worker on {socket.gethostname()} cannot find {name} in its file store. The "
            "server and every worker must have the same folder as KEYLORE_FILES: see to that, "
            "then resume. If the job's working files were removed, retry it from the start."
        )
    return path


def _add_shards(job: Job, kind: str, shards: dict[int, Shard]) -> None:
    steps = (
        Step(job=job, kind=kind, number=number, shard=files.name_of(shard.path), units=shard.units)
        for number, shard in shards.items()
    )
    # An offer is repeated if its answer was lost with the connection.
    Step.objects.bulk_create(steps, batch_size=500, ignore_conflicts=True)


@dataclass
class _Attempt:
    """A method for each kind of step. Each writes into `folder` alone, then commits."""

    lease: Lease
    work: Work
    folder: Path
    offered: Callable[[], None]

    def plan(self) -> None:
        fresh: dict[int, Shard] = {}
        offers_early, due = getattr(self.work, "plans_while_running", False), None

        def record(job: Job) -> None:
            _add_shards(job, Step.Kind.SHARD, fresh)

        for number, shard in enumerate(self.work.plan(self.folder, lambda _: self.lease.tick(0))):
            fresh[number] = shard
            self.lease.tick(shard.units)
            due = due or time.monotonic() + OFFER_SECONDS
            if offers_early and time.monotonic() >= due:
                files.make_durable(self.folder, [each.path for each in fresh.values()])
                persistently(lambda: leases.offer(self.lease, record), unless=is_no_room)
                fresh.clear()
                due = time.monotonic() + OFFER_SECONDS
                self.offered()
        if due is None:
            raise RuntimeError("the plan has no shards")
        self._commit(record)

    def shard(self) -> None:
        part, hint = self.folder / "part", self._borrow_hint()
        self.work.run(_stored(self.lease.step.shard), part, hint, self.lease.tick)
        if hint:
            hint.unlink()
        self._commit(part=files.name_of(part))

    def merge(self) -> None:
        part, sources = self.folder / "part", self._sources()
        self.work.merge(sources, part)
        self._commit(part=files.name_of(part))
        for source in sources:
            files.remove(source.parent)

    def select(self) -> None:
        found = cast(Rescoring, self.work).select(*self._merged(), self.folder, self.lease.tick)
        shards = dict(enumerate(found))
        self._commit(lambda job: _add_shards(job, Step.Kind.RESCORE, shards))

    def rescore(self) -> None:
        scores = self.folder / "scores"
        cast(Rescoring, self.work).rescore(_stored(self.lease.step.shard), scores, self.lease.tick)
        self._commit(part=files.name_of(scores))

    def finish(self) -> None:
        job = self.lease.step.job
        out = self.folder / files.result_file_name(job.kind)
        scores = [_stored(name) for name in self._names(Step.Kind.RESCORE, "part")]
        self.work.finish(*self._merged(), out, self.lease.tick, *([scores] if scores else []))
        with results.kept(job.kind, out) as result:

            def record(job: Job) -> None:
                result.save_on(job)
                schedule.advance_readers(job)
                transaction.on_commit(lambda: files.remove(files.work_folder(job.pk)))

            self._commit(record)

    def _merged(self) -> tuple[Path, Callable[[int], Path]]:
        """The part that stands for every shard, and each shard by its number."""
        shards, merges = self._names(Step.Kind.SHARD, "shard"), self._names(Step.Kind.MERGE, "part")
        return _stored(merges[-1]), lambda number: _stored(shards[number])

    def _names(self, kind: str, field: str) -> list[str]:
        steps = self.lease.step.job.steps.filter(kind=kind).order_by("number")
        return persistently(lambda: list(steps.values_list(field, flat=True)))

    def _sources(self) -> list[Path]:
        parts = self.lease.step.sources.order_by("kind", "number").values_list("part", flat=True)
        return [_stored(name) for name in persistently(lambda: list(parts.all()))]

    def _borrow_hint(self) -> Path | None:
        """The fullest merged part, under a name of its own: the next merge removes the original."""
        merges = self.lease.step.job.steps.filter(kind=Step.Kind.MERGE, state=Step.State.DONE)
        fullest = persistently(merges.order_by("-units", "-number").first)
        if fullest is None:
            return None
        source, hint = files.path_of(fullest.part), self.folder / "hint"
        try:
            try:
                hint.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, hint)
        except FileNotFoundError:
            return None
        # A worker that slept through its lease could find its own shard in the hint.
        persistently(lambda: leases.renew(self.lease))
        if self.lease.lost:
            raise LeaseLost
        return hint

    def _commit(self, record: Callable[[Job], Any] = lambda job: None, part: str = "") -> None:
        files.make_durable(self.folder, self.folder.rglob("*"))
        persistently(lambda: leases.commit(self.lease, record, part), unless=is_no_room)
