"""Erasing a participant's data. It is the one case in which answers are deleted."""

from django.core.cache import caches
from django.db import connection, transaction

from annotate.accounts import people
from annotate.accounts.models import User
from annotate.crowd import stages
from annotate.crowd.models import Identity, Participant, Stage
from annotate.runs.inserting import delete_with_dependants
from annotate.studies.blinding import has_seen
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.models import Member, Verification, WithheldTask

ERASED_REASON = "Erased with the rater’s data"


def erase(participant: Participant, by: User) -> None:
    """Their id, answers, drafts and scores go, and their keys and place go out again.

    What stays is that someone came and was erased, under a pseudonym that is never used again.
    """
    with transaction.atomic():
        study = lock_study(participant.link.study)
        participant.refresh_from_db()
        if participant.stage == Stage.ERASED:
            return
        participant.erased_answers = stages.answered(participant)
        participant.erased_after_results = has_seen(by, study)
        participant.screening_scores, participant.checks_passed = [], []
        participant.active_at = participant.joined_at
        stages.end(participant, Stage.ERASED)
        Identity.objects.filter(participant=participant).delete()
        if member := participant.member:
            _erase_work(member)
        record(study, by, Action.RATER_REMOVED, "Erased a participant’s data.", member=member)
    # A report that was kept quotes their descriptions.
    caches["reports"].clear()
    transaction.on_commit(_empty_the_log)


def _erase_work(member: Member) -> None:
    # Verifications of their answers go too, and those who made them must still not label the keys.
    verified = Verification.objects.filter(annotation__assignment__member=member)
    readers = verified.values_list("annotation__assignment__task", "member__user")
    withheld = [WithheldTask(task_id=task, user_id=user) for task, user in readers]
    WithheldTask.objects.bulk_create(withheld, ignore_conflicts=True)
    delete_with_dependants(member.assignments.all())
    member.exclusions.update(reason=ERASED_REASON)
    Member.objects.filter(pk=member.pk).update(active=False)
    people.change(member.user, is_active=False)
    User.objects.filter(pk=member.user_id).update(last_login=None)


def _empty_the_log() -> None:
    """SQLite overwrites what is deleted, but its write-ahead log still has the earlier pages."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        [patience] = cursor.execute("PRAGMA busy_timeout").fetchone()
        # Saves wait while this waits for readers. If one is slow, the log is written over later.
        cursor.execute("PRAGMA busy_timeout = 1000")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
