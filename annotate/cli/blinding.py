"""A command runs as nobody, so it can only say what opening its file will cost."""

import click
from django.db.models import Exists, OuterRef

from annotate.accounts.models import Role
from annotate.runs.models import Job
from annotate.studies.models import Member, Study, Unblinding
from annotate.studies.shared_keys import drawing_on


def warn_of_unblinding(*weights: str) -> None:
    """Name the blind staff of the studies of these `weights`, or of all."""
    # A backup does not migrate, so without `weights` this reads only what release 1 had.
    seen = Unblinding.objects.filter(study=OuterRef("study"), user=OuterRef("user"))
    blind = Member.objects.filter(~Exists(seen), active=True, user__is_active=True)
    staff = blind.exclude(user__role=Role.ANNOTATOR).exclude(study__state="closed")
    if weights:
        jobs = Job.objects.filter(weights__in=weights)
        staff = staff.filter(study__in=Study.objects.filter(drawing_on(jobs)))
    if raters := list(staff.order_by("id").values_list("user__username", "study")):
        names = ", ".join(f"{name} in study {study}" for name, study in raters)
        click.echo(
            f"Still blind: {names}. This file shows keys or answers, and Keylore cannot tell who "
            "opens it. A rater who does should first unblind at /studies/NUMBER/unblind/.",
            err=True,
        )
