"""The queue and the workers, as an admin sees them."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Now

from annotate.runs.engine.leases import jobs_in_turn
from annotate.runs.models import Job, Step, Worker


@dataclass(frozen=True)
class WorkerState:
    name: str
    host: str
    pid: int
    queue: str
    device: str
    warning: str
    alive: bool
    last_heartbeat: datetime
    silent_seconds: float
    step: Step | None


def queued_jobs() -> QuerySet[Job]:
    return jobs_in_turn().select_related("source_run")


def worker_states() -> list[WorkerState]:
    running = Step.objects.filter(state=Step.State.RUNNING).select_related("job")
    steps = {step.worker: step for step in running}
    return [
        WorkerState(
            name=worker.name,
            host=worker.host,
            pid=worker.pid,
            queue=worker.queue,
            device=worker.device,
            warning=worker.warning,
            alive=worker.alive_until > worker.now,
            last_heartbeat=worker.seen_at,
            silent_seconds=max(0, (worker.now - worker.seen_at).total_seconds()),
            step=steps.get(worker.name),
        )
        for worker in Worker.objects.annotate(now=Now())
    ]
