"""Asking a job's model a short question and waiting for a worker's answer."""

import json
import time
from collections.abc import Mapping
from typing import Any

from annotate.accounts.models import User
from annotate.runs.engine.celery import wake_workers
from annotate.runs.models import Job, Probe, Queue
from annotate.runs.queueing import usable_model
from mining.errors import UserError
from mining.probes import PROBES
from mining.storable import Unstorable, checked_json

_MAX_ARGUMENT_BYTES = 2**20
_POLL_SECONDS = 0.025


def ask(job: Job, name: str, arguments: Mapping[str, Any], user: User | None = None) -> Probe:
    """Queue a probe. Its arguments are checked by the worker, which has the model."""
    if name not in PROBES:
        raise UserError(f"There is no probe “{name}”. The probes are: {', '.join(PROBES)}.")
    model = usable_model(job).name
    _check(dict(arguments))
    probe = Probe.objects.create(
        job=job, model=model, name=name, arguments=dict(arguments), asked_by=user
    )
    wake_workers(Queue.PROBES)
    return probe


def wait(probe: Probe, seconds: float) -> Probe:
    """The probe once it has ended, or as it stands after `seconds`. Not in a transaction."""
    deadline = time.monotonic() + seconds
    still_open = Probe.objects.filter(pk=probe.pk, state__in=Probe.OPEN)
    while time.monotonic() < deadline and still_open.exists():
        time.sleep(_POLL_SECONDS)
    return Probe.objects.filter(pk=probe.pk).first() or probe


def answer_of(probe: Probe) -> dict[str, Any] | None:
    return json.loads(probe.answer) if probe.answer else None


def _check(arguments: dict[str, Any]) -> None:
    try:
        size = len(checked_json(arguments).encode())
    except Unstorable:
        raise
    except (ValueError, RecursionError) as error:
        raise UserError("The arguments must be text, finite numbers or lists of them.") from error
    if size > _MAX_ARGUMENT_BYTES:
        raise UserError("The text is too long: a probe takes at most 1 MB.")
