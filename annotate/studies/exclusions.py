"""Taking a rater or a key out of a study's figures, and putting them back.

`Exclusion` is the record. `Member.excluded` and `Task.excluded` say what stands now, for the
queries that run on every claim, and nothing but this module writes them.
"""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import User
from annotate.runs.inserting import insert_rows
from annotate.studies.blinding import has_seen
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.masking import ids_in, masked
from annotate.studies.models import Assignment, Exclusion, Member, Study, Task
from annotate.web.errors import Conflict
from mining.errors import UserError

MAX_REASON = 1000


def all_exclusions(study: Study) -> QuerySet[Exclusion]:
    """The newest first."""
    related = ("member__user", "task__key", "by", "undone_by")
    return study.exclusions.select_related(*related).order_by("-id")


def standing_exclusions(study: Study) -> QuerySet[Exclusion]:
    """Those that have not been undone, the oldest first."""
    return all_exclusions(study).filter(undone_at=None).order_by("id")


@transaction.atomic
def exclude_rater(study: Study, user: User, reason: str, by: User) -> Exclusion:
    """Their answers leave every figure, their places go to others, and they get no more keys."""
    lock_study(study)
    member = study.members.filter(user=user).first()
    if member is None:
        raise UserError(f"{user} has never been a rater in this study.")
    if member.excluded:
        raise Conflict(f"{user} is already excluded. To change the reason, undo that first.")
    made = study.exclusions.get(pk=_exclude(study, "member_id", [member.pk], reason, by)[0])
    record(study, by, Action.EXCLUDED, "Excluded a rater.", member=member, exclusion=made)
    return made


@transaction.atomic
def exclude_key(
    study: Study, key: Sequence[int], reason: str, by: User, run: int | None = None
) -> Exclusion:
    """The key leaves every figure and is given to nobody else.

    It is named by layer and index, and in a mixed study by its `run`'s id too.
    """
    lock_study(study)
    (layer, index), source = key, study.run_of_key(run)
    unit = source.unit_name
    task = study.tasks.filter(key__run=source, key__layer=layer, key__index=index).first()
    if task is None:
        raise UserError(
            f"The study has no {unit} {layer}:{index}. Layers and {unit}s count from 0."
        )
    if task.excluded:
        raise Conflict(
            f"{unit.capitalize()} {layer}:{index} is already excluded. To change the reason, undo "
            "that first."
        )
    made = study.exclusions.get(pk=exclude_tasks(study, [task.pk], reason, by)[0])
    record(study, by, Action.EXCLUDED, "Excluded a key.", exclusion=made)
    return made


def exclude_tasks(study: Study, tasks: Collection[int], reason: str, by: User) -> list[int]:
    """For a caller that has the study locked, and records the change in its history."""
    return _exclude(study, "task_id", tasks, reason, by)


@transaction.atomic
def undo_exclusion(exclusion: Exclusion, by: User) -> None:
    """The answers count again, in their first places. Undoing twice changes nothing."""
    study = lock_study(exclusion.study)
    exclusion.refresh_from_db()
    if exclusion.undone_at:
        return
    exclusion.undone_by, exclusion.undone_at = by, timezone.now()
    exclusion.undone_seen_results = has_seen(by, study)
    exclusion.save()
    Member.objects.filter(exclusions=exclusion).update(excluded=False)
    Task.objects.filter(exclusions=exclusion).update(excluded=False)
    summary = f"Undid the exclusion of a {'rater' if exclusion.member else 'key'}."
    about = {"member": exclusion.member, "exclusion": exclusion}
    record(study, by, Action.EXCLUSION_UNDONE, summary, **about)


def _exclude(study: Study, column: str, ids: Collection[int], reason: str, by: User) -> list[int]:
    """`ids` are of members or of tasks, as `column` says. Returns the exclusions' ids."""
    reason = masked(" ".join(reason.split()), ids_in(study))
    if not reason:
        raise UserError("Give a reason for the exclusion. The study’s methods will report it.")
    if len(reason) > MAX_REASON:
        raise UserError(f"The reason has over {MAX_REASON:,} characters. Shorten it.")
    alike = {"study_id": study.pk, "reason": reason, "by_id": by.pk}
    alike["seen_results"] = has_seen(by, study)
    made = insert_rows(Exclusion, [column, *alike], ([pk, *alike.values()] for pk in ids))
    standing = standing_exclusions(study)
    study.members.filter(pk__in=standing.values("member")).update(excluded=True)
    study.tasks.filter(pk__in=standing.values("task")).update(excluded=True)
    held = Assignment.objects.filter(task__study=study, reserved_until__isnull=False)
    held.filter(Q(member__excluded=True) | Q(task__excluded=True)).update(reserved_until=None)
    return made
