"""The keys that an assisted estimate may use, and why there may be none.

The estimate holds only if the keys that people labelled are a random sample of the predicted ones.
A study draws each layer's keys at random and hands them out in a random order, so a study that is
partly labelled has such a sample too. What follows takes out, or refuses, whatever else chose keys.
"""

from collections import defaultdict
from dataclasses import dataclass

from annotate.reports.labels import Labels, StudyData
from annotate.stats.assisted import MOST_MISSING
from annotate.studies.history import Action, read_places
from annotate.studies.models import Assignment
from annotate.studies.sampling_frame import frame_of

Address = tuple[int, int]
"""A key's layer and index."""


class NotRandom(Exception):
    """Its text says why, in a sentence."""


@dataclass(frozen=True)
class RandomSample:
    labelled: dict[Address, int]
    """→ the key's place in the study's data."""
    frame: dict[Address, float | None]
    """The run's keys that those were drawn from → their last-token baseline."""
    left_out: dict[str, int]
    """Of the study's keys, by cause."""


def random_sample(labels: Labels) -> RandomSample:
    data, unit = labels.data, labels.data.unit
    if data.run.provenance.named_keys:
        raise NotRandom(f"The run’s {unit}s were hand-picked, so they are no random sample.")
    tasks = data.study.tasks.filter(key__run=data.run, key__decoy="")
    columns = ("key__layer", "key__index", "hand_picked", "excluded")
    held = {(layer, index): rest for layer, index, *rest in tasks.values_list(*columns)}
    frame = _frame(data)
    # Release 1 did not record how it chose. Where it took a whole layer, it made no choice.
    in_part = {layer for layer, _ in frame.keys() - held.keys()}
    picked = {
        key
        for key, (named, _) in held.items()
        if named or (named is None and key[0] in in_part) or key not in frame
    }
    excluded = {key for key, (_, out) in held.items() if out and not data.with_excluded} - picked
    answered = {(data.keys[k].layer, data.keys[k].number): int(k) for k in labels.labelled}
    labelled = {key: answered[key] for key in held if key in answered and key not in picked}
    if not labelled:
        raise NotRandom(
            f"The labelled {unit}s were hand-picked, or not recorded as a random sample."
        )
    skipped = _skipped(data) - picked - excluded - labelled.keys()
    lost = len(skipped) + len(excluded - _taken_back(data))
    if lost > MOST_MISSING * (lost + len(labelled)):
        raise NotRandom(
            f"{lost:,} of {lost + len(labelled):,} sampled {unit}s were skipped or excluded. With "
            f"over {MOST_MISSING:.0%} gone, those that people labelled are no random sample."
        )
    counts = {"hand_picked": picked & answered.keys(), "excluded": excluded, "skipped": skipped}
    return RandomSample(
        labelled,
        {key: frame[key] for key in frame.keys() - picked - excluded},
        {cause: len(keys) for cause, keys in counts.items()},
    )


def _frame(data: StudyData) -> dict[Address, float | None]:
    """The keys that a sample could have taken, in the precisions that the study's keys have.

    A study takes rescored keys first. They are a random part of the run, but the others' triggers
    are less exact, which could shift a prediction and pass for a difference between keys.
    """
    precisions = defaultdict(set)
    for key in data.keys:
        if not key.decoy and not key.hand_picked:
            precisions[key.layer].add(key.scored_in)
    usable = {pk for ids in frame_of(data.study, data.run, {}, precisions).values() for pk in ids}
    columns = ("id", "layer", "index", "scored_in", "last_token_share")
    return {
        (layer, index): share
        for pk, layer, index, scored_in, share in data.run.keys.order_by().values_list(*columns)
        if pk in usable and index is not None and scored_in in precisions[layer]
    }


def _skipped(data: StudyData) -> set[Address]:
    skips = Assignment.objects.filter(
        task__study=data.study,
        task__key__run=data.run,
        task__key__decoy="",
        state=Assignment.State.SKIPPED,
        member__user__is_model=False,
    )
    if not data.with_excluded:
        skips = skips.filter(member__excluded=False)
    places = skips.values_list("task__key__layer", "task__key__index")
    return {(layer, index) for layer, index in places if index is not None}


def _taken_back(data: StudyData) -> set[Address]:
    """A whole addition goes at once, which leaves the rest as random as it was."""
    events = data.study.events.filter(action=Action.KEYS_TAKEN_BACK).values_list("keys", flat=True)
    places = (place for keys in events for place in read_places(data.study, keys))
    return {(layer, index) for run, layer, index in places if run == data.run.pk}
