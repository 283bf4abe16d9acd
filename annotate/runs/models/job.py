"""Long work for the workers: a mining run or an analysis."""

from typing import ClassVar

from django.conf import settings
from django.db import models

from annotate.runs.models.corpus import Corpus


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    kind = models.CharField(max_length=32)
    """A name in `mining.catalog.KINDS`."""
    name = models.CharField(max_length=200)
    model = models.CharField(max_length=500)
    revision = models.CharField(max_length=100, blank=True)
    layers = models.PositiveIntegerField(default=0)
    corpus = models.ForeignKey(Corpus, models.PROTECT, null=True, related_name="jobs")
    source_run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="analyses")
    """The run whose triggers an analysis reuses."""
    options = models.JSONField(default=dict)
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    error = models.TextField(blank=True)
    header = models.JSONField(default=dict)
    """The result's provenance, as in its file."""
    result = models.FileField(max_length=300, blank=True)
    """A trigger store, or an analysis's JSON."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class _Runs(models.Manager["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().filter(kind="mine")


class Run(Job):
    """A mining job."""

    objects: ClassVar[_Runs] = _Runs()

    class Meta:
        proxy = True
