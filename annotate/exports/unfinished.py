"""Clearing away imports that did not finish. Nobody has ever seen their rows."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models.functions import Now

from annotate.accounts.models import User
from annotate.runs.inserting import delete_with_dependants
from annotate.runs.models import Corpus, Job

_LONGEST_IMPORT = timedelta(days=1)


def discard_import(job: Job, people: Collection[int] = ()) -> None:
    """With its study, its file, its corpus and its stand-ins, who are `people` if that is known.

    The other runs of a mixed study go too.
    """
    others = list(Job._base_manager.filter(mixed_into__study__run=job.pk))
    rater = User.objects.filter(memberships__study__run=job.pk).first()
    if rater and not people:
        # The names of one import's stand-ins all end in the same mark.
        marked = User.objects.filter(username__endswith=f"@{rater.username.rpartition('@')[2]}")
        people = list(marked.values_list("pk", flat=True))
    delete_with_dependants(Job._base_manager.filter(pk=job.pk))
    Corpus.objects.filter(pk=job.corpus_id or 0, jobs=None).delete()
    delete_with_dependants(User.objects.filter(pk__in=people, is_active=False))
    job.result.delete(save=False)
    for other in others:
        discard_import(other)


def discard_abandoned_imports() -> None:
    """Those whose process was killed, and so could not do it."""
    for job in Job._base_manager.filter(importing=True, created_at__lt=Now() - _LONGEST_IMPORT):
        discard_import(job)
