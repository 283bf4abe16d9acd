"""A run's keys with their triggers, from its store or, if it came with a study, from rows."""

from dataclasses import fields
from typing import Any

from django.db.models import Count, F, Model
from django.shortcuts import get_object_or_404

from annotate.runs.models import Key, Run, Trigger
from annotate.runs.own_keys import own_keys
from annotate.runs.stores import open_store
from annotate.studies.key_labels import Address
from annotate.web.errors import Conflict
from annotate.web.reveals import AnyRequest
from mining import records


def run_keys(request: AnyRequest, run_id: int, **_: Any) -> list[Run]:
    """What a route reveals that can reach any key of the run's model."""
    return [explorable_run(run_id)]


def mined_keys(request: AnyRequest, run_id: int, **_: Any) -> list[Model]:
    """What a route reveals that shows only the keys that the run mined."""
    return own_keys(explorable_run(run_id))


def explorable_run(run_id: int) -> Run:
    run = get_object_or_404(Run, pk=run_id)
    if not run.is_done:
        raise Conflict(f"“{run}” has not finished, so it has no keys to show yet.")
    return run


class Records:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._store = open_store(run) if run.result else None

    def of(self, key: Key, *, top_only: bool = False) -> records.KeyRecord:
        if self._store and key.index is not None:
            return self._store.key(key.layer, key.index, top_only=top_only)
        names = [item.name for item in fields(records.Trigger)]
        ranked = [records.Trigger(**row) for row in key.triggers.values(*names)]
        return records.KeyRecord(
            key.layer, key.index, ranked[: key.size], ranked[key.size :], flags=key.flags
        )

    def search(self, text: str) -> list[Address]:
        """The keys with a trigger that contains `text`, those with the most such first."""
        if self._store:
            return self._store.search(text)
        hits = Trigger.objects.filter(
            key__run=self._run, key__decoy="", rank__lt=F("key__size"), prefix__icontains=text
        )
        ranked = hits.values_list("key__layer", "key__index").annotate(hits=Count("id"))
        return [row[:2] for row in ranked.order_by("-hits", "key__layer", "key__index")]
