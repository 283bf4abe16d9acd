"""Finding lost work. The server and every worker sweep, so any one of them is enough."""

import time
from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now

from annotate.runs.engine import leases, schedule
from annotate.runs.models import Job, Probe, Queue, Step, Worker
from annotate.storage import files

PROBE_PATIENCE = timedelta(minutes=15)
"""Nobody is still waiting for a probe this old."""
_KEEP_DEAD_WORKERS = timedelta(hours=1)


class Sweeper:
    """Sweeps now and then, but not just after the database was away or this host slept.

    Every lease looks lost then, until its worker has had the time to renew it.
    """

    def __init__(self) -> None:
        self._seen_at = self._due_at = 0.0

    def __call__(self) -> None:
        Worker.objects.exists()  # Raises while the database is away.
        now, lease = time.time(), settings.KEYLORE_LEASE_SECONDS  # A monotonic clock sleeps too.
        if abs(now - self._seen_at) > max(lease / 2, 2):
            self._due_at = now + 2 * leases.beat_seconds() + 1
        if now >= self._due_at:
            self._due_at = now + lease / 6
            sweep()
        self._seen_at = time.time()


def sweep() -> None:
    _free_expired_steps()
    _requeue_jobs_with_no_worker()
    _end_lost_probes()
    _tidy()


def _free_expired_steps() -> None:
    expired = Step.objects.filter(state=Step.State.RUNNING, lease_until__lt=Now())
    for step in expired.all():
        reason = (
            f"Its worker ({step.worker}) stopped answering. It may have been killed, often for "
            "using too much memory, or have lost its connection."
        )
        leases.fail(step, expired.filter(pk=step.pk, token=step.token), reason)


def _requeue_jobs_with_no_worker() -> None:
    if not Worker.objects.alive().filter(queue=Queue.JOBS).exists():
        unattended = Job.objects.filter(state=Job.State.RUNNING).exclude(steps__state="running")
        for job_id in unattended.values_list("id", flat=True):
            with schedule.locked(job_id):
                unattended.filter(pk=job_id).update(state=Job.State.QUEUED)
    # An analysis that was queued while its run was ending can have been missed by both.
    unplanned = Job.objects.filter(state__in=Job.ACTIVE, steps=None, source_run__isnull=False)
    for job_id in unplanned.exclude(source_run__state__in=Job.ACTIVE).values_list("id", flat=True):
        with schedule.locked(job_id) as job:
            schedule.advance(job)


def _end_lost_probes() -> None:
    alive = Worker.objects.alive().values("name")
    lost = Probe.objects.filter(state=Job.State.RUNNING).exclude(worker__in=alive)
    if lost.exists():
        lost.update(state=Job.State.FAILED, error="The worker stopped before it answered.")


def _tidy() -> None:
    # Each is looked for first, because on SQLite even an empty write waits for the lock.
    for old in (
        Probe.objects.filter(key=None, created_at__lt=Now() - PROBE_PATIENCE),
        Worker.objects.filter(alive_until__lt=Now() - _KEEP_DEAD_WORKERS),
    ):
        if old.exists():
            old.delete()
    left = [int(f.name) for f in files.path_of(files.WORK).glob("*") if f.name.isdecimal()]
    for job_id in Job.objects.filter(pk__in=left, state=Job.State.DONE).values_list(
        "id", flat=True
    ):
        files.remove(files.work_folder(job_id))
