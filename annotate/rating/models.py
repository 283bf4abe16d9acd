"""What a built-in model rater was asked, and what came back. The API key is in none of it."""

from django.db import models
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.models import Job, Key
from annotate.studies.models import Annotation, Guideline, Member

LOST = "The process that ran it has ended. Start it again to take up what is left."


class RatingJob(models.Model):
    """One start of a model rater. Starting it again makes another, for what is left."""

    State = Job.State

    class Work(models.TextChoices):
        LABEL = "label", "Label keys"
        VERIFY = "verify", "Verify people’s descriptions"

    member = models.ForeignKey(Member, models.PROTECT, related_name="rating_jobs")
    name = models.CharField(max_length=200)
    """The rater's. Jobs of one name and one kind of work are one rater's."""
    work = models.CharField(max_length=8, choices=Work, default=Work.LABEL)
    endpoint = models.CharField(max_length=500)
    model = models.CharField(max_length=200)
    options = models.JSONField(default=dict)
    """The fields of `rating.options.Options`."""
    guideline = models.ForeignKey(Guideline, models.PROTECT, related_name="+")
    instructions = models.TextField()
    """The system message of all its requests."""
    total = models.PositiveIntegerField(default=0)
    """How many keys it set out to ask about."""
    answered = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    prompt_tokens = models.PositiveBigIntegerField(default=0)
    completion_tokens = models.PositiveBigIntegerField(default=0)
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED, db_index=True)
    error = models.TextField(blank=True)
    """Why it stopped early."""
    worker = models.CharField(max_length=300, blank=True)
    """The host and the id of the process that runs it."""
    lease_until = models.DateTimeField(null=True)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    NOT_IN_FINGERPRINT = {"worker", "lease_until"}

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def outcome(self) -> "RatingJob":
        """Itself, or what it will be marked as if its process is gone. That one is not saved."""
        if self.state == self.State.RUNNING:
            lost = self.lease_until is None or self.lease_until < timezone.now()
        else:
            # From an archive: no admin here has chosen its endpoint, so no worker takes it.
            lost = self.state == self.State.QUEUED and self.created_by_id is None
        return RatingJob(state=self.State.FAILED, error=LOST) if lost else self

    @property
    def is_active(self) -> bool:
        return self.outcome.state in Job.ACTIVE

    @property
    def asked(self) -> int:
        return self.answered + self.failed

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class ModelAnswer(models.Model):
    """How a rater stands with one key or decoy. An answer to a task is also an `Annotation`."""

    class State(models.TextChoices):
        WAITING = "waiting"
        ANSWERED = "answered"
        FAILED = "failed"

    member = models.ForeignKey(Member, models.PROTECT, related_name="model_answers")
    key = models.ForeignKey(Key, models.PROTECT, related_name="+")
    drawn = models.BooleanField(default=False)
    """It was drawn at random for the superset, when it was none of the study's tasks."""
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    answer = models.JSONField(null=True)
    """A list of patterns: description, kind, basis and ranks. Null unless it is answered."""
    responses = models.JSONField(default=dict)
    """To the study's questions."""
    shown_next_tokens = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    job = models.ForeignKey(RatingJob, models.PROTECT, null=True, related_name="answers")
    """The one that last asked."""

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["member", "key"], name="one_model_answer")]

    def __str__(self) -> str:
        return f"Model answer {self.pk}"


class Exchange(models.Model):
    """One request and its raw reply, never changed."""

    job = models.ForeignKey(RatingJob, models.PROTECT, related_name="exchanges")
    key = models.ForeignKey(Key, models.PROTECT, related_name="+")
    annotation = models.ForeignKey(Annotation, models.PROTECT, null=True, related_name="+")
    """The person's answer that a verification quotes. If that is erased, this goes with it."""
    attempt = models.PositiveSmallIntegerField()
    prompt = models.TextField()
    """The user message, which followed the job's instructions."""
    ranks = models.JSONField(default=list)
    """The rank that each of the prompt's rows shows. Empty for a verification."""
    reply = models.TextField(blank=True)
    finish_reason = models.TextField(blank=True)
    served_by = models.TextField(blank=True)
    """The model's name as the endpoint gave it."""
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    """Null where the endpoint did not say."""
    error = models.TextField(blank=True)
    """Why it gave no answer."""
    at = models.DateTimeField(default=timezone.now)

    NOT_IN_FINGERPRINT = {"prompt", "ranks", "reply"}

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Exchange {self.pk}"
