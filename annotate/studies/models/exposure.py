"""What someone has seen, short of being unblinded in a study."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.models import Job
from annotate.studies.models.study import Study, Task


class Look(models.Model):
    """When someone was first shown a run's keys, or their script read a study's results."""

    user = models.ForeignKey(User, models.PROTECT, related_name="looks")
    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="looks")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="looks")
    agreed = models.BooleanField(default=False)
    """They were told the cost and went on. A script is not asked."""
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(study=None, job__isnull=False) | Q(study__isnull=False, job=None),
                name="a_study_or_a_job",
            ),
            models.UniqueConstraint(fields=["study", "user"], name="one_look_at_a_study"),
            models.UniqueConstraint(fields=["job", "user", "agreed"], name="one_look_at_a_job"),
        ]

    def __str__(self) -> str:
        return f"{self.user} at {self.study or self.job}"


class WithheldTask(models.Model):
    """A task that someone is never handed, since they know its place or another's answer to it."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="withheld")
    user = models.ForeignKey(User, models.PROTECT, related_name="withheld")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "task"], name="withheld_once")]

    def __str__(self) -> str:
        return f"{self.task} from {self.user}"
