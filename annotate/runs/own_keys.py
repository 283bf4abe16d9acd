"""What a look at one of a run's own keys reveals.

Usually the run, and with it every study of its model. The shipped example is there to be explored
while a newcomer's study of the same model is blind. Its study holds all of its run's keys, so a
page or a probe that keeps to those shows no more than that study's results.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import Model

from annotate.runs.models import Job, Key, Run
from mining.probes import OF_ONE_KEY


def own_keys(job: Job) -> list[Model]:
    example = Run(pk=job.pk).studies.filter(example=True).first()
    if example and not Key.objects.filter(run=job.pk, decoy="").exclude(tasks__study=example):
        return [example]
    return [job]


def probed(job: Job, name: str, arguments: Mapping[str, Any]) -> list[Model]:
    """Any other probe can find the layer that a prefix triggers, whichever run has the key."""
    layer, index = arguments.get("layer", -1), arguments.get("index", -1)
    named = name in OF_ONE_KEY and all(type(n) is int and 0 <= n < 2**31 for n in (layer, index))
    if named and Key.objects.filter(run=job.pk, layer=layer, index=index).exists():
        return own_keys(job)
    return [job]
