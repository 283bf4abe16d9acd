"""Recording a key's final answer. The raters' own answers are never touched."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from annotate.accounts.models import User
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
) -> Adjudication:
    """`replaces` is the adjudication that its author saw, so that none is overruled unseen."""
    assert task.key is not None
    study = lock_study(task.study)
    checked = check_patterns(patterns, task.key.size, study.basis_rule)
    standing = task.adjudications.last()
    if standing and standing.pk != replaces:
        raise Conflict(
            f"{standing.user} has adjudicated this key in the meantime (adjudication "
            f"{standing.pk}). Look at their answer before you replace it."
        )
    made = task.adjudications.create(user=user, note=note)
    AdjudicatedPattern.objects.bulk_create(
        AdjudicatedPattern(adjudication=made, **pattern._asdict()) for pattern in checked
    )
    return made
