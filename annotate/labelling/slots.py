"""Which tasks have room for a rater.

A task has `wanted` slots. A person's blind answer fills one and a live reservation holds one.
Model raters, and unblinded or excluded people, take none, since their answers do not count.

`claims` keeps a query of these conditions, so they hold no value that changes: the time is the
database's.
"""

from datetime import timedelta

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Now

from annotate.studies.models import Annotation, Assignment, Member, Task, Verification, WithheldTask

RESERVATION = timedelta(minutes=30)
"""How long a claim holds its slot after the last save."""


def practice_left(member: Member) -> QuerySet[Task]:
    if not member.study.practice:
        return Task.objects.none()
    return _unfinished(member).filter(practice__active=True)


def keys_left(member: Member) -> QuerySet[Task]:
    """The tasks that `member` has yet to answer or skip, whether or not they have room."""
    # Whoever verified a key has read someone else's answer to it.
    verified = Verification.objects.filter(member=member).values("annotation__assignment__task")
    withheld = WithheldTask.objects.filter(user__memberships=member.pk).values("task")
    return _unfinished(member).filter(~Q(pk__in=verified), ~Q(pk__in=withheld), practice=None)


def has_room(member: Member) -> Q:
    """On tasks: other people's answers and reservations leave a slot."""
    taken = _answered() | Q(reserved_until__gt=Now())
    return Q(wanted__gt=_count(taken & ~Q(member=member)))


def lacks_answers() -> Q:
    """On tasks: a slot is empty, or only reserved."""
    return Q(wanted__gt=_count(_answered()))


def in_hand(member: Member) -> QuerySet[Assignment]:
    """The keys that `member` holds or has begun. They come back even if their slot has gone."""
    begun = Q(reserved_until__gt=Now()) | Q(draft__isnull=False)
    return member.assignments.filter(
        begun, state=Assignment.State.OPEN, task__practice=None, task__excluded=False
    )


def _unfinished(member: Member) -> QuerySet[Task]:
    if member.excluded:
        return Task.objects.none()
    finished = member.assignments.exclude(state=Assignment.State.OPEN).values("task")
    return Task.objects.filter(study=member.study_id, excluded=False).exclude(pk__in=finished)


def _answered() -> Q:
    # A subquery and not a join, for which PostgreSQL can choose a far slower plan.
    blind = Annotation.objects.filter(assignment=OuterRef("pk"), unblinded=False)
    return Q(Exists(blind), member__user__is_model=False)


def _count(condition: Q) -> Coalesce:
    rows = Assignment.objects.filter(condition, task=OuterRef("pk"), member__excluded=False)
    return Coalesce(Subquery(rows.values("task").annotate(count=Count("pk")).values("count")), 0)
