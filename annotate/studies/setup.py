"""Making a study, and changing what it asks of its raters.

Drawing keys and fetching their triggers is slow, so it comes first, with nothing locked. One short
transaction then makes the whole change, so nobody sees half of it. Call these outside any other.
"""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import isnan
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.template.defaultfilters import pluralize

from annotate.accounts.models import User
from annotate.runs.inserting import batches
from annotate.runs.keys import ensure_triggers, request_coefficients
from annotate.runs.models import Key, Run
from annotate.scheme import Scheme
from annotate.studies.exposure import carry_to_new_study, carry_to_new_tasks
from annotate.studies.guidelines import default_guideline, save_guideline
from annotate.studies.history import Action, record, record_settings, written_places
from annotate.studies.locks import lock_study
from annotate.studies.members import add_members
from annotate.studies.models import Assignment, OtherRun, Study
from annotate.studies.models.study import PATTERN_SETTINGS
from annotate.studies.practice_keys import add_practice_key, add_shipped_practice_keys
from annotate.studies.sampling import Draw, draw_decoys, draw_keys
from annotate.studies.sampling_frame import Held
from annotate.studies.scheme_reading import read_scheme
from annotate.studies.sources import check_sources, full_size
from annotate.studies.tasks import add_tasks, set_overlap
from mining.errors import UserError

OVERLAP = {"annotators_per_key", "overlap_share"}
DECOYS = {"decoy_share", "prefix_decoys", "direction_decoys"}

_Ready = TypeVar("_Ready")


def create_study(
    run: Run,
    name: str = "",
    *,
    other_runs: Iterable[Run] = (),
    keys_per_layer: int | None = None,
    layers: Collection[int] | None = None,
    keys: Collection[tuple[int, int]] = (),
    members: Iterable[User] = (),
    by: User | None = None,
    guideline: str = "",
    practice_keys: Iterable[Mapping[str, Any]] | None = None,
    **settings: Any,
) -> Study:
    """A study that is ready to label. With `other_runs` it is mixed, and samples them all alike.

    `settings` are fields of `Study`, with its scheme as `read_scheme` takes it. The guideline and
    the practice keys are the shipped ones unless given. The rest is as for `add_keys`.
    """
    runs = [run, *other_runs]
    check_sources(runs)
    if keys and runs[1:]:
        raise UserError("A mixed study starts from a sample. Add named keys once it is made.")
    # Not a fixed default: the order of work follows from the seed.
    settings.setdefault("seed", secrets.randbelow(2**31))
    scheme = _scheme_among(settings)
    if not scheme.asks_patterns:
        settings = dict.fromkeys(PATTERN_SETTINGS, False) | settings
    name = name or " and ".join(each.name for each in runs)[:200]
    study = Study(run=run, name=name, **settings)
    study.scheme, study.runs = scheme, runs
    _check(study)
    if study.is_mixed:
        # Sampling reads them, to leave out those that two sources have in common.
        ensure_triggers(Key.objects.filter(run__in=runs).exclude(decoy=""))
    draw = draw_keys(study, {}, keys_per_layer, layers, keys)
    if study.is_mixed:
        _check_each_gives(runs, draw)
    _load_triggers(study, draw.everything)
    with transaction.atomic():
        study.save()
        OtherRun.objects.bulk_create(OtherRun(study=study, run=other) for other in runs[1:])
        record(study, by, Action.CREATED, f"Made the study, with {_size(draw)}.")
        save_guideline(study, guideline or default_guideline(scheme))
        if practice_keys is None:
            add_shipped_practice_keys(study)
        for practice_key in practice_keys or ():
            add_practice_key(study, **practice_key)
        add_tasks(study, draw, hand_picked=bool(keys))
        carry_to_new_study(study)
        add_members(study, members, by)
    return study


def add_keys(
    study: Study,
    *,
    keys_per_layer: int | None = None,
    layers: Collection[int] | None = None,
    keys: Collection[tuple[int, int]] = (),
    run: int | None = None,
    by: User | None = None,
) -> int:
    """Add the `keys` named by layer and index, or else a sample. Returns how many were added.

    In a mixed study they come from every source, or from the one whose `run` has that id.
    """

    def prepare(study: Study, held: Held) -> tuple[Draw, list[Any]]:
        draw = draw_keys(study, held, keys_per_layer, layers, keys, run)
        _load_triggers(study, draw.everything)
        drawn = (Key.objects.filter(pk__in=batch) for batch in batches(draw.keys))
        rows = (key for some in drawn for key in some.values_list("run", "layer", "index"))
        places = ((source, layer, index) for source, layer, index in rows if index is not None)
        return draw, written_places(study, places)

    with _prepared(study, prepare) as (study, (draw, addresses)):
        add_tasks(study, draw, hand_picked=bool(keys))
        record(study, by, Action.KEYS_ADDED, f"Added {_size(draw)}.", keys=addresses)
        chosen = keys or layers or (run and study.is_mixed)
        carry_to_new_tasks(study, by, [*draw.keys, *draw.decoys] if chosen else ())
    return len(draw.keys)


