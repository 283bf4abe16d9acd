"""The keys that raters practise on, each with an answer to compare theirs with."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from annotate.accounts.models import User
from annotate.paths import FIXTURES
from annotate.scheme import MIN_PREFIXES, Scheme
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.models import PracticeKey, Study, Task
from annotate.studies.patterns import check_patterns
from mining.errors import UserError

MAX_PREFIXES = 50


def checked_practice_key(
    scheme: Scheme, prefixes: Sequence[str], answer: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    if not scheme.asks_patterns:
        raise UserError("A practice key teaches patterns, which this study does not ask for.")
    texts = [prefix.strip() for prefix in prefixes]
    if not MIN_PREFIXES <= len(texts) <= MAX_PREFIXES:
        raise UserError(
            f"A practice key needs {MIN_PREFIXES} to {MAX_PREFIXES} prefixes, not {len(texts)}."
        )
    if not all(texts):
        raise UserError(f"Prefix {texts.index('') + 1} is empty.")
    patterns = check_patterns(answer, len(texts), scheme.rule)
    return {"prefixes": texts, "answer": [pattern._asdict() for pattern in patterns]}


@transaction.atomic
def add_practice_key(
    study: Study,
    prefixes: Sequence[str],
    answer: Sequence[Mapping[str, Any]],
    explanation: str = "",
    *,
    model_labelled: bool = False,
    by: User | None = None,
) -> PracticeKey:
    """A practice key is never edited, since answers point into it. Retire it and add another."""
    given = checked_practice_key(lock_study(study).scheme, prefixes, answer)
    # A save that is sent again, after its reply was lost, adds nothing.
    if twin := study.practice_keys.filter(**given, explanation=explanation, active=True).first():
        return twin
    position = study.practice_keys.count()
    key = study.practice_keys.create(
        **given, explanation=explanation, model_labelled=model_labelled
    )
    Task.objects.create(study=study, practice=key, position=position, wanted=0)
    # The shipped keys come with the study, and nobody adds them.
    if by:
        record(study, by, Action.PRACTICE, "Added a practice key.")
    return key


def add_shipped_practice_keys(study: Study) -> None:
    """Their answers and explanations are in the shipped bases, and would mislead under others."""
    if not study.scheme.has_shipped_bases:
        return
    for key in shipped_practice_keys():
        add_practice_key(study, **key, model_labelled=True)


def shipped_practice_keys() -> list[dict[str, Any]]:
    shipped = json.loads((FIXTURES / "study" / "practice.json").read_text(encoding="utf-8"))
    return list(shipped["keys"])


def fit_practice_keys(study: Study, old: Scheme, by: User | None) -> None:
    """Bring them into line with a new scheme. Only call it while nobody has answered any."""
    new, shipped = study.scheme, [key["prefixes"] for key in shipped_practice_keys()]
    for key in study.practice_keys.filter(active=True):
        try:
            key.answer = checked_practice_key(new, key.prefixes, key.answer)["answer"]
            fits = new.has_shipped_bases or key.prefixes not in shipped or new.rule == old.rule
        except UserError:
            fits = False
        if fits:
            key.save(update_fields=["answer"])
        else:
            retire_practice_key(key, by)
    if not old.has_shipped_bases:
        add_shipped_practice_keys(study)


@transaction.atomic
def retire_practice_key(key: PracticeKey, by: User | None = None) -> None:
    """Nobody else is given it. Answers to it are kept."""
    key.active = False
    if PracticeKey.objects.filter(pk=key.pk, active=True).update(active=False):
        record(key.study, by, Action.PRACTICE, "Retired a practice key.")
