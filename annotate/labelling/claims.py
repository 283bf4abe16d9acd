"""Handing out tasks."""

from datetime import datetime
from functools import lru_cache

from django.db.models import QuerySet
from django.utils import timezone

from annotate.crowd import stages
from annotate.labelling import slots
from annotate.labelling.rows import hashed
from annotate.labelling.standing import Standing, locked
from annotate.studies.models import Assignment, Member, Study, Task
from annotate.studies.models.answer import SHOWN


def claim(member: Member) -> Assignment | None:
    """The task in hand or else the next with room, practice first. None if there is none now."""
    with locked(member) as standing:
        return take(member, standing)


def take(member: Member, standing: Standing) -> Assignment | None:
    """`claim`, for a caller that has the study locked."""
    if member.excluded:
        return None
    practice, by_link = slots.practice_left(member).first(), standing.user.is_participant
    # Before the study's state is asked, so that a last answer during a pause still ends their way.
    if by_link and not stages.may_take(member, practising=practice is not None):
        return None
    if standing.study.state != Study.State.OPEN:
        return None
    # Just after an answer there is usually none, which spares two queries.
    any_open = member.assignments.filter(state=Assignment.State.OPEN).exists()
    if task := practice:
        holds = False
    elif any_open and (begun := slots.in_hand(member).order_by("id").first()):
        reserve(begun, standing)
        return begun
    else:
        holds = standing.takes_slots
        task = _next_key(member, needs_room=holds)
    if task is None:
        if by_link:
            stages.found_no_key(member)
        return None
    # The study's lock makes a race impossible, so `update_or_create`'s savepoints are spared.
    earlier = member.assignments.filter(task=task).first() if any_open else None
    seed = hashed(standing.study.seed, member.pseudonym, task.pk)
    nothing_shown = dict.fromkeys(SHOWN, False)
    assignment = earlier or Assignment(member=member, task=task, row_seed=seed, **nothing_shown)
    assignment.reserved_until = _until(holds)
    assignment.save(update_fields=["reserved_until"] if earlier else None)
    return assignment


def reserve(assignment: Assignment, standing: Standing) -> None:
    """Hold a slot if the task has room, and let go if it has none. Call with the study locked."""
    room = slots.has_room(assignment.member)
    task = Task.objects.filter(room, pk=assignment.task_id, practice=None)
    Assignment.objects.filter(pk=assignment.pk, state=Assignment.State.OPEN).update(
        reserved_until=_until(standing.takes_slots and task.exists())
    )


def _next_key(member: Member, needs_room: bool) -> Task | None:
    return next(iter(_next_key_query(member.pk, member.study_id, needs_room).all()), None)


@lru_cache(maxsize=512)
def _next_key_query(member_id: int, study_id: int, needs_room: bool) -> QuerySet[Task]:
    """Kept, and never run itself: building it takes most of a claim's time under the lock."""
    member = Member(pk=member_id, study_id=study_id)
    tasks = slots.keys_left(member)
    if needs_room:
        tasks = tasks.filter(slots.has_room(member))
    return tasks[:1]


def _until(holds: bool) -> datetime | None:
    return timezone.now() + slots.RESERVATION if holds else None
