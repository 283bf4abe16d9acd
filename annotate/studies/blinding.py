"""Who may see layers, decoys and other people's answers.

Call `see_study`, `see_run` or `see_model` before showing any of those, from a page or the API.
They refuse a rater who has not unblinded themselves. Anyone else passes, and that is recorded,
so that labels they make after joining the study are flagged.
"""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.access import Researchers
from annotate.accounts.models import User
from annotate.runs.models import Job
from annotate.studies.models import Member, Study, Task, Unblinding


class Blind(PermissionDenied):
    """The API answers 403. A page offers to unblind, through `BlindMiddleware`."""

    def __init__(self, studies: list[Study]) -> None:
        names = ", ".join(f"“{study.name}” (study {study.pk})" for study in studies)
        super().__init__(
            f"You are a rater in {names}, and this would show what raters must not see. "
            "Unblind yourself first; labels that you make afterwards will not count."
        )
        self.studies = studies


def is_unblinded(user: User, study: Study) -> bool:
    """Whether a label that `user` makes now must be flagged."""
    return Unblinding.objects.filter(user=user, study=study).exists()


def blind_studies(user: User) -> QuerySet[Study]:
    """The studies that `user` rates and has not been unblinded in. Records nothing."""
    return _unseen(user).filter(_rates(user))


def see_study(user: User, study: Study) -> None:
    """Guard a study's results. They also give away other studies that have the same keys."""
    same_key = Task.objects.filter(
        study=study,
        key__run=study.run_id,
        key__layer=OuterRef("key__layer"),
        key__index=OuterRef("key__index"),
    )
    shares_keys = Exists(Task.objects.filter(Exists(same_key), study=OuterRef("pk")))
    related = Q(run=study.run_id) | Q(shares_keys, run__model=study.run.model)
    _see(user, _unseen(user).filter(related), study)


def see_run(user: User, run: Job) -> None:
    """Guard anything that shows a run's keys with their layers or triggers."""
    see_model(user, run.model)


def see_model(user: User, model: str) -> None:
    """Guard a model's keys: they are the same keys whichever run mined them."""
    _see(user, _unseen(user).filter(run__model=model))


def unblind(user: User, studies: Iterable[Study]) -> None:
    """It cannot be undone."""
    rows = [Unblinding(user=user, study=study) for study in studies]
    Unblinding.objects.bulk_create(rows, ignore_conflicts=True)


def _see(user: User, exposed: QuerySet[Study], asked_for: Study | None = None) -> None:
    if not user.is_researcher:
        raise PermissionDenied(Researchers.message)
    studies = list(exposed.annotate(rates=_rates(user)))
    # A closed study takes no more labels, so it guards only its own results.
    if blind := [
        study
        for study in studies
        if study.rates and (study.state != Study.State.CLOSED or study == asked_for)
    ]:
        raise Blind(list(blind))
    unblind(user, studies)


def _unseen(user: User) -> QuerySet[Study]:
    return Study.objects.exclude(unblindings__user=user)


def _rates(user: User) -> Exists:
    return Exists(Member.objects.filter(study=OuterRef("pk"), user=user, active=True))
