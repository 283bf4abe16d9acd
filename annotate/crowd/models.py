"""A study's links, and the people who come by them."""

from datetime import datetime, timedelta

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.crypto import get_random_string

from annotate.studies.models import Member, Study

TRIES = 2
"""At the screening."""
MAX_ID = 100


def in_a_week() -> datetime:
    return (timezone.now() + timedelta(days=7)).replace(second=0, microsecond=0)


def new_code() -> str:
    # Without the characters that are mistaken for each other when a code is typed.
    return get_random_string(8, "ACDFGHJKMNPQRTUVWXY34679")


def _between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


def _code(name: str) -> "models.CharField[str, str]":
    plain = RegexValidator(r"^[A-Za-z0-9][\w-]*\Z", "Use letters, digits, - and _.")
    return models.CharField(name, max_length=64, default=new_code, validators=[plain])


class Stage(models.TextChoices):
    GUIDELINE = "guideline", "Reading the guideline"
    QUIZ = "quiz", "At the screening questions"
    PRACTICE = "practice", "Practising"
    RETRY = "retry", "Has a second try"
    READY = "ready", "About to label"
    KEYS = "keys", "Labelling"
    CHECK = "check", "At an attention check"
    NO_KEY = "no_key", "Waiting for a key"
    FINISHED = "finished", "Finished"
    DECLINED = "declined", "Declined"
    SCREENED_OUT = "screened_out", "Failed the screening"
    FAILED_CHECKS = "failed_checks", "Failed attention checks"
    WALKED_AWAY = "walked_away", "Walked away"
    ERASED = "erased", "Erased"


CODES: dict[str, str] = {
    Stage.FINISHED: "completion_code",
    Stage.DECLINED: "declined_code",
    Stage.SCREENED_OUT: "screened_out_code",
    Stage.FAILED_CHECKS: "failed_checks_code",
}
"""An ending → the field of the link that holds its code."""
ENDINGS = (*CODES, Stage.WALKED_AWAY, Stage.ERASED)


class StudyLink(models.Model):
    study = models.ForeignKey(Study, models.PROTECT, related_name="links")
    secret = models.CharField(max_length=64, blank=True, editable=False)
    """Kept as it is, since admins copy it again. A link from an archive has none."""
    name = models.CharField(max_length=100, default="Crowd", help_text="Participants never see it.")
    places = models.PositiveIntegerField(
        validators=_between(1, 10_000),
        help_text="Those who decline or fail give theirs back.",
    )
    expires_at = models.DateTimeField(
        "expires", default=in_a_week, help_text="Those who have begun by then can finish."
    )
    idle_minutes = models.PositiveIntegerField(
        "minutes that a place is kept",
        default=60,
        validators=_between(30, 100_000),
        help_text="After so long with no work, a newcomer may take it if no other is free.",
    )
    id_parameter = models.CharField(
        "name of the id in the address",
        max_length=40,
        blank=True,
        default="PROLIFIC_PID",
        validators=[RegexValidator(r"^[A-Za-z0-9_-]+\Z", "Use letters, digits, - and _.")],
        help_text="Each id gets one place. Leave it empty if people come with no id.",
    )
    consent = models.TextField(
        "consent text",
        max_length=20_000,
        help_text="Markdown. Say who you are, what is kept, and how to have it erased.",
    )
    keys = models.PositiveSmallIntegerField(
        "keys for each person",
        default=10,
        validators=_between(1, 1000),
        help_text="Decoys count among them. Skipped keys do not.",
    )
    pass_mark = models.FloatField(
        null=True,
        blank=True,
        validators=_between(0.01, 1),
        help_text="The share of practice rows, or of screening questions, to get right in one of "
        "two tries, such as 0.6. Leave it empty for no screening.",
    )
    quiz = models.TextField(
        "screening questions",
        max_length=10_000,
        blank=True,
        help_text="They screen in place of practice keys. Write each question on a line, and under "
        "it each choice: the right one after *, the others after -.",
    )
    checks = models.PositiveSmallIntegerField(
        "attention checks",
        default=0,
        validators=_between(0, 10),
        help_text="Between keys, a question that says which answer to choose.",
    )
    checks_to_fail = models.PositiveSmallIntegerField(
        "failed checks that end the work",
        default=2,
        validators=_between(1, 10),
        help_text="Fewer are only flagged.",
    )
    completion_code = _code("code for finishing")
    declined_code = _code("code for declining")
    screened_out_code = _code("code for failing the screening")
    failed_checks_code = _code("code for failing attention checks")
    redirect_url = models.CharField(
        "where to send people at the end",
        max_length=1000,
        blank=True,
        help_text="Optional, with {code} for their code: "
        "https://app.prolific.com/submissions/complete?cc={code}",
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    withdrawn_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["secret"], condition=~Q(secret=""), name="own_secret")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.withdrawn_at or not self.secret:
            return "withdrawn"
        return "expired" if self.expires_at <= timezone.now() else "open"


class Participant(models.Model):
    """Someone who answered a link's consent text. Nothing here says who they are."""

    link = models.ForeignKey(StudyLink, models.PROTECT, related_name="participants")
    consented = models.BooleanField()
    """To the link's text, which is fixed from the first answer on."""
    member = models.OneToOneField(Member, models.PROTECT, null=True, related_name="participant")
    """Null if they declined."""
    place = models.PositiveIntegerField(null=True)
    """Null once it is given back."""
    stage = models.CharField(max_length=16, choices=Stage)
    screening_scores = models.JSONField(default=list)
    """One for each try."""
    checks_passed = models.JSONField(default=list)
    """For each attention check so far, whether it was passed."""
    joined_at = models.DateTimeField(default=timezone.now)
    active_at = models.DateTimeField(default=timezone.now)
    """When they last took a step or asked for a key."""
    ended_at = models.DateTimeField(null=True)
    erased_answers = models.PositiveIntegerField(default=0)
    erased_after_results = models.BooleanField(default=False)
    """Whoever erased their data was unblinded by then."""

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["link", "place"], name="one_to_a_place")]

    def __str__(self) -> str:
        return f"Participant {self.pk}"

    @property
    def has_ended(self) -> bool:
        return self.stage in ENDINGS

    @property
    def code(self) -> str:
        """Empty until they have reached an ending that has one."""
        return getattr(self.link, CODES[self.stage]) if self.stage in CODES else ""


class Identity(models.Model):
    """What ties a participant to a person. It is in no archive, and erasure deletes it."""

    participant = models.OneToOneField(Participant, models.CASCADE, related_name="identity")
    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    external_id = models.CharField(max_length=MAX_ID, blank=True)
    """Their id on Prolific or its like."""
    return_digest = models.CharField(max_length=64, unique=True)
    """Of the secret in their return address."""

    class Meta:
        verbose_name_plural = "identities"
        constraints = [
            models.UniqueConstraint(
                "study", Lower("external_id"), condition=~Q(external_id=""), name="one_id_a_study"
            )
        ]

    def __str__(self) -> str:
        return f"Identity {self.pk}"
