"""Where a rater stands in a study, read once for all the steps of a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction

# Before Python 3.12, the one in functools has one lock for all instances, and so for all threads.
from django.utils.functional import cached_property

from annotate.accounts.models import User
from annotate.studies.blinding import is_unblinded
from annotate.studies.guidelines import current_guideline
from annotate.studies.locks import lock_study
from annotate.studies.models import Guideline, Member, Study


@dataclass(frozen=True)
class Standing:
    """It keeps what it has read, so it must not outlive the request."""

    study: Study
    user: User

    @cached_property
    def unblinded(self) -> bool:
        return is_unblinded(self.user, self.study)

    @cached_property
    def guideline(self) -> Guideline:
        return current_guideline(self.study)

    @property
    def takes_slots(self) -> bool:
        return not self.user.is_model and not self.unblinded


@contextmanager
def locked(member: Member) -> Iterator[Standing]:
    """A transaction that holds the member's study, with their standing as it then is."""
    with transaction.atomic():
        member.study = lock_study(Study(pk=member.study_id))
        yield Standing(member.study, member.user)
