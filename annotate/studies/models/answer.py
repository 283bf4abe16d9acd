"""A rater's turn at a task, and what they submit."""

import uuid

from django.db import models
from django.utils import timezone

from annotate.scheme import KIND_CHOICES, MAX_NAME
from annotate.studies.models.study import Guideline, Member, Task


class Shown(models.Model):
    """What a rater had been sent beside a task's text. Null where release 1 kept no record."""

    shown_next_tokens = models.BooleanField(null=True)
    shown_coefficients = models.BooleanField(null=True)

    class Meta:
        abstract = True


SHOWN = ("shown_next_tokens", "shown_coefficients")


class Assignment(Shown):
    """One rater's claim on one task. Its random `public_id` is the only id that they see."""

    class State(models.TextChoices):
        OPEN = "open"
        SUBMITTED = "submitted"
        SKIPPED = "skipped"

    public_id = models.UUIDField(default=uuid.uuid4, unique=True)
    task = models.ForeignKey(Task, models.PROTECT, related_name="assignments")
    member = models.ForeignKey(Member, models.PROTECT, related_name="assignments")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    row_seed = models.PositiveIntegerField()
    """Seeds the order in which this rater sees the prefixes."""
    claimed_at = models.DateTimeField(default=timezone.now)
    reserved_until = models.DateTimeField(null=True)
    """Until when it holds one of the task's slots. Null if it holds none."""
    skip_reason = models.TextField(blank=True)
    draft = models.JSONField(null=True)
    revision = models.PositiveIntegerField(default=0)
    """Rises with each write, so that a stale one can be refused."""
    writer = models.CharField(max_length=64, blank=True)
    """Names the tab that wrote last, so that it knows its own write when the reply was lost."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "member"], name="one_assignment")]

    def __str__(self) -> str:
        return str(self.public_id)


class Annotation(Shown):
    """One submission, never changed: revising adds another.

    Where the study asks for patterns, having none means "no pattern".
    """

    assignment = models.ForeignKey(Assignment, models.PROTECT, related_name="annotations")
    submission_id = models.UUIDField(default=uuid.uuid4)
    """Chosen by the sender, so that a replayed submission is known."""
    guideline = models.ForeignKey(Guideline, models.PROTECT, related_name="annotations")
    submitted_at = models.DateTimeField(default=timezone.now)
    unblinded = models.BooleanField(default=False)
    """Made after its author was unblinded or saw the adjudication."""
    responses = models.JSONField(default=dict)
    """A question's name → the response, for those that were answered."""
    note = models.TextField(blank=True)
    aids = models.JSONField(default=list)
    """The selection aids that were used."""
    active_seconds = models.FloatField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["assignment", "submission_id"], name="one_submission")
        ]

    def __str__(self) -> str:
        return f"Annotation {self.pk}"


class PatternFields(models.Model):
    description = models.TextField()
    kind = models.CharField(max_length=8, choices=KIND_CHOICES)
    basis = models.CharField(max_length=MAX_NAME, blank=True)
    """One of its study's scheme, or empty."""
    ranks = models.JSONField()
    """The triggers it covers, by rank in their key: never by row on a screen."""

    class Meta:
        abstract = True
        ordering = ["id"]

    def __str__(self) -> str:
        return self.description


class Pattern(PatternFields):
    annotation = models.ForeignKey(Annotation, models.PROTECT, related_name="patterns")
