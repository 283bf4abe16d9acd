"""A run's keys as rows. Their triggers become rows only when a study needs them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from annotate.runs.engine import schedule
from annotate.runs.engine.celery import wake_workers
from annotate.runs.inserting import batches, in_turns, insert_rows
from annotate.runs.models import Job, Key, Probe, Queue, Trigger
from annotate.runs.queueing import usable_model
from annotate.runs.stores import open_store
from mining import records
from mining.errors import UserError
from mining.triggers.store import TriggerStore

_KEYS_A_TURN = 20
_TRIGGER_FIELDS = [field.name for field in fields(records.Trigger)]
_TRIGGER_COLUMNS = ("key_id", "rank", *_TRIGGER_FIELDS)


class KeyRow(NamedTuple):
    """A `Key` without its run, as the database takes it."""

    layer: int
    index: int | None  # type: ignore[assignment]
    decoy: str
    flags: str
    size: int
    inactive: int
    top_coefficient: float | None
    active_share: float | None
    last_token_share: float | None
    scored_in: str


def key_rows(store: TriggerStore) -> list[KeyRow]:
    """Every key and decoy in a store."""
    return [
        KeyRow(
            layer=key.layer,
            index=key.index,
            decoy=key.decoy or "",
            flags=json.dumps(key.flags),
            size=key.triggers,
            inactive=key.inactive,
            top_coefficient=key.top_coefficient,
            active_share=key.active_share,
            last_token_share=key.last_token_baseline,
            scored_in=key.scored_in,
        )
        for key in store.summaries() + store.decoy_summaries()
    ]


def insert_keys(run: Job, rows: list[KeyRow]) -> None:
    insert_rows(Key, ("run_id", *KeyRow._fields), ((run.pk, *row) for row in rows))


def ensure_triggers(keys: Iterable[Key]) -> None:
    """Give these keys their `Trigger` rows, reserve included. Keys that have them are skipped.

    Call it outside a transaction. A key gets all its rows or none, and they do no harm if the
    study that wanted them is never made.
    """
    by_run: dict[int, list[int]] = {}
    for key in keys:
        by_run.setdefault(key.run_id, []).append(key.pk)
    for run in Job.objects.filter(pk__in=by_run).order_by("id"):
        bare = [key for batch in _batches(by_run[run.pk]) for key in batch.filter(~_has_triggers())]
        ready = ((key.pk, _trigger_rows(key, record)) for key, record in _records(run, bare))
        for turn in map(dict, in_turns(ready, _KEYS_A_TURN)):
            with schedule.locked(run.pk):
                # Another study may have fetched some of them meanwhile.
                still = Key.objects.filter(~_has_triggers(), pk__in=turn)
                rows = [row for pk in still.values_list("pk", flat=True) for row in turn[pk]]
                insert_rows(Trigger, _TRIGGER_COLUMNS, rows)


def insert_triggers(found: Iterable[tuple[Key, records.KeyRecord]]) -> None:
    rows = (row for key, record in found for row in _trigger_rows(key, record))
    insert_rows(Trigger, _TRIGGER_COLUMNS, rows)


def _trigger_rows(key: Key, record: records.KeyRecord) -> list[list[Any]]:
    def stored(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, list) else value

    return [
        [key.pk, rank, *(stored(getattr(trigger, name)) for name in _TRIGGER_FIELDS)]
        for rank, trigger in enumerate(record.triggers + record.reserve)
    ]


def request_coefficients(keys: Iterable[Key]) -> int:
    """Have a worker fill in the per-token coefficients that these keys' triggers lack.

    Returns how many keys are still without them. Calling it again repeats only what has failed.
    """
    lacking = 0
    for batch in _batches([key.pk for key in keys]):
        wanting = list(batch.filter(_has_triggers(coefficients__isnull=True)))
        lacking += len(wanting)
        asked = Probe.objects.filter(key__in=wanting, state__in=Probe.OPEN)
        pending = set(asked.values_list("key_id", flat=True))
        if fresh := [key for key in wanting if key.pk not in pending]:
            Probe.objects.filter(key__in=fresh).exclude(state__in=Probe.OPEN).delete()
            models = _usable_models({key.run_id for key in fresh})
            Probe.objects.bulk_create(
                Probe(job_id=key.run_id, model=model, key=key, name="token_coefficients")
                for key in fresh
                if (model := models.get(key.run_id))
            )
            wake_workers(Queue.PROBES)
    return lacking


def _usable_models(run_ids: set[int]) -> dict[int, str]:
    """An imported run may name a folder that is not open to Keylore. It is left out."""
    models = {}
    for run in Job.objects.filter(pk__in=run_ids):
        with suppress(UserError):
            models[run.pk] = usable_model(run).name
    return models


def _has_triggers(**conditions: Any) -> Exists:
    return Exists(Trigger.objects.filter(key=OuterRef("pk"), **conditions))


def _batches(ids: list[int]) -> Iterator[QuerySet[Key]]:
    return (Key.objects.filter(pk__in=batch) for batch in batches(ids))


def _records(run: Job, keys: list[Key]) -> Iterator[tuple[Key, records.KeyRecord]]:
    if not (keys := [key for key in keys if key.size]):
        return
    store = open_store(run)
    # Decoys have no index. Their rows were made in the store's order.
    decoys = Key.objects.filter(run=run.pk, index=None).order_by("id").values_list("id", flat=True)
    places = {key_id: place for place, key_id in enumerate(decoys)}
    for key in keys:
        if key.index is None:
            yield key, store.decoy(places[key.pk])
        else:
            yield key, store.key(key.layer, key.index)
