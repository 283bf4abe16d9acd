"""A study's sources: the runs that it draws from, under names that tell them apart."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from django.db.models import Max

from annotate.runs.models import Run
from mining.errors import UserError

MOST_SOURCES = 4


class KeySource(NamedTuple):
    run: Run
    name: str


def named_sources(runs: Sequence[Run]) -> list[KeySource]:
    """Each is named by the first thing that tells them all apart."""
    units = [f"{run.unit_name.capitalize()}s" for run in runs]
    for names in (
        units,
        [run.model for run in runs],
        [f"{unit} of {run.model}" for unit, run in zip(units, runs, strict=True)],
        [run.name for run in runs],
        [f"{run.name} ({number})" for number, run in enumerate(runs, 1)],
    ):
        if len(set(names)) == len(runs):
            break
    return list(map(KeySource, runs, names))


def unit_name_of(runs: Sequence[Run]) -> str:
    """One word for the keys, the features or both."""
    names = {run.unit_name for run in runs}
    return names.pop() if len(names) == 1 else "unit"


def check_sources(runs: Sequence[Run]) -> None:
    """Refuse runs whose comparison would be confounded, or whose tasks would look unlike."""
    if waiting := next((run for run in runs if not run.is_done), None):
        raise UserError(f"“{waiting}” has not finished mining, so it has no keys to label yet.")
    if len(runs) > MOST_SOURCES:
        raise UserError(f"A study can draw from at most {MOST_SOURCES} runs.")
    for first, second in combinations(runs, 2):
        both = f"“{first.name}” and “{second.name}”"
        if first.pk == second.pk:
            raise UserError(f"“{first.name}” is given twice. Mix it with another run.")
        if _same_keys(first, second):
            raise UserError(
                f"{both} mined the same {first.unit_name}s, so a rater could meet one twice. "
                "Make a study of each, and compare the studies."
            )
        if not _same_text(first, second):
            raise UserError(
                f"{both} did not read the same text, so a difference could come from the text. "
                "Mine both on one corpus, with the same options and limit."
            )
        if (rows := full_size(first)) != (other_rows := full_size(second)):
            raise UserError(
                f"{both} kept {rows} and {other_rows} triggers a key, so the number of rows "
                "would tell them apart. Mine both with the same number."
            )


def full_size(run: Run) -> int:
    """How many triggers its keys show, where they have enough."""
    return run.keys.aggregate(most=Max("size"))["most"] or 0


def of_one_model(runs: Sequence[Run]) -> bool:
    """Whether they have the same weights, and so the same layers and tokens."""
    fingerprints = {run.fingerprint for run in runs}
    return len({run.weights for run in runs}) == 1 or (len(fingerprints) == 1 and all(fingerprints))


def _same_keys(first: Run, second: Run) -> bool:
    return of_one_model([first, second]) and (first.unit, first.sign) == (second.unit, second.sign)


def _same_text(first: Run, second: Run) -> bool:
    """A file from another tool may not say what it read. The methods then describe each apart."""
    hashes = first.provenance.source.hash, second.provenance.source.hash
    if all(hashes):
        return hashes[0] == hashes[1]
    return first.imported or second.imported or first.corpus_id == second.corpus_id
