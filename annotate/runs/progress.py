"""How far a job has come."""

from dataclasses import dataclass
from statistics import harmonic_mean

from django.db.models import Count, Q, Sum

from annotate.runs.models import Job, Queue, Step, Worker

_RECENT_SHARDS = 10


@dataclass(frozen=True)
class Progress:
    stage: str
    """What is happening now, in words."""
    unit: str
    units_done: int
    units: int
    """0 until the job has been cut into shards."""
    shards_done: int
    shards: int
    rate: float | None
    """Units a second, over all the workers that are on the job."""
    seconds_left: float | None
    no_worker: bool
    """The job cannot move, because no worker is alive."""

    @property
    def share(self) -> float | None:
        return self.units_done / self.units if self.units else None


def progress_of(job: Job) -> Progress:
    """Once rescoring has begun, the figures are its own."""
    rescoring = job.dtype != "float32" and job.steps.filter(kind=Step.Kind.RESCORE).exists()
    kind = Step.Kind.RESCORE if rescoring else Step.Kind.SHARD
    shards = job.steps.filter(kind=kind)
    done = Q(state=Step.State.DONE)
    totals = shards.aggregate(
        count=Count("id"),
        count_done=Count("id", filter=done),
        size=Sum("units", default=0),
        size_done=Sum("units", filter=done, default=0),
    )
    running = list(job.steps.filter(state=Step.State.RUNNING)) if job.is_active else []
    units_done = totals["size_done"] + sum(
        min(step.units_done, step.units) for step in running if step.kind == kind
    )
    # Shards run while later ones are planned, and until then the total is unknown.
    plan = next((step for step in running if step.kind == Step.Kind.PLAN), None)
    units = 0 if plan else totals["size"]
    left = max(units - units_done, 0)
    recent = shards.filter(rate__gt=0).order_by("-number").values_list("rate", flat=True)
    rates = [r for r in recent[:_RECENT_SHARDS] if r] if running and left else []
    rate = harmonic_mean(rates) * len(running) if rates else None
    return Progress(
        stage=(
            _planning(job, plan, units_done)
            if plan
            else _stage(job, running, totals["count_done"], totals["count"])
        ),
        unit=job.about.unit,
        units_done=units_done,
        units=units,
        shards_done=totals["count_done"],
        shards=totals["count"],
        rate=rate,
        seconds_left=left / rate if rate else None,
        no_worker=job.is_active and not has_worker(Queue.JOBS),
    )


def has_worker(queue: Queue) -> bool:
    return Worker.objects.alive().filter(queue=queue).exists()


def _stage(job: Job, running: list[Step], shards_done: int, shards: int) -> str:
    if not job.is_active:
        return job.get_state_display()
    if job.source_run and not job.source_run.is_done:
        return "Waiting for its run"
    if any(step.kind == Step.Kind.RESCORE for step in running):
        return "Rescoring in float32"
    if running and shards_done < shards:
        loading = not shards_done and not any(step.units_done for step in running)
        return "Loading the model" if loading else "Running the model"
    return str(running[0]) if running else "Waiting for a worker"


def _planning(job: Job, plan: Step, units_run: int) -> str:
    if not plan.units_done:
        return str(plan)
    run = f", and {units_run:,} through the model" if units_run else ""
    return f"{plan}: {plan.units_done:,} {job.about.unit} so far{run}"
