"""Issuing API tokens and finding their owners."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import Token, User
from annotate.accounts.secrets import digest, new_secret
from mining.errors import UserError


def issue_token(user: User, name: str) -> tuple[Token, str]:
    """A new token and its secret, which cannot be read again."""
    if not user.is_active:
        raise UserError(f"{user} is deactivated, so cannot hold a token. Reactivate them first.")
    secret = new_secret("kl_")
    return Token.objects.create(user=user, name=name, digest=digest(secret)), secret


def find_token(secret: str) -> Token | None:
    token = (
        Token.objects.select_related("user")
        .filter(digest=digest(secret), user__is_active=True)
        .first()
    )
    now = timezone.now()
    # Noted once a minute at most, so that reading through the API does not mean writing.
    if token and (not token.last_used_at or now - token.last_used_at > timedelta(minutes=1)):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def managed_by(user: User) -> QuerySet[Token]:
    """One's own tokens and, for an admin, model raters'. Nobody holds another person's."""
    mine = Q(user=user) | Q(user__is_model=True) if user.is_admin else Q(user=user)
    return Token.objects.filter(mine).select_related("user")


def issue_as(issuer: User, owner: User | None, name: str) -> tuple[Token, str]:
    """Issue a token for oneself or, as an admin, for a model rater."""
    if owner not in (None, issuer) and not (issuer.is_admin and owner and owner.is_model):
        raise UserError("A token can be made for yourself or, by an admin, for a model rater.")
    return issue_token(owner or issuer, name)
