"""The short, repeatable pieces of a job. A worker holds each under a lease."""

from django.db import models

from annotate.runs.models.job import Job
from mining.steps import StepKind


class Step(models.Model):
    Kind = StepKind

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"

    job = models.ForeignKey(Job, models.CASCADE, related_name="steps")
    kind = models.CharField(max_length=8, choices=[(kind.value, kind.title()) for kind in Kind])
    number = models.PositiveIntegerField(default=0)
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    shard = models.CharField(max_length=300, blank=True)
    """The name in the file store of what a shard or a rescoring step reads."""
    part = models.CharField(max_length=300, blank=True)
    """The name in the file store of what a shard, a merge or a rescoring step wrote."""
    into = models.ForeignKey("self", models.CASCADE, null=True, related_name="sources")
    """The merge that reads this step's part."""
    units = models.PositiveBigIntegerField(default=0)
    """The work in a shard, or behind a merge."""
    units_done = models.PositiveBigIntegerField(default=0)
    rate = models.FloatField(null=True)
    """Units a second."""
    seconds = models.FloatField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)
    """Why the last attempt came to nothing."""
    worker = models.CharField(max_length=300, blank=True)
    token = models.CharField(max_length=32, blank=True)
    """Names one attempt. Only its holder can renew the lease or commit."""
    lease_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["job", "kind", "number"], name="one_step")]
        indexes = [models.Index(fields=["state", "job", "kind", "number"], name="next_step")]

    def __str__(self) -> str:
        return {
            "plan": "Preparing the shards",
            "shard": f"Shard {self.number + 1}",
            "merge": "Merging",
            "select": "Choosing what to rescore",
            "rescore": f"Rescoring shard {self.number + 1}",
            "finish": "Writing the result",
        }[self.kind]
