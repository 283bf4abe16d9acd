"""Sorting a relation's largest heads into subject, relation and mixed heads."""

import numpy as np
from numpy.typing import NDArray

from mining.analyses.recall.shape import Classes, HeadKind

THRESHOLDS = (1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0)

Kinds = dict[tuple[int, int], HeadKind]
"""By layer and head, the largest head first."""


def classify(heads: NDArray[np.float64], count: int, threshold: float, last_token: str) -> Kinds:
    """`heads` holds mean attributions as [layers, heads, source groups]."""
    totals = heads.sum(axis=-1)
    kinds: Kinds = {}
    for flat in np.argsort(-totals, axis=None, kind="stable")[:count]:
        place = divmod(int(flat), totals.shape[1])
        _, subject, relation, end = heads[place]
        from_subject = abs(subject)
        from_relation = abs(relation + end if last_token == "relation" else relation)
        if from_subject > threshold * from_relation:
            kinds[place] = "subject"
        elif from_relation > threshold * from_subject:
            kinds[place] = "relation"
        else:
            kinds[place] = "mixed"
    return kinds


def classes_by_threshold(
    heads: NDArray[np.float64], count: int, chosen: float, last_token: str
) -> list[Classes]:
    table = []
    for threshold in sorted({*THRESHOLDS, float(chosen)}):
        row: Classes = {"threshold": threshold, "subject": [], "relation": [], "mixed": []}
        for (layer, head), kind in classify(heads, count, threshold, last_token).items():
            row[kind].append(f"{layer}.{head}")
        table.append(row)
    return table
