"""A study's sources: the runs that it draws from, under names that tell them apart."""

from collections.abc import Sequence
from typing import NamedTuple

from annotate.runs.models import Run
from annotate.runs.unit_names import unit_name


class KeySource(NamedTuple):
    run: Run
    name: str


def named_sources(runs: Sequence[Run]) -> list[KeySource]:
    """Each is named by the first thing that tells them all apart."""
    units = [f"{unit_name(run).capitalize()}s" for run in runs]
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
