"""What a job reads: text, or facts."""

from django.core.files.storage import default_storage
from django.db import models
from django.urls import reverse

from mining.provenance import unit_of


class Corpus(models.Model):
    class Holds(models.TextChoices):
        """The values are those of `mining.catalog.Kind.reads`."""

        TEXT = "corpus", "Text"
        FACTS = "facts", "Facts"

    name = models.CharField(max_length=200)
    holds = models.CharField(max_length=8, choices=Holds, default=Holds.TEXT)
    files = models.JSONField(default=list)
    """Uploads, by their names in the file store."""
    location = models.CharField(max_length=1000, blank=True)
    """With no uploads: a path on the server, or a data set's name."""
    size = models.PositiveBigIntegerField(default=0)
    """Bytes uploaded."""
    credit = models.CharField(max_length=1000, blank=True)
    options = models.JSONField(default=dict)
    """Fields of `mining.corpus.CorpusOptions`."""
    preview = models.JSONField(default=list)
    """The first sentences, each with its `text` and `document`."""
    summary = models.JSONField(default=dict)
    """The reader's account of the part that was read for the preview."""
    problem = models.TextField(blank=True)
    """Why it cannot be read with its present options."""
    created_at = models.DateTimeField(auto_now_add=True)
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "corpora"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("runs:corpus", args=[self.pk])

    @property
    def inputs(self) -> tuple[str, ...]:
        """What to hand a reader on this host."""
        return (self.location,) if self.location else tuple(map(default_storage.path, self.files))

    @property
    def unit(self) -> str:
        counts = self.summary.get("sentences"), self.summary.get("conversations", 0)
        return unit_of(self.options.get("split", ""), *counts)

    @property
    def file_names(self) -> list[str]:
        return [name.rpartition("/")[2] for name in self.files]