def change_settings(study: Study, by: User | None = None, **settings: Any) -> Study:
    """Change fields of a study, and bring its tasks into line. No answer stops counting."""
    settings = _with_archiving(settings)

    def prepare(study: Study, held: Held) -> Draw | None:
        changed = _assign(study, settings)
        draw = draw_decoys(study, _without_free_decoys(study, held)) if changed & DECOYS else None
        if changed & {*DECOYS, "verification"} or settings.get("show_coefficients"):
            _load_triggers(study, draw.everything if draw else held)
        return draw

    with _prepared(study, prepare) as (study, draw):
        before = {name: getattr(study, name) for name in settings}
        changed = _assign(study, settings)
        study.save(update_fields=changed)
        record_settings(study, by, {name: (before[name], getattr(study, name)) for name in changed})
        if draw:
            # A decoy that somebody has claimed since the draw stays too.
            held = _held(study)
            draw.held.update(_without_free_decoys(study, held))
            for batch in batches(held.keys() - draw.held.keys()):
                study.tasks.filter(key__in=batch).delete()
            add_tasks(study, draw)
            # Among more keys than decoys, no task is likely to be a decoy.
            waiting = study.tasks.filter(key__decoy="", assignments=None).count()
            carry_to_new_tasks(study, by, draw.decoys if len(draw.decoys) > waiting else ())
        elif changed & OVERLAP:
            set_overlap(study)
    return study


def _scheme_among(settings: dict[str, Any]) -> Scheme:
    """Take the scheme out of `settings`. A `basis_rule` gives some of its bases other kinds."""
    written = ("asks_patterns", "bases", "questions")
    scheme = read_scheme({name: settings.pop(name) for name in written if name in settings})
    rule = settings.pop("basis_rule", {})
    scheme.check_rule(rule)
    return scheme.under(rule)


def _with_archiving(settings: dict[str, Any]) -> dict[str, Any]:
    """An archived study is closed, so archiving closes it and reopening brings it back."""
    if settings.get("state", Study.State.CLOSED) == Study.State.CLOSED:
        return settings | {"state": Study.State.CLOSED} if settings.get("archived") else settings
    if settings.get("archived"):
        raise UserError("An archived study is closed. Ask for one or the other.")
    return settings | {"archived": False}


def _check_each_gives(runs: list[Run], draw: Draw) -> None:
    for run in runs:
        if set(draw.keys).isdisjoint(run.keys.values_list("id", flat=True)):
            raise UserError(
                f"“{run}” has no {run.unit_name} to give in the study’s layers. A mixed study "
                f"takes only those that are active and have all {full_size(run)} triggers."
            )


def _size(draw: Draw) -> str:
    return f"{len(draw.keys):,} key{pluralize(len(draw.keys))}"


@contextmanager
def _prepared(
    study: Study, prepare: Callable[[Study, Held], _Ready]
) -> Iterator[tuple[Study, _Ready]]:
    """Lock the study after `prepare`, which runs again if another admin has got in between."""

    def state() -> tuple[Any, Held]:
        return Study.objects.values().get(pk=study.pk), _held(study)

    def prepared(held: Held) -> _Ready:
        return prepare(Study.objects.get(pk=study.pk), dict(held))

    before = state()
    ready = prepared(before[1])
    with transaction.atomic():
        locked = lock_study(study)
        if (now := state()) != before:
            ready = prepared(now[1])
        yield locked, ready


def _held(study: Study) -> Held:
    return dict(study.tasks.filter(practice=None).order_by().values_list("key_id", "key__decoy"))


def _without_free_decoys(study: Study, held: Held) -> Held:
    claimed = Exists(Assignment.objects.filter(task=OuterRef("pk")))
    decoys = study.tasks.filter(~claimed, key__decoy__in=Key.Decoy.values)
    free = set(decoys.values_list("key_id", flat=True))
    return {key: decoy for key, decoy in held.items() if key not in free}


def _assign(study: Study, settings: dict[str, Any]) -> set[str]:
    """Set and check the fields, without saving them. Returns the names of those that change."""
    changed = {name for name, value in settings.items() if getattr(study, name) != value}
    for name in changed:
        setattr(study, name, settings[name])
    _check(study)
    return changed


def _load_triggers(study: Study, key_ids: Iterable[int]) -> None:
    """Fetch from the run's store whatever raters will be shown and the database lacks."""
    keys = [key for batch in batches(key_ids) for key in Key.objects.filter(pk__in=batch)]
    ensure_triggers(keys)
    if study.verification:
        # Its random prefixes come from these, whether or not they are among the tasks.
        ensure_triggers(Key.objects.filter(run__in=study.runs, decoy=Key.Decoy.RANDOM_PREFIXES))
    if study.show_coefficients:
        request_coefficients(keys)


def _check(study: Study) -> None:
    try:
        study.clean_fields()
    except ValidationError as error:
        faults = (f"{name}: {' '.join(found)}" for name, found in error.message_dict.items())
        raise UserError(" ".join(faults)) from error
    # NaN passes every comparison that a field's validators make.
    if isnan(study.overlap_share + study.decoy_share):
        raise UserError("A share must be a number.")
    if not study.asks_patterns and any(getattr(study, name) for name in PATTERN_SETTINGS):
        raise UserError(
            "Practice keys, verification and selection aids are about patterns, which this study "
            "does not ask for. Turn them off."
        )
