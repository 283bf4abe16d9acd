"""Which studies have the same keys, whichever run mined them.

Keys are matched here and not by a join. PostgreSQL has no statistics on a study that is being
made, and can end up comparing every pair of keys.
"""

from typing import Any

from django.db.models import QuerySet

from annotate.runs.inserting import batches
from annotate.runs.key_spaces import maybe_same_space
from annotate.runs.models import Key, Trigger
from annotate.studies.models import Study, Task

Places = dict[tuple[int, int], int]
"""A key's layer and index → the id of its task."""


def related_studies(study: Study) -> QuerySet[Study]:
    """The others that may be of its key space."""
    return Study.objects.filter(maybe_same_space(study.run, "run")).exclude(pk=study.pk)


def places_of(study: Study, **of_task: Any) -> Places:
    """For its real keys whose tasks fit `of_task`."""
    rows = study.tasks.filter(**of_task).order_by().values_list("key__layer", "key__index", "pk")
    return {(layer, index): task for layer, index, task in rows if index is not None}


def decoys_of(study: Study) -> dict[tuple[str, int, str], int]:
    """Each decoy's kind, layer and top prefix → its task. Runs of one seed mine the same ones."""
    tasks = study.tasks.filter(key__decoy__in=Key.Decoy.values).order_by()
    decoys = {row[0]: row[1:] for row in tasks.values_list("key", "key__decoy", "key__layer", "pk")}
    found = {}
    for batch in batches(decoys):
        tops = Trigger.objects.filter(key__in=batch, rank=0)
        for key, prefix in tops.values_list("key", "prefix"):
            kind, layer, task = decoys[key]
            found[kind, layer, prefix] = task
    return found


def twin_tasks(task: Task) -> QuerySet[Task]:
    """A real key's tasks in other studies."""
    assert task.key and task.key.index is not None
    others = related_studies(task.study)
    same = Key.objects.filter(
        run__in=others.values("run"), layer=task.key.layer, index=task.key.index
    )
    return Task.objects.filter(study__in=others, key__in=same)
