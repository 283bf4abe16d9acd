"""Workers, as their heartbeats describe them."""

from django.db import models
from django.db.models.functions import Now


class Queue(models.TextChoices):
    JOBS = "jobs"
    PROBES = "probes"


class _Workers(models.Manager["Worker"]):
    def alive(self) -> models.QuerySet["Worker"]:
        return self.filter(alive_until__gt=Now())


class Worker(models.Model):
    name = models.CharField(max_length=300, unique=True)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    queue = models.CharField(max_length=8, choices=Queue)
    device = models.CharField(max_length=100)
    warning = models.TextField(blank=True, default="", db_default="")
    """Why its device is not the GPU that its machine has."""
    started_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField()
    alive_until = models.DateTimeField()

    objects = _Workers()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
