"""What was done to a study: its exclusions, and the record of every change."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.accounts.models import User
from annotate.studies.models.study import Member, Study, Task


class Exclusion(models.Model):
    """A rater or a key taken out of the figures. Undoing it keeps the row."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="exclusions")
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="exclusions")
    task = models.ForeignKey(Task, models.PROTECT, null=True, related_name="exclusions")
    reason = models.TextField()
    by = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    seen_results = models.BooleanField()
    """Whether whoever made it was unblinded by then."""
    undone_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)
    undone_seen_results = models.BooleanField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(member=None, task__isnull=False) | Q(member__isnull=False, task=None),
                name="a_rater_or_a_key",
            ),
            models.UniqueConstraint(
                fields=["member"], condition=Q(undone_at=None), name="rater_excluded_once"
            ),
            models.UniqueConstraint(
                fields=["task"], condition=Q(undone_at=None), name="key_excluded_once"
            ),
        ]

    def __str__(self) -> str:
        return f"Exclusion {self.pk}"


class Event(models.Model):
    """One change to a study, never edited."""

    class Action(models.TextChoices):
        CREATED = "created"
        SETTINGS = "settings"
        KEYS_ADDED = "keys_added"
        KEYS_TAKEN_BACK = "keys_taken_back"
        RATER_ADDED = "rater_added"
        RATER_REMOVED = "rater_removed"
        GUIDELINE = "guideline"
        SCHEME = "scheme"
        WORDING = "wording"
        PRACTICE = "practice"
        EXCLUDED = "excluded"
        EXCLUSION_UNDONE = "exclusion_undone"

    study = models.ForeignKey(Study, models.PROTECT, related_name="events")
    action = models.CharField(max_length=24, choices=Action)
    summary = models.TextField()
    """It names no key and no person: blind raters read it, and so do readers of an archive."""
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    """The rater that it concerns."""
    exclusion = models.ForeignKey(Exclusion, models.PROTECT, null=True, related_name="+")
    changes = models.JSONField(default=dict)
    """A setting's name → its old and its new value."""
    keys = models.JSONField(default=list)
    """Each key added or taken back, as `history.written_places` gives it."""

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.summary
