"""Making a study, and changing what it asks of its raters."""

import random
import secrets
from collections import Counter
from collections.abc import Collection, Iterable
from math import ceil, isnan
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef

from annotate.accounts.models import User
from annotate.runs.keys import ensure_triggers, request_coefficients
from annotate.runs.models import Key, Run
from annotate.scheme import MIN_PREFIXES, Scheme
from annotate.studies import sampling
from annotate.studies.answers import Status, study_answers
from annotate.studies.blinding import inherit_unblindings
from annotate.studies.guidelines import default_guideline, save_guideline
from annotate.studies.locks import lock_study
from annotate.studies.members import add_members
from annotate.studies.models import Assignment, Study, Task
from annotate.studies.ordering import order_of_work
from annotate.studies.practice_keys import add_shipped_practice_keys
from mining.errors import UserError

OVERLAP = {"annotators_per_key", "overlap_share"}
DECOYS = {"decoy_share", "prefix_decoys", "direction_decoys"}


@transaction.atomic
def create_study(
    run: Run,
    name: str = "",
    *,
    keys_per_layer: int | None = None,
    layers: Collection[int] | None = None,
    keys: Collection[tuple[int, int]] = (),
    members: Iterable[User] = (),
    **settings: Any,
) -> Study:
    """A study that is ready to label. `settings` are fields of `Study`; the rest is `add_keys`."""
    if not run.is_done:
        raise UserError(f"“{run.name}” has not finished mining, so it has no keys to label yet.")
    # Not a fixed default: the order of work follows from the seed.
    settings.setdefault("seed", secrets.randbelow(2**31))
    scheme = Scheme.of_rule(Scheme.shipped().rule | settings.pop("basis_rule", {}))
    study = Study(run=run, name=name or run.name, basis_rule=scheme.rule, **settings)
    _check(study)
    study.save()
    save_guideline(study, default_guideline(scheme))
    add_shipped_practice_keys(study)
    add_keys(study, keys_per_layer=keys_per_layer, layers=layers, keys=keys)
    add_members(study, members)
    return study


@transaction.atomic
def add_keys(
    study: Study,
    *,
    keys_per_layer: int | None = None,
    layers: Collection[int] | None = None,
    keys: Collection[tuple[int, int]] = (),
) -> int:
    """Add the `keys` named by layer and index, or else a sample. Returns how many were added."""
    study = lock_study(study)
    rng = _generator(study)
    if keys:
        chosen = sampling.named_keys(study, keys)
        if not chosen:
            raise UserError("The study already has those keys.")
    else:
        chosen = sampling.sample_keys(study, keys_per_layer, layers, rng)
        if not chosen:
            raise UserError(
                f"The run has no keys left to add{' in those layers' if layers else ''}. Dead "
                f"keys, and keys with fewer than {MIN_PREFIXES} triggers, are not sampled."
            )
    _add_tasks(study, chosen, rng)
    _load_triggers(study)
    inherit_unblindings(study)
    return len(chosen)


@transaction.atomic
def change_settings(study: Study, **settings: Any) -> Study:
    """Change fields of a study, and bring its tasks into line. No answer stops counting."""
    study = lock_study(study)
    changed = {name for name, value in settings.items() if getattr(study, name) != value}
    for name in changed:
        setattr(study, name, settings[name])
    _check(study)
    study.save(update_fields=changed)
    if changed & DECOYS:
        claimed = Exists(Assignment.objects.filter(task=OuterRef("pk")))
        study.tasks.filter(~claimed, key__decoy__in=Key.Decoy.values).delete()
        _add_tasks(study, [], _generator(study))
    elif changed & OVERLAP:
        _set_overlap(study)
    if changed & {*DECOYS, "verification"} or settings.get("show_coefficients"):
        _load_triggers(study)
    return study


def _load_triggers(study: Study) -> None:
    """Fetch from the run's store whatever raters will be shown and the database lacks."""
    keys = list(Key.objects.filter(tasks__study=study))
    ensure_triggers(keys)
    if study.verification:
        # Its random prefixes come from these, whether or not they are among the tasks.
        ensure_triggers(study.run.keys.filter(decoy=Key.Decoy.RANDOM_PREFIXES))
    if study.show_coefficients:
        request_coefficients(keys)


def _generator(study: Study) -> random.Random:
    return random.Random(f"{study.seed}:{study.tasks.filter(key__decoy='').count()}")


def _check(study: Study) -> None:
    try:
        study.clean_fields()
    except ValidationError as error:
        faults = (f"{name}: {' '.join(found)}" for name, found in error.message_dict.items())
        raise UserError(" ".join(faults)) from error
    # NaN passes every comparison that a field's validators make.
    if isnan(study.overlap_share + study.decoy_share):
        raise UserError("A share must be a number.")


def _add_tasks(study: Study, keys: list[int], rng: random.Random) -> None:
    """Add keys with their decoys, mixed in among the tasks that nobody has begun."""
    tasks = study.tasks.filter(practice=None)
    layer_of = dict(Key.objects.filter(run=study.run_id, decoy="").values_list("id", "layer"))
    held = [*tasks.values_list("key_id", flat=True), *keys]
    decoys = sampling.sample_decoys(study, [layer_of[key] for key in held if key in layer_of], rng)
    # A model rater may have been through every task, and that must not fix the order for people.
    by_people = Assignment.objects.filter(task=OuterRef("pk"), member__user__is_model=False)
    begun = list(tasks.filter(Exists(by_people)).values_list("key_id", flat=True))
    waiting = {*held, *decoys} - set(begun)
    order = begun + order_of_work(
        {key: layer_of[key] for key in waiting if key in layer_of},
        waiting - layer_of.keys(),
        Counter(layer_of[key] for key in begun if key in layer_of),
        rng,
    )
    # Made in the shuffled order, so that ids say nothing either. Those that exist only move.
    Task.objects.bulk_create(
        [Task(study=study, key_id=key, position=n, wanted=1) for n, key in enumerate(order)],
        batch_size=2000,
        update_conflicts=True,
        unique_fields=["study", "key"],
        update_fields=["position"],
    )
    _set_overlap(study)


def _set_overlap(study: Study) -> None:
    """The shared tasks are the first in the order, so that agreement is known early."""
    tasks = study.tasks.filter(practice=None)
    answers = study_answers(study, patterns=False)
    counted = Counter(answer.task_id for answer in answers if answer.status is Status.COUNTED)
    # The share is of real keys, which alone enter agreement. Decoys among them go along.
    places = list(tasks.filter(key__decoy="").values_list("position", flat=True))
    # Rounded first, or 0.07 × 100 would make eight.
    shared = ceil(round(study.overlap_share * len(places), 6))
    tasks.update(wanted=study.annotators_per_key)
    if shared < len(places):
        tasks.filter(position__gte=places[shared] if shared else 0).update(wanted=1)
    for pk, wanted in tasks.values_list("id", "wanted"):
        if counted[pk] > wanted:
            tasks.filter(pk=pk).update(wanted=counted[pk])
