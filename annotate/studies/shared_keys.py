"""Which studies have the same keys, whichever run mined them.

Keys are matched here and not by a join. PostgreSQL has no statistics on a study that is being
made, and can end up comparing every pair of keys.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from annotate.runs.inserting import batches
from annotate.runs.key_spaces import maybe_same_space
from annotate.runs.models import Job, Key, Trigger
from annotate.studies.models import OtherRun, Study, Task

Place = tuple[int, int, int]
"""A key's run's id, its layer and its index."""


def drawing_on(jobs: Iterable[Any]) -> Q:
    """On studies: one of `jobs`, which may be ids, is among its runs."""
    return Q(run__in=jobs) | Q(pk__in=OtherRun.objects.filter(run__in=jobs).values("study"))


def places_of(study: Study, **of_task: Any) -> dict[Place, int]:
    """The id of each real key's task, of those that fit `of_task`."""
    tasks = study.tasks.filter(**of_task).order_by()
    rows = tasks.values_list("key__run", "key__layer", "key__index", "pk")
    return {(run, layer, index): task for run, layer, index, task in rows if index is not None}


class SharedKeys:
    """Finds a study's keys among those of any run that may be of one of its key spaces."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.twins: dict[int, list[int]] = defaultdict(list)
        """A job's id → the ids of the study's runs that may be of its key space."""
        for run in study.runs:
            for job in Job._base_manager.filter(maybe_same_space(run)).values_list("pk", flat=True):
                self.twins[job].append(run.pk)

    @property
    def studies(self) -> QuerySet[Study]:
        """The others that may have some of its keys."""
        return Study.objects.filter(drawing_on(list(self.twins))).exclude(pk=self._study.pk)

    def tasks(self, places: Iterable[tuple[int, int, int | None]]) -> set[int]:
        """Ids of the study's tasks that have these keys."""
        ours = ((own, *key) for run, *key in places for own in self.twins.get(run, ()))
        return {self._places[place] for place in ours if place in self._places}

    @cached_property
    def _places(self) -> dict[Any, int]:
        return places_of(self._study)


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
    runs = Job.objects.filter(maybe_same_space(task.key.run))
    same = Key.objects.filter(run__in=runs, layer=task.key.layer, index=task.key.index)
    return Task.objects.filter(key__in=same, study__importing=False).exclude(study=task.study_id)
