"""Recording a key's final answer. The raters' own answers are never touched."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from annotate.accounts.models import User
from annotate.studies.answers import counted_answers
from annotate.studies.locks import lock_study
from annotate.studies.models import AdjudicatedPattern, Adjudication, Task
from annotate.studies.patterns import check_patterns
from annotate.web.errors import Conflict


@transaction.atomic
def adjudicate(
    task: Task,
    user: User,
    patterns: Sequence[Mapping[str, Any]],
    note: str = "",
    replaces: int | None = None,
    latest_answer: int | None = None,
) -> Adjudication:
    """`replaces` and `latest_answer` say what its author saw, so nothing is overruled unseen."""
    assert task.key is not None
    study = lock_study(task.study)
    checked = check_patterns(patterns, task.key.size, study.basis_rule)
    standing = task.adjudications.last()
    if standing and standing.pk != replaces:
        raise Conflict(
            f"{standing.user} has adjudicated this key in the meantime (adjudication "
            f"{standing.pk}). Look at their answer before you replace it."
        )
    answers = counted_answers(study, [task.pk]).get(task.pk, [])
    if latest_answer is not None and any(answer.id > latest_answer for answer in answers):
        raise Conflict(
            "A rater has answered this key, or revised their answer, in the meantime. Look at "
            "it before you save."
        )
    made = task.adjudications.create(user=user, note=note, answer_count=len(answers))
    AdjudicatedPattern.objects.bulk_create(
        AdjudicatedPattern(adjudication=made, **pattern._asdict()) for pattern in checked
    )
    return made
