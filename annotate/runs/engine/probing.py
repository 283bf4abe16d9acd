"""A worker's side of a probe."""

import inspect
import json
import logging
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from annotate.runs.engine.failures import explain
from annotate.runs.engine.outages import persistently
from annotate.runs.models import Job, Key, Probe, Trigger
from mining.errors import UserError
from mining.probes import PROBES

logger = logging.getLogger(__name__)


def claimable() -> QuerySet[Probe]:
    return Probe.objects.filter(state=Job.State.QUEUED)


def claim(worker: str) -> Probe | None:
    """Take the oldest probe that someone is waiting for, or else one that fills in a key."""
    # The second is a claim that got through, though its answer was lost with the connection.
    free = claimable() | Probe.objects.filter(state=Job.State.RUNNING, worker=worker)
    in_turn = free.select_related("job", "key").order_by(F("key").asc(nulls_first=True), "id")
    while probe := in_turn.first():
        if free.filter(pk=probe.pk).update(state=Job.State.RUNNING, worker=worker):
            return probe
    return None


def answer(probe: Probe, device: str) -> None:
    row = Probe.objects.filter(pk=probe.pk)
    try:
        if probe.key:
            _fill(probe, probe.key, device)
        else:
            text = json.dumps(_call(probe, probe.arguments, device), allow_nan=False)
            persistently(lambda: row.update(state=Job.State.DONE, answer=text))
    except Exception as error:
        reason, final = explain(error)
        if not final:
            logger.exception("Probe %s of job %s", probe, probe.job_id)
        persistently(lambda: row.update(state=Job.State.FAILED, error=reason))


def _call(probe: Probe, arguments: dict[str, Any], device: str) -> dict[str, Any]:
    from mining.models.loading import load_model

    function = resolve_name(PROBES[probe.name])
    try:
        inspect.signature(function).bind(None, **arguments)
    except TypeError as error:
        raise UserError(f"The arguments do not fit the probe “{probe}”: {error}.") from error
    model = load_model(replace(probe.job.spec(device), name=probe.model))
    found: dict[str, Any] = function(model, **arguments)
    return found


def _fill(probe: Probe, key: Key, device: str) -> None:
    triggers = persistently(lambda: list(key.triggers.filter(coefficients__isnull=True)))
    if triggers:
        sequences = [trigger.token_ids for trigger in triggers]
        arguments = {"layer": key.layer, "index": key.index, "sequences": sequences}
        found = _call(probe, arguments, device)["coefficients"]
        for trigger, coefficients in zip(triggers, found, strict=True):
            trigger.coefficients = coefficients

    @transaction.atomic
    def save() -> None:
        Trigger.objects.bulk_update(triggers, ["coefficients"])
        Probe.objects.filter(pk=probe.pk).delete()

    persistently(save)
