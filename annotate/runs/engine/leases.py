"""Who holds which step. Leases run on the database's clock, so hosts need not agree on the time."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Now

from annotate.runs.engine import schedule
from annotate.runs.models import Job, Step
from mining.steps import PRIORITY

logger = logging.getLogger(__name__)


class LeaseLost(BaseException):
    """The job was stopped, or the step given to another worker. Not for a `Work` to catch."""


@dataclass(eq=False)
class Lease:
    """One attempt at a step. The worker's thread ticks it and the heartbeat's thread renews it."""

    step: Step
    lost: bool = False
    units: int = 0
    started: float = field(default_factory=time.monotonic)
    ticked: float = field(default_factory=time.monotonic)
    _first_tick: tuple[float, int] | None = None

    def tick(self, units: int) -> None:
        if self.lost:
            raise LeaseLost
        self.units += int(units)
        self.ticked = time.monotonic()
        self._first_tick = self._first_tick or (self.ticked, self.units)

    @property
    def rate(self) -> float | None:
        """Units a second, from the first batch's end where possible, to leave loading out."""
        since, before = self._first_tick or (self.started, 0)
        if self.units == before:
            since, before = self.started, 0
        seconds = self.ticked - since
        return (self.units - before) / seconds if self.units and seconds > 0 else None

    @property
    def row(self) -> QuerySet[Step]:
        """The step, for as long as this attempt is its latest."""
        return Step.objects.filter(pk=self.step.pk, token=self.step.token)


def beat_seconds() -> float:
    """The time between heartbeats."""
    return min(2.0, float(settings.KEYLORE_LEASE_SECONDS) / 5)


def lease_end() -> Combinable:
    return Now() + timedelta(seconds=settings.KEYLORE_LEASE_SECONDS)


def jobs_in_turn() -> QuerySet[Job]:
    """The jobs that have not ended, in the order that workers take them."""
    return Job.objects.filter(state__in=Job.ACTIVE).order_by("-priority", "id")


def claimable() -> QuerySet[Step]:
    return Step.objects.filter(state=Step.State.WAITING, job__state__in=Job.ACTIVE)


def claim(worker: str) -> Lease | None:
    """Take the most urgent step that nobody holds."""
    for job_id in jobs_in_turn().values_list("id", flat=True):
        waiting = Step.objects.filter(job=job_id, state=Step.State.WAITING)
        if waiting.exists() and (step := _take(job_id, waiting, worker)):
            return Lease(step)
    return None


def claim_beside(plan: Lease) -> Lease | None:
    """Take one of the steps that have come from a plan which this worker is still making."""
    job_id = plan.step.job_id
    waiting = claimable().filter(job=job_id).exclude(kind=Step.Kind.PLAN)
    step = _take(job_id, waiting, plan.step.worker) if waiting.exists() else None
    return Lease(step) if step else None


def _take(job_id: int, waiting: QuerySet[Step], worker: str) -> Step | None:
    # The lock orders a claim against a cancel, and spares many workers a race for one row.
    with _locked_briefly(job_id) as job:
        kind = min(schedule.kinds_among(waiting), key=PRIORITY.index, default=None)
        step = waiting.filter(kind=kind).order_by("number").first() if kind else None
        if step is None or not job.is_active:
            return None
        step.job, step.token = job, secrets.token_hex(8)
        waiting.filter(pk=step.pk).update(
            state=Step.State.RUNNING,
            token=step.token,
            worker=worker,
            lease_until=lease_end(),
            attempts=F("attempts") + 1,
        )
        Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(
            state=Job.State.RUNNING, started_at=Coalesce("started_at", Now())
        )
        step.worker = worker
        return step


def renew(lease: Lease) -> None:
    held = lease.row.update(lease_until=lease_end(), units_done=lease.units, rate=lease.rate)
    lease.lost = not held


def offer(lease: Lease, record: Callable[[Job], Any]) -> None:
    """`record` what follows from a step that is not done yet, if the lease is still held."""
    with _locked_briefly(lease.step.job_id) as job:
        if not lease.row.exists():
            raise LeaseLost
        record(job)
        schedule.advance(job, busy=lease.step.worker)


def commit(lease: Lease, record: Callable[[Job], Any], part: str = "") -> None:
    """Mark the step done and `record` what follows from it, if the lease is still held."""
    with _locked_briefly(lease.step.job_id) as job:
        state = lease.row.values_list("state", flat=True).first()
        if state is None:
            raise LeaseLost
        if state == Step.State.DONE:
            return  # An earlier try got through, though its answer was lost with the connection.
        lease.row.update(
            state=Step.State.DONE,
            part=part,
            units_done=lease.units,
            rate=lease.rate,
            seconds=time.monotonic() - lease.started,
        )
        record(job)
        schedule.advance(job, busy=lease.step.worker)


def give_back(lease: Lease) -> None:
    """Free the step at once, as a worker does when it is asked to stop."""
    with _locked_briefly(lease.step.job_id) as job:
        schedule.reopen(lease.row)
        schedule.advance(job, busy=lease.step.worker)


def fail(step: Step, held: QuerySet[Step], reason: str, *, final: bool = False) -> None:
    """End a failed attempt, if `held` still finds it. The last attempt takes its job with it."""
    with _locked_briefly(step.job_id) as job:
        if not schedule.reopen(held, reason):
            return
        attempts = job.steps.get(pk=step.pk).attempts
        logger.warning("Job %s: %s, attempt %s: %s", job.pk, step, attempts, reason)
        if final:
            schedule.stop(job, Job.State.FAILED, reason)
        elif attempts >= settings.KEYLORE_MAX_ATTEMPTS:
            times = "once" if attempts == 1 else f"{attempts} times"
            schedule.stop(job, Job.State.FAILED, f"{step} failed {times}. {reason}")
        else:
            schedule.advance(job, busy=step.worker)


@contextmanager
def _locked_briefly(job_id: int) -> Iterator[Job]:
    """A worker whose host vanishes while it holds the lock must not hold it for ever."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT set_config('idle_in_transaction_session_timeout', %s, true)",
                    [f"{math.ceil(settings.KEYLORE_LEASE_SECONDS)}s"],
                )
        yield schedule.lock(job_id)
