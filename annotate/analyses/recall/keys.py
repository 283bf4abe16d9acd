"""The keys behind a recalled fact, each with its page in the explorer and its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.urls import reverse

from annotate.runs.key_spaces import same_units
from annotate.runs.models import Job, Key, Run
from annotate.studies.key_labels import Description, descriptions, labels_of
from mining.analyses.recall import shape


@dataclass(frozen=True)
class LabelledKey:
    layer: int
    index: int
    coefficient: float
    attribution: float
    page: str | None
    """None until a run of these weights has mined the key."""
    descriptions: list[Description]
    other_end: bool
    """The run ranked the end that this coefficient is not on, so its labels may not apply."""


def labelled_keys(job: Job, keys: Sequence[shape.Key]) -> list[LabelledKey]:
    same_weights = Run.objects.filter(same_units(job), state=Run.State.DONE)
    runs = list(same_weights.order_by("archived", "-id"))
    addresses = {(key["layer"], key["index"]) for key in keys}
    mined = set(
        Key.objects.filter(
            run__in=runs, decoy="", index__in={index for _, index in addresses}
        ).values_list("run_id", "layer", "index")
    )
    labels = {
        sign: labels_of([run for run in runs if run.sign == sign], addresses)
        for sign in {run.sign for run in runs}
    }
    found = []
    for key in keys:
        address = key["layer"], key["index"]
        own = "negative" if key["coefficient"] < 0 else "positive"
        holders = [run for run in runs if (run.pk, *address) in mined]
        run = next((run for run in holders if run.sign == own), next(iter(holders), None))
        found.append(
            LabelledKey(
                *address,
                key["coefficient"],
                key["attribution"],
                page=reverse("explorer:key", args=[run.pk, *address]) if run else None,
                descriptions=descriptions(labels[run.sign].get(address, [])) if run else [],
                other_end=run is not None and run.sign != own,
            )
        )
    return found


def unmined(keys: Sequence[LabelledKey]) -> str:
    """The keys that have no page yet, as mining's `keys` option takes them."""
    return ",".join(f"{key.layer}:{key.index}" for key in keys if not key.page)
