"""What an admin can do to a job that exists."""

from functools import partial

from django.db import transaction
from django.db.models import Max

from annotate.runs.engine import schedule
from annotate.runs.models import Job, Step
from annotate.storage import files
from annotate.web.errors import Conflict


def cancel(job: Job) -> None:
    """Stop between two batches, keeping the shards that are finished."""
    with schedule.locked(job.pk) as job:
        _require(job, job.is_active, "cancelled")
        schedule.stop(job, Job.State.CANCELLED)


def resume(job: Job) -> None:
    """Go on from the shards that are finished."""
    _restart(job, keep_steps=True)


def retry(job: Job) -> None:
    """Start again from the beginning."""
    _restart(job, keep_steps=False)


def put_first(job: Job) -> None:
    """Have workers take this job before every other, and so the run that it waits for."""
    _require(job, job.is_active, "moved in the queue")
    highest = Job.objects.filter(state__in=Job.ACTIVE).aggregate(top=Max("priority"))["top"] or 0
    Job.objects.filter(pk__in=[job.pk, job.source_run_id or job.pk]).update(priority=highest + 1)


def archive(job: Job) -> None:
    """Hide a job from the lists. Its result, studies and labels stay."""
    with schedule.locked(job.pk) as job:
        if job.is_active:
            raise Conflict(f"“{job}” has not ended. Cancel it before you archive it.")
        if job.is_stopped:
            _discard_steps(job)
        job.archived = True
        job.save(update_fields=["archived"])


def restore(job: Job) -> None:
    """Bring an archived job back to the lists."""
    Job.objects.filter(pk=job.pk).update(archived=False)


def rename(job: Job, name: str) -> None:
    """Studies made from a run keep their own names."""
    job.name = name
    job.save(update_fields=["name"])


ACTIONS = {
    "cancel": cancel,
    "resume": resume,
    "retry": retry,
    "put-first": put_first,
    "archive": archive,
    "restore": restore,
}


def _restart(job: Job, *, keep_steps: bool) -> None:
    # The run comes first, in the order that the workers lock them.
    with schedule.locked(job.source_run_id or job.pk) as run, schedule.locked(job.pk) as job:
        _require(job, job.is_stopped, "started again")
        if run.pk != job.pk and run.is_stopped:
            _requeue(run)
        if not keep_steps:
            _discard_steps(job)
        _requeue(job)
        failed_with_it = Job.objects.filter(
            source_run=job.pk, state=Job.State.FAILED, steps=None, archived=False
        )
        for reader in failed_with_it:
            _requeue(reader)


def _requeue(job: Job) -> None:
    job.state, job.error, job.finished_at, job.archived = Job.State.QUEUED, "", None, False
    job.save(update_fields=["state", "error", "finished_at", "archived"])
    job.steps.exclude(state=Step.State.DONE).update(attempts=0, error="")
    schedule.advance(job)


def _discard_steps(job: Job) -> None:
    schedule.discard(job.steps.all())
    Job.objects.filter(pk=job.pk).update(started_at=None)
    # Listed now, because a worker may add a folder as soon as the transaction ends.
    folders = list(files.work_folder(job.pk).glob("*"))
    for folder in folders:
        transaction.on_commit(partial(files.remove, folder))


def _require(job: Job, possible: bool, done_to: str) -> None:
    if not possible:
        state = "has failed" if job.state == Job.State.FAILED else f"is {job.state}"
        raise Conflict(f"“{job}” {state}, so it cannot be {done_to}.")
