"""Handing out tasks."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from annotate.labelling import slots
from annotate.labelling.rows import hashed
from annotate.studies.locks import lock_study
from annotate.studies.models import Assignment, Member, Study, Task


@transaction.atomic
def claim(member: Member) -> Assignment | None:
    """The task in hand or else the next with room, practice first. None if there is none now."""
    member.study = study = lock_study(member.study)
    if study.state != Study.State.OPEN:
        return None
    if practice := slots.practice_left(member).first():
        return _assign(member, practice, holds=False)
    if begun := slots.in_hand(member).order_by("id").first():
        reserve(begun)
        return begun
    holds = slots.takes_slots(member)
    task = _next_key(member, needs_room=holds)
    return _assign(member, task, holds=holds) if task else None


def reserve(assignment: Assignment) -> None:
    """Hold a slot if the task has room, and let go if it has none. Call with the study locked."""
    member = assignment.member
    task = Task.objects.filter(slots.has_room(member), pk=assignment.task_id, practice=None)
    Assignment.objects.filter(pk=assignment.pk, state=Assignment.State.OPEN).update(
        reserved_until=_until(slots.takes_slots(member) and task.exists())
    )


def _next_key(member: Member, needs_room: bool) -> Task | None:
    tasks = slots.keys_left(member)
    return (tasks.filter(slots.has_room(member)) if needs_room else tasks).first()


def _assign(member: Member, task: Task, holds: bool) -> Assignment:
    task.study = member.study
    # The study's lock makes a race impossible, so `update_or_create`'s savepoints are spared.
    seed = hashed(member.study.seed, member.pseudonym, task.pk)
    earlier = member.assignments.filter(task=task).first()
    assignment = earlier or Assignment(member=member, task=task, row_seed=seed)
    assignment.reserved_until = _until(holds)
    assignment.save(update_fields=["reserved_until"] if earlier else None)
    return assignment


def _until(holds: bool) -> datetime | None:
    return timezone.now() + slots.RESERVATION if holds else None
