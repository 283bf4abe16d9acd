"""Which studies have the same keys, whichever run mined them."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.runs.key_spaces import maybe_same_space
from annotate.runs.models import Job, Key, Trigger
from annotate.studies.models import Study, Task


def related_studies(study: Study) -> QuerySet[Study]:
    """The others that may be of its key space."""
    return Study.objects.filter(maybe_same_space(study.run, "run")).exclude(pk=study.pk)


def key_among(keys: QuerySet[Key]) -> Q:
    """On tasks of one key space: its key is one of `keys`. A decoy has no index, so never is."""
    return Q(Exists(keys.filter(layer=OuterRef("key__layer"), index=OuterRef("key__index"))))


def keys_of(shown: Study | Job, **of_task: Any) -> QuerySet[Key]:
    """A run's keys, or those of a study's tasks that fit `of_task`."""
    if isinstance(shown, Job):
        return Key.objects.filter(run=shown.pk)
    conditions = {f"tasks__{name}": value for name, value in of_task.items()}
    return Key.objects.filter(run=shown.run_id, tasks__study=shown, **conditions)


def same_decoys(study: Study, other: Study) -> list[int]:
    """Ids of the study's decoy tasks that `other` has too. Runs of one seed mine the same ones."""
    ours, theirs = (
        Trigger.objects.filter(key__tasks__study=each, key__index=None, rank=0).values_list(
            "key__tasks", "key__decoy", "key__layer", "prefix"
        )
        for each in (study, other)
    )
    known = {row[1:] for row in theirs}
    return [row[0] for row in ours if row[1:] in known]


def twin_tasks(task: Task) -> QuerySet[Task]:
    """A real key's tasks in other studies."""
    assert task.key and task.key.index is not None
    others = related_studies(task.study)
    same = Key.objects.filter(
        run__in=others.values("run"), layer=task.key.layer, index=task.key.index
    )
    return Task.objects.filter(study__in=others, key__in=same)
