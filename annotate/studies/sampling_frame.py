"""The keys and decoys of a run that a study could take."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import F

from annotate.runs.models import Run
from annotate.scheme import MIN_PREFIXES
from annotate.studies.models import Study, Task
from annotate.studies.sources import full_size

Held = dict[int, str]
"""The id of each key that a study has → its kind of decoy, or "" for a real key."""


def fewest_sampled(study: Study, run: Run) -> int:
    """How many active triggers a key needs to be sampled: enough to fill its rows.

    That is waived where no key has them, and in a study that release 1 sampled without it.
    """
    fewest, keys = fewest_triggers(study, run), run.keys.filter(decoy="")
    fullest = keys.order_by("-size").first()
    if not fullest or "few_triggers" in fullest.flags:
        return fewest
    short = Task.objects.filter(study=study.pk, key__in=keys.filter(size__lt=fullest.size))
    return fewest if short.exclude(hand_picked=True).exists() else max(fewest, fullest.size)


def fewest_triggers(study: Study, run: Run) -> int:
    """For a key that is picked by hand. In a mixed study a short task would be known for one of
    the sparser source."""
    return max(MIN_PREFIXES, full_size(run)) if study.is_mixed else MIN_PREFIXES


def unused_keys(study: Study, run: Run, held: Held, decoy: str) -> list[tuple[int, int, Any]]:
    """The id, layer and flags of each key of that kind that the study lacks."""
    usable = run.keys.filter(size__gte=F("inactive") + fewest_sampled(study, run), decoy=decoy)
    return [row for row in usable.values_list("id", "layer", "flags") if row[0] not in held]


def frame_of(study: Study, run: Run, held: Held, layers: Collection[int]) -> dict[int, list[int]]:
    """A layer → the ids of the keys that a sample is drawn from. No `layers` means all."""
    by_layer = defaultdict(list)
    for pk, layer, flags in unused_keys(study, run, held, ""):
        if "dead" not in flags and (not layers or layer in layers):
            by_layer[layer].append(pk)
    return by_layer
