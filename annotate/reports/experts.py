"""A study's keys by the expert that they belong to, in a mixture of experts."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from annotate.reports.distribution import Shares, shares_of
from annotate.reports.labels import StudyData
from annotate.reports.selection import Selection
from mining.experts import SHARED, Expert, expert_name, expert_of

_ROUTED, _SHARED, _DENSE = "Routed experts", "Shared experts", "Dense layers"


@dataclass(frozen=True)
class ExpertShares(Shares):
    layer: int
    expert: str
    """Such as `expert 3` or `shared expert`. A number means nothing from one layer to the next."""


@dataclass(frozen=True)
class GroupShares(Shares):
    group: str


@dataclass(frozen=True)
class ByExpert:
    computed_from: str
    model_labelled: bool
    groups: list[GroupShares]
    """The routed experts together, then the shared ones and the dense layers."""
    experts: list[ExpertShares]
    """Those with a labelled key, by layer and number. Empty for a model with no experts."""


def by_expert(data: StudyData, selection: Selection) -> ByExpert:
    labels, layout = data.select(selection), data.run.provenance.experts
    groups: dict[str, list[int]] = {_ROUTED: [], _SHARED: [], _DENSE: []}
    experts: dict[tuple[int, Expert], list[int]] = defaultdict(list)
    for place in labels.labelled.tolist() if layout else ():
        key = data.keys[place]
        if (expert := expert_of(layout, key.layer, key.number)) is None:
            groups[_DENSE].append(place)
        else:
            groups[_SHARED if expert == SHARED else _ROUTED].append(place)
            experts[key.layer, expert].append(place)
    return ByExpert(
        selection.describe(),
        selection.model_labelled,
        [
            GroupShares(**vars(shares_of(labels, np.array(places))), group=group)
            for group, places in groups.items()
            if places
        ],
        [
            ExpertShares(
                **vars(shares_of(labels, np.array(places))), layer=layer, expert=expert_name(expert)
            )
            for (layer, expert), places in experts.items()
        ],
    )
