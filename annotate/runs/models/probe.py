"""A short question put to a job's model."""

from django.db import models
from django.db.models.functions import Now

from annotate.runs.models.job import Job
from annotate.runs.models.key import Key


class Probe(models.Model):
    OPEN = (Job.State.QUEUED, Job.State.RUNNING)

    job = models.ForeignKey(Job, models.CASCADE, related_name="probes")
    model = models.CharField(max_length=4096)
    """The job's model, as the server has confined it. Workers do not know the allowed paths."""
    name = models.CharField(max_length=64)
    """A name in `mining.probes.PROBES`."""
    arguments = models.JSONField(default=dict)
    key = models.ForeignKey(Key, models.CASCADE, null=True, related_name="+")
    """Set when nobody waits: the answer goes into this key's triggers."""
    asked_by = models.ForeignKey("accounts.User", models.CASCADE, null=True, related_name="+")
    state = models.CharField(
        max_length=16, choices=Job.State, default=Job.State.QUEUED, db_index=True
    )
    answer = models.TextField(blank=True)
    """JSON, kept as text: PostgreSQL's own type refuses a NUL token and reorders fields."""
    error = models.TextField(blank=True)
    worker = models.CharField(max_length=300, blank=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN
