"""A run's keys. Their triggers stay in the run's store until a study needs them as rows."""

from django.db import models

from annotate.runs.models.job import Run
from mining.models.spec import DTYPES

_PRECISIONS = [(dtype, dtype) for dtype in DTYPES]


class Key(models.Model):
    class Decoy(models.TextChoices):
        RANDOM_PREFIXES = "random_prefixes"
        RANDOM_DIRECTION = "random_direction"

    run = models.ForeignKey(Run, models.PROTECT, related_name="keys")
    layer = models.PositiveIntegerField()
    index = models.PositiveIntegerField(null=True)
    """Null for a decoy."""
    decoy = models.CharField(max_length=20, choices=Decoy, blank=True)
    flags = models.JSONField(default=list)
    size = models.PositiveIntegerField()
    """How many triggers it shows. Ranks from here on are its reserve."""
    inactive = models.PositiveIntegerField(default=0, db_default=0)
    """How many of those have a coefficient of 0 or beyond it."""
    top_coefficient = models.FloatField(null=True)
    active_share = models.FloatField(null=True)
    last_token_share = models.FloatField(null=True)
    scored_in = models.CharField(max_length=16, choices=_PRECISIONS, default="float32")
    """The precision that scored the triggers that it shows."""

    class Meta:
        ordering = ["layer", "index", "id"]
        constraints = [models.UniqueConstraint(fields=["run", "layer", "index"], name="one_key")]

    def __str__(self) -> str:
        return self.get_decoy_display() if self.decoy else f"{self.layer}:{self.index}"


class Trigger(models.Model):
    """A `mining.records.Trigger`, with its key and its rank from 0."""

    key = models.ForeignKey(Key, models.PROTECT, related_name="triggers")
    rank = models.PositiveIntegerField()
    prefix = models.TextField()
    token_ids = models.JSONField()
    offsets = models.JSONField()
    coefficient = models.FloatField()
    coefficients = models.JSONField(null=True)
    next_token = models.TextField(null=True)  # noqa: DJ001 (null is a sentence's end)
    next_token_id = models.PositiveIntegerField(null=True)
    count = models.PositiveBigIntegerField()
    sentence = models.TextField()
    sentence_index = models.PositiveBigIntegerField()
    document = models.TextField()
    document_index = models.PositiveBigIntegerField()
    partial = models.BooleanField(default=False)
    mid_word = models.BooleanField(default=False)
    role = models.CharField(max_length=16, blank=True, default="", db_default="")
    scored_in = models.CharField(max_length=16, choices=_PRECISIONS, default="float32")

    class Meta:
        ordering = ["key_id", "rank"]
        constraints = [models.UniqueConstraint(fields=["key", "rank"], name="one_trigger")]

    def __str__(self) -> str:
        return self.prefix

    @property
    def last_token_start(self) -> int:
        # A token of white space may have an empty span.
        return max(0, min(int(self.offsets[-1][0]), len(self.prefix) - 1))
