"""Doing one step. With `probing`, this is the only code here that calls into torch."""

import logging
import shutil
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db import transaction

from annotate.runs import results
from annotate.runs.engine import files, leases, schedule
from annotate.runs.engine.failures import explain, is_no_room
from annotate.runs.engine.leases import Lease, LeaseLost
from annotate.runs.engine.outages import persistently
from annotate.runs.models import Job, Step
from annotate.runs.stores import result_path
from mining.catalog import work_for
from mining.errors import UserError
from mining.work import Request, Work

logger = logging.getLogger(__name__)


def execute(lease: Lease, device: str) -> bool:
    """Do a claimed step and commit it, or record why it failed and return False."""
    step = lease.step
    folder = files.work_folder(step.job_id) / f"{step.kind}-{step.number}-{step.token}"
    try:
        folder.mkdir(parents=True)
        work = work_for(persistently(lambda: _request(step, device)))
        getattr(_Attempt(lease, work, folder), step.kind)()
    except (Exception, LeaseLost) as error:
        reason, final = explain(error)
        # First, since a full disk may hold the database too.
        files.remove(folder)
        # Whoever took the step over may have removed its files, which is no fault of this one's.
        if not persistently(lease.row.exists):
            logger.info("Job %s: %s: dropped, as its lease has ended", step.job_id, step)
            return True
        if not final:
            logger.exception("Job %s: %s", step.job_id, step)
        persistently(lambda: leases.fail(step, lease.row, reason, final=final))
        return False
    is_timed = step.kind == Step.Kind.SHARD and lease.rate
    rate = f", at {lease.rate:,.0f} {step.job.about.unit} a second" if is_timed else ""
    seconds = time.monotonic() - lease.started
    logger.info("Job %s: %s: done in %.1f s%s", step.job_id, step, seconds, rate)
    return True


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


@dataclass
class _Attempt:
    """A method for each kind of step. Each writes into `folder` alone, then commits."""

    lease: Lease
    work: Work
    folder: Path

    def plan(self) -> None:
        shards = []
        for shard in self.work.plan(self.folder, lambda _: self.lease.tick(0)):
            shards.append(shard)
            self.lease.tick(shard.units)
        if not shards:
            raise RuntimeError("the plan has no shards")

        def record(job: Job) -> None:
            steps = (
                Step(job=job, kind="shard", number=n, shard=files.name_of(s.path), units=s.units)
                for n, s in enumerate(shards)
            )
            Step.objects.bulk_create(steps, batch_size=500)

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

    def finish(self) -> None:
        job = self.lease.step.job
        shards = job.steps.filter(kind=Step.Kind.SHARD).values_list("number", "shard")
        names = persistently(lambda: dict(shards.all()))
        (merged,), out = self._sources(), self.folder / files.result_file_name(job.kind)
        self.work.finish(merged, lambda n: _stored(names[n]), out, self.lease.tick)
        with results.kept(job.kind, out) as result:

            def record(job: Job) -> None:
                result.save_on(job)
                schedule.advance_readers(job)
                transaction.on_commit(lambda: files.remove(files.work_folder(job.pk)))

            self._commit(record)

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
        files.make_durable(self.folder)
        persistently(lambda: leases.commit(self.lease, record, part), unless=is_no_room)
