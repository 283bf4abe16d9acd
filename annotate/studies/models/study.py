"""A study, its people and its tasks."""

from functools import cached_property
from typing import ClassVar, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.models import Key, Run
from annotate.runs.models.importing import WholeOnly
from annotate.scheme import Scheme
from annotate.studies.kinds import default_basis_rule
from annotate.studies.sources import KeySource, named_sources, unit_name_of
from mining.errors import UserError

SECTIONS = {
    "Raters": ["annotators_per_key", "overlap_share", "open_to_all", "practice"],
    "Controls": ["decoy_share", "prefix_decoys", "direction_decoys", "verification"],
    "What raters see": ["selection_aids", "show_coefficients", "show_next_tokens"],
}
SETTINGS = [name for names in SECTIONS.values() for name in names]
PATTERN_SETTINGS = ("practice", "verification", "selection_aids")
"""These are about patterns, so they are off in a study of questions only."""


class Study(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    name = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.PROTECT, related_name="studies")
    """The first of its `runs`, and in all but a mixed study the only one."""
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    open_to_all = models.BooleanField(
        "open to everyone with an account",
        default=True,
        help_text="People join by starting to label. Otherwise only those you add can label. "
        "Model raters are always added one by one.",
    )
    seed = models.PositiveIntegerField(
        default=0, help_text="Fixes the sample of keys and the order of work."
    )
    annotators_per_key = models.PositiveSmallIntegerField(
        "people for each key",
        default=2,
        validators=[MinValueValidator(1), MaxValueValidator(50)],
        help_text="Agreement needs two or more.",
    )
    overlap_share = models.FloatField(
        default=1.0,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="The share of keys that get that many people. The rest get one.",
    )
    decoy_share = models.FloatField(
        default=0.1,
        validators=[MinValueValidator(0), MaxValueValidator(0.5)],
        help_text="The share of all tasks that are decoys, as far as the run has them. "
        "They show how often people find a pattern in noise.",
    )
    prefix_decoys = models.BooleanField(
        "random prefixes", default=True, help_text="Decoys made of text that no key chose."
    )
    direction_decoys = models.BooleanField(
        "random directions",
        default=True,
        help_text="Decoys made of the triggers of a random vector in a key’s place.",
    )
    practice = models.BooleanField(
        "practice keys first", default=True, help_text="Each is followed by feedback."
    )
    verification = models.BooleanField(
        "verification round",
        default=False,
        help_text="Someone who did not label a key sorts unseen prefixes by its descriptions. "
        "It needs a rater more than the number for each key.",
    )
    selection_aids = models.BooleanField(
        default=True,
        help_text="Search, ranges and grouping by last word. They save time, but more for "
        "shallow patterns than for semantic ones.",
    )
    show_coefficients = models.BooleanField(
        default=False, help_text="A heat map of the key’s coefficient on each token."
    )
    show_next_tokens = models.BooleanField(
        default=False, help_text="The token that followed each prefix in the corpus."
    )
    basis_rule = models.JSONField(
        default=default_basis_rule,
        blank=True,
        help_text="The kind that each basis sets. It is fixed once there are answers; "
        "the report can be recomputed under another rule.",
    )
    bases = models.JSONField(null=True, blank=True)
    """Null in a study from release 1, which has the shipped bases."""
    questions = models.JSONField(default=list, blank=True)
    asks_patterns = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)
    archived = models.BooleanField(
        default=False, help_text="Closed, and hidden from the lists. Reopening brings it back."
    )
    importing = models.BooleanField(default=False, editable=False)
    example = models.BooleanField(default=False, editable=False)
    """It came from the shipped example's archive, and its answers are Claude's."""

    objects: ClassVar[WholeOnly[Self]] = WholeOnly()

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    @property
    def scheme(self) -> Scheme:
        if self.bases is None:
            return Scheme.of_rule(self.basis_rule)
        return Scheme.of_data(vars(self)).under(self.basis_rule)

    @scheme.setter
    def scheme(self, scheme: Scheme) -> None:
        for name, value in (scheme.as_data() | {"basis_rule": scheme.rule}).items():
            setattr(self, name, value)

    @cached_property
    def runs(self) -> list[Run]:
        """They are fixed when the study is made."""
        others = self.other_runs.select_related("run") if self.pk else ()
        return [self.run, *(other.run for other in others)]

    @cached_property
    def rated_by_models(self) -> bool:
        """The example's own result is its model raters', unless people have since labelled it."""
        if not self.example:
            return False
        return not self.members.filter(user__is_model=False, assignments__state="submitted")

    @property
    def is_mixed(self) -> bool:
        return len(self.runs) > 1

    @property
    def unit_name(self) -> str:
        return unit_name_of(self.runs)

    @property
    def sources(self) -> list[KeySource]:
        return named_sources(self.runs)

    def source(self, run_id: int | None = None) -> KeySource:
        """That of one of its runs, or else the first."""
        for source in self.sources:
            if run_id in (None, source.run.pk):
                return source
        ids = ", ".join(str(run.pk) for run in self.runs)
        raise UserError(f"The study does not draw from run {run_id}. Give one of its runs: {ids}.")

    def run_of_key(self, run_id: int | None) -> Run:
        """The run in which a layer and an index name a key. A mixed study must be told."""
        if run_id is None and self.is_mixed:
            choices = ", ".join(f"{run.pk} for “{name}”" for run, name in self.sources)
            raise UserError(
                "This study has several sources, so a layer and an index do not name a key. "
                f"Give the source’s run too: {choices}."
            )
        return self.source(run_id).run


class OtherRun(models.Model):
    """A run that a mixed study draws from, beside its first."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="other_runs")
    run = models.ForeignKey(Run, models.PROTECT, related_name="mixed_into")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "run"], name="mixed_in_once")]

    def __str__(self) -> str:
        return f"{self.run} in {self.study}"


class Member(models.Model):
    """A rater in a study."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    pseudonym = models.CharField(max_length=20)
    active = models.BooleanField(default=True)
    excluded = models.BooleanField(default=False)
    """An `Exclusion` of them stands."""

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
    hand_picked = models.BooleanField(null=True)
    """Its key was named, not sampled. Null for all but keys, and where release 1 kept no record."""
    excluded = models.BooleanField(default=False)
    """An `Exclusion` of its key stands."""

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_task")]
        # So that a claim can stop at the first task with room.
        indexes = [models.Index(fields=["study", "position", "id"], name="order_of_work")]

    def __str__(self) -> str:
        return f"Task {self.pk}"
