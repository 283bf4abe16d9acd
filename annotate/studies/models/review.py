"""Second looks at a labelled key: adjudication and verification."""

import uuid

from django.db import models
from django.utils import timezone

from annotate.accounts.models import User
from annotate.studies.models.answer import Annotation, PatternFields
from annotate.studies.models.study import Member, Task


class Adjudication(models.Model):
    """A task's final answer, kept apart from the originals. The latest one stands."""

    task = models.ForeignKey(Task, models.PROTECT, related_name="adjudications")
    user = models.ForeignKey(User, models.PROTECT, related_name="adjudications")
    note = models.TextField(blank=True)
    answer_count = models.PositiveSmallIntegerField()
    """How many answers counted then. Raising the overlap can make an older one count too."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Adjudication {self.pk}"


class AdjudicatedPattern(PatternFields):
    adjudication = models.ForeignKey(Adjudication, models.PROTECT, related_name="patterns")


class Verification(models.Model):
    """Someone who did not label a key sorts unseen prefixes by one annotation's descriptions."""

    class Origin(models.TextChoices):
        RESERVE = "reserve", "The key’s reserve"
        LOWER = "lower", "Lower in the key’s range"
        OTHER_KEY = "other_key", "Other keys of the layer"
        RANDOM = "random", "Random prefixes"

    OWN = (Origin.RESERVE, Origin.LOWER)

    public_id = models.UUIDField(default=uuid.uuid4, unique=True)
    annotation = models.ForeignKey(Annotation, models.PROTECT, related_name="verifications")
    member = models.ForeignKey(Member, models.PROTECT, related_name="verifications")
    prefixes = models.JSONField()
    """The texts, in the order shown."""
    endings = models.JSONField(default=list)
    """For each prefix: where its last token starts, and whether it stops inside a word."""
    truth = models.JSONField()
    """For each prefix, whether it is one of the key's own."""
    origins = models.JSONField(default=list)
    """For each prefix, its `Origin`. Empty in release 1, so read `prefix_origins`."""
    chosen = models.JSONField(null=True)
    """For each prefix, whether it was judged to fit. Null until submitted."""
    claimed_at = models.DateTimeField(default=timezone.now)
    submitted_at = models.DateTimeField(null=True)
    unblinded = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.public_id)

    @property
    def prefix_origins(self) -> list[str]:
        """Release 1 had only the key's reserve and random prefixes."""
        origin = self.Origin
        return self.origins or [
            (origin.RESERVE if own else origin.RANDOM).value for own in self.truth
        ]
