"""Which steps a job has next, and how a job ends. Callers hold the job's lock."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotate.runs.engine.celery import wake_workers
from annotate.runs.models import Job, Step
from mining.steps import merge_is_due, steps_of

logger = logging.getLogger(__name__)


@contextmanager
def locked(job_id: int) -> Iterator[Job]:
    """A transaction in which nobody else changes this job. SQLite locks the whole database."""
    with transaction.atomic():
        yield lock(job_id)


def lock(job_id: int) -> Job:
    return Job.objects.select_for_update(no_key=True).get(pk=job_id)


def advance(job: Job, busy: str = "") -> None:
    """Add whichever step has become possible. Calling it again changes nothing."""
    if not job.is_active:
        return
    if job.steps.exists():
        _add_step(job)
    elif job.source_run is None or job.source_run.is_done:
        job.steps.create(kind=Step.Kind.PLAN)
    elif job.source_run.is_stopped:
        ending = f"failed: {job.source_run.error}" if job.source_run.error else "was cancelled."
        stop(job, Job.State.FAILED, f"The run that it reads, “{job.source_run}”, {ending}")
    if job.steps.filter(state=Step.State.WAITING).exists():
        wake_workers(busy=busy)


def _add_step(job: Job) -> None:
    makers = (Step.Kind.SHARD, Step.Kind.MERGE)
    parts = list(job.steps.filter(state=Step.State.DONE, into=None, kind__in=makers))
    unmerged = sum(part.kind == Step.Kind.SHARD for part in parts)
    merges = job.steps.filter(kind=Step.Kind.MERGE).count()
    all_done = not job.steps.exclude(state=Step.State.DONE).exists()
    if merge_is_due(unmerged, merges) or (all_done and (unmerged or len(parts) > 1)):
        units = sum(part.units for part in parts)
        merge = job.steps.create(kind=Step.Kind.MERGE, number=merges, units=units)
        job.steps.filter(pk__in=[part.pk for part in parts]).update(into=merge)
    elif all_done:
        begun = kinds_among(job.steps.all())
        steps = steps_of(job.kind, job.dtype, job.options)
        job.steps.create(kind=next(kind for kind in steps if kind not in begun))


def kinds_among(steps: QuerySet[Step]) -> set[str]:
    return set(steps.order_by().values_list("kind", flat=True).distinct())


def reopen(steps: QuerySet[Step], error: str = "") -> int:
    """End the leases on `steps`. With no `error`, the attempt is not held against them."""
    outcome = {"error": error} if error else {"attempts": F("attempts") - 1}
    running = steps.filter(state=Step.State.RUNNING)
    # The next plan may cut the corpus elsewhere, so nothing that came of this one can stay.
    if plan := running.filter(kind=Step.Kind.PLAN).first():
        discard(Step.objects.filter(job=plan.job_id).exclude(pk=plan.pk))
    return running.update(
        state=Step.State.WAITING, token="", lease_until=None, units_done=0, rate=None, **outcome
    )


def discard(steps: QuerySet[Step]) -> None:
    steps.update(into=None)  # Or the cascade would recurse through every merge.
    steps.delete()


def stop(job: Job, state: Job.State, error: str = "") -> None:
    """Fail or cancel a job. Workers notice that their leases are gone between two batches."""
    job.state, job.error, job.finished_at = state, error, timezone.now()
    job.save(update_fields=["state", "error", "finished_at"])
    reopen(job.steps.all())
    logger.log(logging.ERROR if error else logging.INFO, "Job %s: %s. %s", job.pk, state, error)
    advance_readers(job)


def advance_readers(run: Job) -> None:
    """Let the analyses that wait for a run start, or fail with it."""
    waiting = Job.objects.filter(source_run=run.pk, state__in=Job.ACTIVE)
    for job_id in waiting.order_by("id").values_list("id", flat=True):
        with locked(job_id) as job:
            advance(job)
