"""A study, its people and its tasks."""

from django.db import models
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.models import Key, Run
from annotate.studies.kinds import default_basis_rule


class Study(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    name = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.PROTECT, related_name="studies")
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    open_to_all = models.BooleanField(default=True)
    """Anyone with an account may join by starting to label. Model raters are always added."""
    seed = models.PositiveIntegerField(default=0)
    annotators_per_key = models.PositiveSmallIntegerField(default=2)
    overlap_share = models.FloatField(default=1.0)
    """The share of keys that get `annotators_per_key` people. The rest get one."""
    decoy_share = models.FloatField(default=0.1)
    """The share of all tasks that are decoys, as far as the run has them."""
    prefix_decoys = models.BooleanField(default=True)
    direction_decoys = models.BooleanField(default=True)
    practice = models.BooleanField(default=True)
    verification = models.BooleanField(default=False)
    selection_aids = models.BooleanField(default=True)
    show_coefficients = models.BooleanField(default=False)
    show_next_tokens = models.BooleanField(default=False)
    basis_rule = models.JSONField(default=default_basis_rule)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    """A rater in a study."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    pseudonym = models.CharField(max_length=20)
    active = models.BooleanField(default=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["study", "user"], name="one_membership"),
            models.UniqueConstraint(fields=["study", "pseudonym"], name="one_pseudonym"),
        ]

    def __str__(self) -> str:
        return self.pseudonym


class Unblinding(models.Model):
    """When someone first saw what annotators must not see."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="unblindings")
    user = models.ForeignKey(User, models.PROTECT, related_name="unblindings")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_unblinding")]

    def __str__(self) -> str:
        return f"{self.user} in {self.study}"


class Guideline(models.Model):
    """One version of a study's guideline, in Markdown. Editing adds a version."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="guidelines")
    version = models.PositiveIntegerField()
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_version")]

    def __str__(self) -> str:
        return f"Version {self.version}"


class PracticeKey(models.Model):
    study = models.ForeignKey(Study, models.PROTECT, related_name="practice_keys")
    prefixes = models.JSONField()
    """A list of texts. A prefix's place in it serves as its rank."""
    answer = models.JSONField()
    """A list of patterns: description, kind, basis and ranks."""
    explanation = models.TextField(blank=True)
    model_labelled = models.BooleanField(default=False)
    active = models.BooleanField(default=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Practice key {self.pk}"


class Task(models.Model):
    """A key, a decoy or a practice key that a study puts before its raters."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="tasks")
    key = models.ForeignKey(Key, models.PROTECT, null=True, related_name="tasks")
    practice = models.OneToOneField(PracticeKey, models.PROTECT, null=True, related_name="task")
    position = models.PositiveIntegerField()
    """The order of work."""
    wanted = models.PositiveSmallIntegerField()
    """How many people's answers count."""

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_task")]

    def __str__(self) -> str:
        return f"Task {self.pk}"
