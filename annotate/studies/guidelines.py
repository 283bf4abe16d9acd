"""A study's guideline, version by version."""

from collections.abc import Mapping
from string import Template

from django.db import transaction

from annotate.paths import FIXTURES
from annotate.studies.locks import lock_study
from annotate.studies.models import Guideline, Study
from mining.errors import UserError


def default_guideline(basis_rule: Mapping[str, str]) -> str:
    """The shipped guideline, which names each basis's kind as the study's rule has it."""
    text = (FIXTURES / "study" / "guideline.md").read_text(encoding="utf-8")
    return Template(text).substitute(basis_rule)


def current_guideline(study: Study) -> Guideline:
    return study.guidelines.latest("version")


@transaction.atomic
def save_guideline(study: Study, text: str) -> Guideline:
    """Add a version, unless the text is unchanged. Earlier versions stay: answers point to them."""
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise UserError("The guideline cannot be empty.")
    lock_study(study)
    latest = study.guidelines.first()
    if latest and latest.text == text:
        return latest
    return study.guidelines.create(version=latest.version + 1 if latest else 1, text=text)
