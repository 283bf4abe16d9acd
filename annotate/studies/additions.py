"""Taking back keys that were added by mistake.

A key that nobody has opened leaves the study, and can be added again. One that has any work on it
stays, and is excluded, so no answer is lost.
"""

from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.template.defaultfilters import pluralize

from annotate.accounts.models import User
from annotate.runs.inserting import batches
from annotate.runs.models import Key
from annotate.studies.exclusions import exclude_tasks
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.models import (
    Adjudication,
    Assignment,
    Event,
    Exclusion,
    Study,
    Task,
    WithheldTask,
)
from annotate.studies.sampling import Draw, draw_decoys
from annotate.studies.tasks import add_tasks
from annotate.web.errors import Conflict

DEFAULT_REASON = "Added by mistake"


class TakingBack(NamedTuple):
    """Ids of tasks."""

    to_remove: list[int]
    to_exclude: list[int]
    keys: list[tuple[int, int]]
    """The layer and index of both."""

    @property
    def summary(self) -> str:
        whole = f"Took back {len(self.keys):,} key{pluralize(len(self.keys))}"
        if not self.to_exclude:
            return f"{whole}."
        return f"{whole}: {len(self.to_remove):,} removed and {len(self.to_exclude):,} excluded."


def additions(study: Study) -> QuerySet[Event]:
    return study.events.filter(action=Action.KEYS_ADDED)


def plan_taking_back(addition: Event) -> TakingBack:
    """What `take_back` would do now."""
    study = addition.study
    keys = set(map(tuple, addition.keys))
    # A key that was taken back and added again belongs to the later addition.
    for later in additions(study).filter(pk__gt=addition.pk).values_list("keys", flat=True):
        keys -= set(map(tuple, later))
    tasks = study.tasks.filter(key__decoy="", excluded=False).order_by("key__layer", "key__index")
    rows = tasks.annotate(used=_used()).values_list("id", "key__layer", "key__index", "used")
    plan = TakingBack([], [], [])
    for task, layer, index, used in rows:
        if index is not None and (layer, index) in keys:
            (plan.to_exclude if used else plan.to_remove).append(task)
            plan.keys.append((layer, index))
    return plan


@transaction.atomic
def take_back(addition: Event, by: User, reason: str = DEFAULT_REASON) -> TakingBack:
    """The spare decoys go too, and the tasks that nobody has begun are put in order again."""
    study = lock_study(addition.study)
    plan = plan_taking_back(addition)
    if not plan.keys:
        raise Conflict("Those keys have already been taken back or excluded.")
    exclude_tasks(study, plan.to_exclude, reason, by)
    _remove(plan.to_remove)
    add_tasks(study, _thin_decoys(study))
    record(study, by, Action.KEYS_TAKEN_BACK, plan.summary, keys=plan.keys)
    return plan


def _used() -> Q:
    """On tasks: some row refers to it."""
    first, *others = (
        Q(Exists(model._base_manager.filter(task=OuterRef("pk"))))
        for model in (Assignment, Adjudication, Exclusion)
    )
    return Q(first, *others, _connector=Q.OR)


def _thin_decoys(study: Study) -> Draw:
    """Of the decoys that nobody has opened, keep the oldest, as many as the study's share needs."""
    tasks = study.tasks.filter(practice=None).order_by("id")
    unused = tasks.filter(key__decoy__in=Key.Decoy.values).exclude(_used())
    free = dict(unused.values_list("key_id", "id"))
    held = {key: kind for key, kind in tasks.values_list("key_id", "key__decoy") if key not in free}
    draw = draw_decoys(study, held)
    needed = len(draw.decoys)
    _remove(list(free.values())[needed:])
    return draw._replace(decoys=list(free)[:needed])


def _remove(tasks: list[int]) -> None:
    """Saves wait meanwhile, and `delete()` would spend that time making a model of each row."""
    with connection.cursor() as cursor:
        for batch in batches(tasks):
            WithheldTask.objects.filter(task__in=batch).delete()
            slots = ", ".join(["%s"] * len(batch))
            cursor.execute(f"DELETE FROM {Task._meta.db_table} WHERE id IN ({slots})", batch)
