"""A study's guideline, version by version."""

import re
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
    """The parts of the shipped guideline that fit the scheme, with its bases and their kinds."""
    if not scheme.asks_patterns:
        return _shipped("questions-only")
    rows = (
        f"| {' | '.join(map(_literal, (basis.label, basis.hint, basis.example, basis.kind)))} |"
        for basis in scheme.bases
    )
    bases = _shipped("bases", bases="\n".join(rows)) if scheme.bases else ""
    parts = [
        _shipped("guideline", bases=bases),
        _shipped("questions") if scheme.questions else "",
        _shipped("examples", **scheme.rule) if scheme.has_shipped_bases else "",
    ]
    return "\n\n".join(filter(None, parts))


def _shipped(name: str, **words: str) -> str:
    text = (FIXTURES / "study" / f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(words).strip()


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", text)


def current_guideline(study: Study) -> Guideline:
    return study.guidelines.latest("version")


def guideline_under(study: Study, scheme: Scheme) -> str:
    """What the study's guideline would be. The shipped text follows a scheme, and its own stays."""
    text = current_guideline(study).text
    return default_guideline(scheme) if text == default_guideline(study.scheme) else text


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
