"""People, the links that let them in, and their API tokens."""

from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.TextChoices):
    ANNOTATOR = "annotator"
    RESEARCHER = "researcher"
    ADMIN = "admin"


class User(AbstractUser):
    """A person, or a model that rates through the API. Deactivated, never deleted."""

    role = models.CharField(max_length=16, choices=Role, default=Role.ANNOTATOR)
    is_model = models.BooleanField(default=False)
    is_participant = models.BooleanField(default=False)
    """They came by a study's link: an annotator of that study alone, with no password."""

    class Meta:
        ordering = ["username"]

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_researcher(self) -> bool:
        """Admins can do all that researchers can."""
        return self.role in (Role.ADMIN, Role.RESEARCHER)


class Link(models.Model):
    """A link that works once: an invitation or, with a `user`, a password reset."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role, default=Role.ANNOTATOR)
    note = models.CharField(max_length=150, blank=True)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="resets")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="links_made")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.note or f"Link {self.pk}"


class Token(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
