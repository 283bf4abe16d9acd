"""How keys were set against decoys, and what verifiers were given."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import F, Max, Min

from annotate.labelling.sorting import FEWEST_PAIRS, LOWER_RANGE, PAIRS
from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods.wording import counted, listed, span
from annotate.reports.overview import Overview
from annotate.reports.verification import ByKey, counted_verifications
from annotate.runs.inserting import batches
from annotate.runs.models import Key, Trigger
from annotate.stats.differences import PERMUTATIONS
from annotate.studies.models import Verification

Origin = Verification.Origin


def sentences(used: Labels, result: Overview) -> Iterator[str]:
    yield from _decoys(used)
    if any(control.coverage_gap for control in result.controls):
        yield (
            f"{used.data.unit.capitalize()}s’ coverage is set against each kind’s by the "
            f"difference, with Newcombe’s interval and {PERMUTATIONS:,} permutations of Welch’s t."
        )
    for by_model, keys in counted_verifications(used.data).items():
        yield _verified(used.data, keys, "a model rater" if by_model else "someone")


def _decoys(used: Labels) -> Iterator[str]:
    answered = Counter(used.data.keys[place].decoy for place in used.by_key)
    kinds = []
    if count := answered[Key.Decoy.RANDOM_PREFIXES]:
        kinds.append(f"{counted(count, 'set')} of random prefixes")
    if count := answered[Key.Decoy.RANDOM_DIRECTION]:
        kinds.append(f"the top prefixes of {counted(count, 'random direction')}")
    if kinds:
        yield (
            f"As controls (Bolukbasi et al., 2021), we also had labels for {listed(kinds)}, "
            "mixed in unmarked."
        )


def _verified(data: StudyData, keys: ByKey, who: str) -> str:
    done = [one for each in keys.values() for one in each]
    shown = Counter(origin for one in done for origin in one.prefix_origins)
    unit, (least, most) = data.unit, LOWER_RANGE
    ranks = _reserve([data.keys[place].task for place in keys])
    own = {
        Origin.RESERVE: f"from ranks {ranks}",
        Origin.LOWER: f"from lower in its range, at {least:.0%} to {most:.0%} of the coefficient "
        "at the last of those ranks",
    }
    others = {
        Origin.OTHER_KEY: f"from those ranks of other {unit}s in the layer",
        Origin.RANDOM: "drawn at random from the corpus",
    }
    own_text, other_text = (
        listed([f"{shown[origin]:,} {text}" for origin, text in sort.items() if shown[origin]])
        for sort in (own, others)
    )
    # Release 1 recorded no origins, and paired by length alone.
    paired = sum(bool(one.origins) for one in done)
    some = "" if paired == len(done) else f" in {paired:,} of {len(done):,} verifications"
    alike = f"in {FEWEST_PAIRS} to {PAIRS} pairs alike in length, layout and any speaker"
    pairs = f", {alike}{some}" if paired else ""
    return (
        f"For {counted(len(keys), unit)}, {who} who had not labelled the {unit} read only an "
        f"annotator’s descriptions and sorted unseen prefixes of that {unit} (in all, {own_text}) "
        f"from as many others ({other_text}){pairs}."
    )


def _reserve(tasks: list[int]) -> str:
    """The ranks that these tasks' keys hold back, counted from 1."""
    held = Trigger.objects.filter(rank__gte=F("key__size"))
    ends = [
        rank + 1
        for batch in batches(tasks)
        for rank in held.filter(key__tasks__in=batch).aggregate(Min("rank"), Max("rank")).values()
        if rank is not None
    ]
    return span(ends) if ends else "below those labelled"
