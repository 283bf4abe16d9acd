"""Taking back keys that were added by mistake.

A key that nobody has opened leaves the study, and can be added again. One that has any work on it
stays, and is excluded, so no answer is lost.
"""

from collections import Counter
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.template.defaultfilters import pluralize

from annotate.accounts.models import User
from annotate.runs.inserting import batches
from annotate.runs.models import Key
from annotate.studies.exclusions import exclude_tasks
from annotate.studies.history import Action, read_places, record, written_places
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
from annotate.studies.shared_keys import Place
from annotate.studies.tasks import add_tasks
from annotate.web.errors import Conflict

DEFAULT_REASON = "Added by mistake"


class TakingBack(NamedTuple):
    """Ids of tasks."""

    to_remove: list[int]
    to_exclude: list[int]
    keys: list[Place]
    """Those of both."""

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
    keys = set(read_places(study, addition.keys))
    # A key that was taken back and added again belongs to the later addition.
    for later in additions(study).filter(pk__gt=addition.pk).values_list("keys", flat=True):
        keys -= set(read_places(study, later))
    tasks = study.tasks.filter(key__decoy="", excluded=False).order_by("key__layer", "key__index")
    place = ("key__run", "key__layer", "key__index")
    rows = tasks.annotate(used=_used()).values_list("id", *place, "used")
    plan = TakingBack([], [], [])
    for task, run, layer, index, used in rows:
        if (run, layer, index) in keys:
            (plan.to_exclude if used else plan.to_remove).append(task)
            plan.keys.append((run, layer, index))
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
    record(study, by, Action.KEYS_TAKEN_BACK, plan.summary, keys=written_places(study, plan.keys))
    return plan


def _used() -> Q:
    """On tasks: some row refers to it."""
    first, *others = (
        Q(Exists(model._base_manager.filter(task=OuterRef("pk"))))
        for model in (Assignment, Adjudication, Exclusion)
    )
    return Q(first, *others, _connector=Q.OR)


def _thin_decoys(study: Study) -> Draw:
    """Of the decoys that nobody has opened, keep the oldest, as many as each source needs."""
    tasks = study.tasks.filter(practice=None).order_by("id")
    unused = tasks.filter(key__decoy__in=Key.Decoy.values).exclude(_used())
    free = {key: (task, run) for key, task, run in unused.values_list("key_id", "id", "key__run")}
    held = {key: kind for key, kind in tasks.values_list("key_id", "key__decoy") if key not in free}
    draw = draw_decoys(study, held)
    needed = Counter(Key.objects.filter(pk__in=draw.decoys).values_list("run", flat=True))
    kept, spare = [], []
    for key, (task, run) in free.items():
        needed[run] -= 1
        if needed[run] >= 0:
            kept.append(key)
        else:
            spare.append(task)
    _remove(spare)
    return draw._replace(decoys=kept)


def _remove(tasks: list[int]) -> None:
    """Saves wait meanwhile, and `delete()` would spend that time making a model of each row."""
    with connection.cursor() as cursor:
        for batch in batches(tasks):
            WithheldTask.objects.filter(task__in=batch).delete()
            slots = ", ".join(["%s"] * len(batch))
            cursor.execute(f"DELETE FROM {Task._meta.db_table} WHERE id IN ({slots})", batch)
