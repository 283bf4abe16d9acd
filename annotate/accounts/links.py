"""Invitations and password resets: links that expire and work once, with no mail server."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Link, Role, User
from annotate.accounts.secrets import digest, new_secret
from mining.errors import UserError

DEFAULT_DAYS = 7
MAX_DAYS = 90
SPENT = "This link has expired, been used or been withdrawn. Ask an admin for a new one."


def live_links() -> QuerySet[Link]:
    return Link.objects.filter(used_at=None, expires_at__gt=timezone.now())


def find_link(secret: str) -> Link:
    link = Link.objects.filter(digest=digest(secret)).first()
    if link is None:
        raise UserError(
            "Keylore does not know it. Check that all of it was copied, or ask an admin for a "
            "new one."
        )
    if link.used_at:
        raise UserError(
            "It has been used, and works only once. If that was you, sign in with the password "
            "that you chose. If not, tell an admin."
        )
    if link.expires_at <= timezone.now():
        raise UserError("It has expired or been withdrawn. Ask an admin for a new one.")
    return link


def spend(link: Link) -> None:
    """Call it in the transaction that acts on the link: of two who race, one is refused."""
    if not live_links().filter(pk=link.pk).update(used_at=timezone.now()):
        raise UserError(SPENT)


def withdraw(links: QuerySet[Link]) -> None:
    links.update(expires_at=timezone.now())


def change_role(invitation: Link, role: str) -> Link:
    """The link stays the same, so it need not be sent again."""
    if invitation.user_id:
        raise UserError("A password link gives no role. Change the role of its person.")
    if not live_links().filter(pk=invitation.pk).update(role=role):
        raise UserError("The invitation has expired or been used. Change the role of its person.")
    invitation.role = role
    return invitation


def invite(
    role: str, by: User | None, note: str = "", days: int = DEFAULT_DAYS
) -> tuple[Link, str]:
    """A new invitation and its path, which cannot be read again."""
    return _issue(Link(role=role, note=note, created_by=by), days)


@transaction.atomic
def password_reset(user: User, by: User | None) -> tuple[Link, str]:
    """A link that sets the user's password, replacing any earlier one."""
    if user.is_model:
        raise UserError(f"{user} is a model rater, and has no password. Make it a token instead.")
    if user.is_participant:
        raise UserError(
            f"{user} came by a study’s link, and has no password. Make them a new return address "
            "on that study’s Crowd page."
        )
    if not user.is_active:
        raise UserError(f"{user} is deactivated. Reactivate them first.")
    withdraw(live_links().filter(user=user))
    return _issue(Link(role=user.role, user=user, created_by=by), days=1)


def first_admin_path() -> str | None:
    """Make sure that an admin exists. Until one has a password, return a link that sets it."""
    admins = list(User.objects.filter(role=Role.ADMIN, is_active=True))
    if any(admin.has_usable_password() for admin in admins):
        return None
    if not admins and User.objects.filter(username__iexact="admin").exists():
        return invite(Role.ADMIN, None, "First admin")[1]
    admin = admins[0] if admins else User.objects.create_user("admin", role=Role.ADMIN)
    return password_reset(admin, None)[1]


def full_address(path: str, local: str) -> str:
    """`path` at the installation's public address, or at `local` where it has none."""
    return f"{settings.KEYLORE_PUBLIC_URL or local.rstrip('/')}{path}"


def _issue(link: Link, days: int) -> tuple[Link, str]:
    secret = new_secret()
    link.digest = digest(secret)
    link.expires_at = timezone.now() + timedelta(days=days)
    link.save()
    return link, reverse("accounts:join", args=[secret])
