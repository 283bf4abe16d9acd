"""A study's guideline, version by version."""

from string import Template

from django.db import transaction

from annotate.accounts.models import User
from annotate.paths import FIXTURES
from annotate.scheme import Scheme
from annotate.studies.history import Action, guideline_summary, record
from annotate.studies.locks import lock_study
from annotate.studies.models import Guideline, Study
from annotate.web.errors import Conflict
from mining.errors import UserError


def default_guideline(scheme: Scheme) -> str:
    """The shipped guideline, with the scheme's bases and their kinds."""
    text = (FIXTURES / "study" / "guideline.md").read_text(encoding="utf-8")
    rows = (f"| {b.label} | {b.meaning} | {b.example} | {b.kind} |" for b in scheme.bases)
    return Template(text).substitute(scheme.rule, bases="\n".join(rows))


def current_guideline(study: Study) -> Guideline:
    return study.guidelines.latest("version")


@transaction.atomic
def save_guideline(
    study: Study, text: str, replaces: int | None = None, by: User | None = None
) -> Guideline:
    """Add a version, unless the text is unchanged. Earlier versions stay: answers point to them.

    `replaces` is the version that was edited. If it is given, it must still be the latest.
    """
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise UserError("The guideline cannot be empty.")
    lock_study(study)
    latest = study.guidelines.first()
    if latest and latest.text == text:
        return latest
    if latest and replaces not in (None, latest.version):
        raise Conflict(
            f"Version {latest.version} was saved while you edited version {replaces}, so yours "
            "was not. Read it first, and save again to replace it."
        )
    made = study.guidelines.create(version=latest.version + 1 if latest else 1, text=text)
    if latest:
        changes = {"guideline": (latest.version, made.version)}
        record(study, by, Action.GUIDELINE, guideline_summary(made.version), changes=changes)
    return made
