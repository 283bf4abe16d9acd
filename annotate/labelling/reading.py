"""What a rater may read: their own assignments, and how far they have got."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from annotate.accounts.models import User
from annotate.crowd.stages import keys_owed
from annotate.labelling import slots, verification
from annotate.labelling.feedback import Feedback, feedback_on
from annotate.labelling.rows import Row, by_row, row_order, rows_of
from annotate.labelling.standing import Standing
from annotate.studies.models import Assignment, Member, Study
from annotate.studies.models.answer import SHOWN
from annotate.studies.patterns import PatternData


@dataclass(frozen=True, slots=True)
class Progress:
    answered: int
    skipped: int
    left: int
    """Tasks that the rater could take now, with the one in hand. Others may take them first."""
    held_by_others: int
    practice_done: int
    practice_left: int
    verified: int
    to_verify: int
    excluded: bool


@dataclass(frozen=True, slots=True)
class Rules:
    """The settings of a study that its raters are told."""

    id: int
    name: str
    state: str
    selection_aids: bool
    show_next_tokens: bool
    verification: bool
    basis_rule: dict[str, str]
    asks_patterns: bool
    questions: list[dict[str, Any]]
    scheme_version: str
    wording_version: str
    guideline_version: int
    unblinded: bool


@dataclass(frozen=True, slots=True)
class Sheet:
    """All that the screen shows of one assignment."""

    assignment: Assignment
    study: Rules
    rows: list[Row]
    answer: dict[str, Any] | None
    feedback: Feedback | None


def own_assignments(user: User) -> QuerySet[Assignment]:
    own = Assignment.objects.filter(member__user=user, member__active=True)
    return own.select_related("task__key")


def rules_of(standing: Standing) -> Rules:
    study, scheme = standing.study, standing.study.scheme
    return Rules(
        id=study.pk,
        name=study.name,
        state=study.state,
        selection_aids=study.selection_aids,
        show_next_tokens=study.show_next_tokens,
        verification=study.verification,
        basis_rule=study.basis_rule,
        asks_patterns=study.asks_patterns,
        questions=study.questions,
        scheme_version=scheme.version,
        wording_version=scheme.wording_version,
        guideline_version=standing.guideline.version,
        unblinded=standing.unblinded,
    )


def sheet_of(assignment: Assignment, standing: Standing) -> Sheet:
    task, order = assignment.task, row_order(assignment)
    answer = feedback = None
    if assignment.state == Assignment.State.SUBMITTED:
        latest = assignment.annotations.select_related("guideline").latest("id")
        patterns = by_row(latest.patterns.values(*PatternData._fields), order)
        answer = {
            "patterns": patterns,
            "responses": latest.responses,
            "note": latest.note,
            "aids": latest.aids,
            "active_seconds": latest.active_seconds,
            "submitted_at": latest.submitted_at,
            "guideline_version": latest.guideline.version,
            **{name: getattr(latest, name) for name in SHOWN},
        }
        feedback = feedback_on(patterns, task.practice, order) if task.practice else None
    rows = rows_of(task, order, standing.study)
    return Sheet(assignment, rules_of(standing), rows, answer, feedback)


def progress_in(study: Study, user: User) -> Progress:
    """Also for someone who has yet to join, and so has no membership."""
    member = study.members.filter(user=user).first() or Member(pk=0, study=study, user=user)
    return progress_of(member)


def progress_of(member: Member) -> Progress:
    real = Q(task__practice=None)
    done = member.assignments.aggregate(
        answered=Count("pk", filter=real & Q(state=Assignment.State.SUBMITTED)),
        skipped=Count("pk", filter=real & Q(state=Assignment.State.SKIPPED)),
        practice_done=Count("pk", filter=~real & ~Q(state=Assignment.State.OPEN)),
    )
    tasks = slots.keys_left(member)
    if Standing(member.study, member.user).takes_slots:
        own = Q(pk__in=slots.in_hand(member).values("task"))
        left = tasks.filter(own | slots.has_room(member)).count()
        # Only of interest once nothing is left, and it costs a second pass over the tasks.
        held = 0 if left else tasks.filter(slots.lacks_answers()).count()
    else:
        left, held = tasks.count(), 0
    by_link = member.user.is_participant
    left = min(left, keys_owed(member)) if by_link else left
    verifying = member.study.verification and not by_link
    return Progress(
        **done,
        left=left,
        held_by_others=held,
        practice_left=slots.practice_left(member).count(),
        verified=member.verifications.exclude(submitted_at=None).count() if verifying else 0,
        to_verify=verification.count_left(member) if verifying and not left else 0,
        excluded=member.excluded,
    )
