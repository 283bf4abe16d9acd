"""Text that a job can read."""

from django.db import models


class Corpus(models.Model):
    name = models.CharField(max_length=200)
    options = models.JSONField(default=dict)
    """Fields of `mining.corpus.CorpusOptions`."""
    created_at = models.DateTimeField(auto_now_add=True)
    archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "corpora"

    def __str__(self) -> str:
        return self.name
