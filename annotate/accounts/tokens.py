"""Issuing API tokens and finding their owners."""

from datetime import timedelta

from django.utils import timezone

from annotate.accounts.models import Token, User
from annotate.accounts.secrets import digest, new_secret
from mining.errors import UserError


def issue_token(user: User, name: str) -> tuple[Token, str]:
    """A new token and its secret, which cannot be read again."""
    if not user.is_active:
        raise UserError(f"{user} is deactivated, so cannot hold a token.")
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
