"""The verification round: can someone tell a key's unseen prefixes from its descriptions alone?"""

import random
from collections import defaultdict
from collections.abc import Collection

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import User
from annotate.labelling import slots, sorting
from annotate.labelling.rows import Row, as_shown, hashed
from annotate.labelling.standing import Standing
from annotate.runs.models import Trigger
from annotate.studies.answers import Status, study_answers
from annotate.studies.blinding import is_unblinded
from annotate.studies.exposure import carry_from_verification, labelled_elsewhere
from annotate.studies.locks import lock_study
from annotate.studies.models import Member, Pattern, Study, Task, Verification
from annotate.web.errors import Conflict
from mining.errors import UserError


def own_verifications(user: User) -> QuerySet[Verification]:
    own = Verification.objects.filter(member__user=user, member__active=True)
    return own.select_related("member__study", "member__user")


def rows_to_sort(verification: Verification) -> list[Row]:
    shown = zip(verification.prefixes, verification.endings, strict=True)
    return [Row(n, text, text[start:], *rest) for n, (text, (start, *rest)) in enumerate(shown)]


def _ending(trigger: Trigger) -> list[int | str]:
    role = [trigger.role] if trigger.role else []
    return [trigger.last_token_start, trigger.mid_word or trigger.partial, *role]


def count_left(member: Member) -> int:
    """Exact at 0. Above that, a key may yet prove to have too few pairs."""
    return in_hand(member).count() + _next(member)[0]


@transaction.atomic
def claim(member: Member) -> Verification | None:
    """The verification in hand, or else a new one. None if there is none now."""
    member.study = study = lock_study(member.study)
    if not study.verification:
        raise UserError("This study has no verification round.")
    if study.state == Study.State.CLOSED:
        return None
    if begun := in_hand(member).first():
        return begun
    if study.state == Study.State.PAUSED:
        return None
    if sheet := _next(member)[1]:
        carry_from_verification(sheet.annotation.assignment.task, member.user)
        sheet.save()
    return sheet


def draw_sheet(
    member: Member, task: int, annotation: int, seen: Collection[str] = ()
) -> Verification | None:
    """Unsaved, and with none of the texts in `seen`. None if the key has too few pairs."""
    rng = random.Random(hashed(member.study.seed, member.pseudonym, task))
    if not (rows := sorting.draw(Task.objects.select_related("key__run").get(pk=task), seen, rng)):
        return None
    as_shown([row.trigger for row in rows], member.study)
    return Verification(
        member=member,
        annotation_id=annotation,
        prefixes=[row.trigger.prefix for row in rows],
        endings=[_ending(row.trigger) for row in rows],
        truth=[row.origin in Verification.OWN for row in rows],
        origins=[row.origin for row in rows],
    )


@transaction.atomic
def submit(verification: Verification, rows: Collection[int]) -> None:
    """Record the rows judged to fit. Sending the same rows again changes nothing."""
    study = lock_study(verification.member.study)
    verification.refresh_from_db(fields=["chosen"])
    size = len(verification.prefixes)
    if strays := [row for row in rows if not 0 <= row < size]:
        raise UserError(f"There is no row {strays[0]}: rows run from 0 to {size - 1}.")
    chosen = [row in rows for row in range(size)]
    if verification.chosen == chosen:
        return
    if verification.chosen is not None:
        raise Conflict("These prefixes have already been sorted, and that answer stands.")
    if study.state == Study.State.CLOSED:
        raise Conflict("The study is closed, and takes no answers unless an admin opens it again.")
    verification.chosen, verification.submitted_at = chosen, timezone.now()
    verification.unblinded = is_unblinded(verification.member.user, study)
    verification.save()


def in_hand(member: Member) -> QuerySet[Verification]:
    return member.verifications.filter(
        submitted_at=None,
        member__excluded=False,
        annotation__assignment__member__excluded=False,
        annotation__assignment__task__excluded=False,
    )


def _next(member: Member) -> tuple[int, Verification | None]:
    """How many keys wait, from the first that has enough pairs, and that key's sheet."""
    waiting = unverified(member)
    # A key's own prefixes come once, so a person would know one that came again for a partner.
    sheets = [] if member.user.is_model else member.verifications.values_list("prefixes", flat=True)
    seen = set().union(*sheets)
    for place, (task, annotation) in enumerate(waiting):
        if sheet := draw_sheet(member, task, annotation, seen):
            return len(waiting) - place, sheet
    return 0, None


def unverified(member: Member) -> list[tuple[int, int]]:
    """Ids of a task that `member` may verify and of an answer to it, least verified first."""
    study = member.study
    # A key that still lacks answers is held back, or its verifier could no longer label it.
    tasks = (
        slots.keys_left(member)
        .filter(~slots.lacks_answers(), key__decoy="")
        .filter(key__triggers__rank=F("key__size") + sorting.FEWEST_PAIRS - 1)
        .exclude(assignments__member=member)
    )
    known = labelled_elsewhere(study, member.user)
    positions = {pk: at for pk, at in tasks.values_list("id", "position") if pk not in known}
    described = Pattern.objects.filter(annotation__assignment__task__study=study)
    with_patterns = set(described.values_list("annotation", flat=True))
    taken = _taken(study) if Standing(study, member.user).takes_slots else set()
    verified: dict[int, int] = defaultdict(int)
    waiting: dict[int, int] = {}
    for answer in study_answers(study, patterns=False):
        if answer.task_id not in positions or answer.status is not Status.COUNTED:
            continue
        if answer.id in taken:
            verified[answer.task_id] += 1
        elif answer.id in with_patterns:
            waiting.setdefault(answer.task_id, answer.id)
    order = sorted(waiting, key=lambda task: (verified[task], positions[task]))
    return [(task, waiting[task]) for task in order]


def _taken(study: Study) -> set[int]:
    """The annotations that a blind person has verified, or is verifying."""
    recent = Q(submitted_at=None, claimed_at__gt=timezone.now() - slots.RESERVATION)
    rows = Verification.objects.filter(
        recent & ~Q(member__user__unblindings__study=study)
        | Q(submitted_at__isnull=False, unblinded=False),
        member__study=study,
        member__user__is_model=False,
        member__excluded=False,
    )
    return set(rows.values_list("annotation", flat=True))
