"""Who may see layers, decoys and other people's answers.

Views declare what they reveal (`annotate.web.reveals`), and `guard` decides. It refuses a rater
who has not unblinded themselves, and likewise an admin who could still become one. Anyone else
passes, and that is recorded, so that labels they make after joining the study are flagged.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.access import Researchers, person
from annotate.accounts.models import User
from annotate.runs.models import Job
from annotate.studies.models import Assignment, Member, Study, Task, Unblinding
from annotate.web.reveals import AnyRequest


class Blind(PermissionDenied):
    """The API answers 403. A page offers to unblind, through `BlindMiddleware`."""

    def __init__(self, studies: Sequence[Study]) -> None:
        names = ", ".join(f"“{study.name}” (study {study.pk})" for study in studies)
        routes = " and ".join(f"/api/v1/studies/{study.pk}/unblind/" for study in studies)
        super().__init__(
            f"You are still blind in {names}, and this would show what raters must not see. "
            f"Unblind yourself first, with a POST to {routes}. Labels that you make afterwards "
            "will not count."
        )
        self.studies = list(studies)


def is_unblinded(user: User, study: Study) -> bool:
    """Whether a label that `user` makes now must be flagged."""
    return Unblinding.objects.filter(user=user, study=study).exists()


def guard(request: AnyRequest, shown: Sequence[Study | Job], **_: Any) -> None:
    """Let a view that `reveals` these go on, or raise."""
    user = person(request)
    for each in shown:
        if isinstance(each, Study):
            _see(user, _unseen(user).filter(Q(run=each.run_id) | _shares_keys(each)), each)
        else:
            _see(user, _unseen(user).filter(run__model=each.model))


def hiding(request: AnyRequest, study: Study) -> list[Study]:
    """The studies for whose sake `guard` would refuse the results of `study`."""
    user = person(request)
    return _blind_in(user, _unseen(user).filter(Q(run=study.run_id) | _shares_keys(study)), study)


def unblind(user: User, studies: Iterable[Study]) -> None:
    """It cannot be undone. The slots that they held go to people whose answers can count."""
    if studies := list(studies):
        with transaction.atomic():
            rows = [Unblinding(user=user, study=study) for study in studies]
            Unblinding.objects.bulk_create(rows, ignore_conflicts=True)
            held = Assignment.objects.filter(member__user=user, member__study__in=studies)
            held.exclude(reserved_until=None).update(reserved_until=None)


def inherit_unblindings(study: Study) -> None:
    """Whoever has seen another study's results is not blind to the keys that this one shares."""
    others = Study.objects.filter(_shares_keys(study)).exclude(pk=study.pk)
    for user in User.objects.filter(unblindings__study__in=others).distinct():
        unblind(user, [study])


def _see(user: User, exposed: QuerySet[Study], asked_for: Study | None = None) -> None:
    if not user.is_researcher:
        raise PermissionDenied(Researchers.message)
    if blind := _blind_in(user, exposed, asked_for):
        raise Blind(blind)
    unblind(user, exposed)


def _blind_in(user: User, exposed: QuerySet[Study], asked_for: Study | None) -> list[Study]:
    # A closed study takes no more labels, so it guards only its own results.
    chosen = exposed.filter(_must_choose(user))
    return [each for each in chosen if each.state != Study.State.CLOSED or each == asked_for]


def _unseen(user: User) -> QuerySet[Study]:
    return Study.objects.exclude(unblindings__user=user)


def _must_choose(user: User) -> Q:
    own = Member.objects.filter(study=OuterRef("pk"), user=user)
    rates = Q(Exists(own.filter(active=True)))
    if not user.is_admin:
        return rates
    # In a small lab the admin labels too, and a stray click must not cost them that.
    return rates | Q(~Exists(own), ~Q(state=Study.State.CLOSED), open_to_all=True)


def _shares_keys(study: Study) -> Q:
    """On studies: one of its real keys is also in `study`, whichever run mined it."""
    same_key = Task.objects.filter(
        study=study,
        key__run=study.run_id,
        key__layer=OuterRef("key__layer"),
        key__index=OuterRef("key__index"),
    )
    shared = Task.objects.filter(Exists(same_key), study=OuterRef("pk"))
    return Q(Exists(shared), run__model=study.run.model)
