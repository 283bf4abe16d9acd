"""Changing who is here and what they may do."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction

from annotate.accounts import links
from annotate.accounts.models import Role, User
from mining.errors import UserError


def add_model_rater(name: str) -> User:
    rater = User(username=name, role=Role.ANNOTATOR, is_model=True)
    rater.set_unusable_password()
    try:
        rater.full_clean()
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from error
    rater.save()
    return rater


@transaction.atomic
def change(user: User, *, role: str | None = None, is_active: bool | None = None) -> User:
    """Set a role, or deactivate or reactivate someone. Their labels stay either way."""
    # Locked, so that two admins cannot each remove the other.
    admins = set(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    user.refresh_from_db()
    user.role = role or user.role
    user.is_active = user.is_active if is_active is None else is_active
    if user.is_model and user.role != Role.ANNOTATOR:
        raise UserError("A model rater can only be an annotator.")
    if user.is_participant and user.role != Role.ANNOTATOR:
        raise UserError("Someone who came by a study’s link can only be an annotator.")
    if not (user.is_admin and user.is_active):
        if admins == {user}:
            raise UserError(f"{user} is the only admin. Make someone else an admin first.")
        links.withdraw(links.live_links().filter(created_by=user))
    if not user.is_active:
        _end_access(user)
    user.save(update_fields=["role", "is_active"])
    return user


def _end_access(user: User) -> None:
    """Remove what would otherwise work again if they were reactivated."""
    user.tokens.all().delete()
    links.withdraw(links.live_links().filter(user=user))
    for session in Session.objects.iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
