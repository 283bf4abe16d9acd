"""Who rates in a study."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.models import User
from annotate.studies.blinding import unblind
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.models import Member, Study
from mining.errors import UserError


def studies_for(user: User) -> QuerySet[Study]:
    """The studies that `user` rates in or may join, whether open, paused or closed."""
    own = Member.objects.filter(study=OuterRef("pk"), user=user)
    allowed = Q(Exists(own.filter(active=True)))
    if not (user.is_model or user.is_participant):
        allowed |= Q(~Exists(own), open_to_all=True)
    return Study.objects.filter(allowed)


def join(study: Study, user: User) -> Member:
    """The membership of someone who starts to label, made now if the study is open to all."""
    if member := Member.objects.filter(study=study, user=user, active=True).first():
        return member
    if not studies_for(user).filter(pk=study.pk).exists():
        raise PermissionDenied("You are not a rater in this study. Ask an admin to add you.")
    return add_members(study, [user], user)[0]


@transaction.atomic
def add_members(study: Study, users: Iterable[User], by: User | None = None) -> list[Member]:
    """Add people and model raters. Someone who was removed comes back under the same pseudonym."""
    lock_study(study)
    members = []
    for user in users:
        if not user.is_active:
            raise UserError(
                f"{user.username} has been deactivated. Reactivate them under People first."
            )
        if user.is_participant and user.memberships.exclude(study=study).exists():
            raise UserError(f"{user.username} came by another study’s link, and rates only there.")
        member = study.members.filter(user=user).first() or Member(
            study=study, user=user, pseudonym=_next_pseudonym(study, user), active=False
        )
        if not member.active:
            member.active = True
            member.save()
            summary = "Joined as a rater." if by == user else "Added a rater."
            record(study, by, Action.RATER_ADDED, summary, member=member)
        if study.looks.filter(user=user).exists():
            unblind(user, [study])
        members.append(member)
    return members


def remove_member(member: Member, by: User | None = None) -> None:
    """They get no more keys, and those they hold are freed. Their answers stay, and still count."""
    member.active = False
    with transaction.atomic():
        lock_study(member.study)
        if Member.objects.filter(pk=member.pk, active=True).update(active=False):
            record(member.study, by, Action.RATER_REMOVED, "Removed a rater.", member=member)
        member.assignments.update(reserved_until=None)


def _next_pseudonym(study: Study, user: User) -> str:
    taken = set(study.members.values_list("pseudonym", flat=True))
    stem = "model" if user.is_model else "annotator"
    names = (f"{stem}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
