"""Handing out tasks."""

from django.db import transaction
from django.utils import timezone

from annotate.labelling import slots
from annotate.labelling.rows import hashed
from annotate.studies.locks import lock_study
from annotate.studies.models import Assignment, Member, Study, Task


@transaction.atomic
def claim(member: Member) -> Assignment | None:
    """The task in hand or else the next with room, practice first. None if there is none now."""
    member.study = lock_study(member.study)
    if member.study.state != Study.State.OPEN:
        return None
    task = _next_task(member)
    if task is None:
        return None
    assignment, _ = member.assignments.get_or_create(
        task=task, defaults={"row_seed": hashed(member.study.seed, member.pseudonym, task.pk)}
    )
    reserve(assignment)
    return assignment


def reserve(assignment: Assignment) -> None:
    """Hold a slot if the task has room, and let go if it has none. Call with the study locked."""
    member = assignment.member
    task = Task.objects.filter(slots.has_room(member), pk=assignment.task_id, practice=None)
    holds = slots.takes_slots(member) and task.exists()
    Assignment.objects.filter(pk=assignment.pk, state=Assignment.State.OPEN).update(
        reserved_until=timezone.now() + slots.RESERVATION if holds else None
    )


def _next_task(member: Member) -> Task | None:
    if practice := slots.practice_left(member).first():
        return practice
    if begun := slots.in_hand(member).select_related("task").order_by("id").first():
        return begun.task
    tasks = slots.keys_left(member)
    return (tasks.filter(slots.has_room(member)) if slots.takes_slots(member) else tasks).first()
