"""How far a study's annotators agree, on prefixes and on patterns.

Decoys and adjudicated answers never enter it, and model raters are compared apart.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import combinations

import numpy as np

from annotate.reports.labels import Labels, StudyData
from annotate.reports.selection import Selection, Source
from annotate.stats.agreement import Agreement, PairAgreement, agreement, pair_agreements
from annotate.stats.matching import MatchTally, PatternAgreement, match_tally, pattern_agreement

MOST_DISPUTED = 10


@dataclass(frozen=True)
class LayerAgreement:
    layer: int
    prefixes: Agreement
    patterns: PatternAgreement


@dataclass(frozen=True)
class RaterPair:
    prefixes: PairAgreement
    patterns: PatternAgreement


@dataclass(frozen=True)
class DisputedKey:
    task: int
    layer: int
    index: int | None
    answers: int
    disagreement: float
    """The share of prefixes that two annotators put in different categories."""
    adjudicated: bool


@dataclass(frozen=True)
class StudyAgreement:
    prefixes: Agreement
    patterns: PatternAgreement
    layers: list[LayerAgreement]
    pairs: list[RaterPair]
    model_pairs: list[RaterPair]
    """Pairs with a model rater in them. They enter none of the other figures."""
    disputed: list[DisputedKey]


def study_agreement(
    data: StudyData, rule: dict[str, str] | None = None, only_layer: int | None = None
) -> StudyAgreement:
    selection = Selection(rule=rule or {}, layer=only_layer)
    people = data.select(selection)
    ratings, matched = people.ratings, _Matched(people)
    rated_layer, matched_layer = data.layer[ratings.key], data.layer[matched.keys]
    return StudyAgreement(
        prefixes=agreement(ratings),
        patterns=pattern_agreement(matched.keys, matched.tallies),
        layers=[
            LayerAgreement(
                layer,
                agreement(ratings.where(rated_layer == layer)),
                matched.among(matched_layer == layer),
            )
            for layer in range(data.layers)
            if only_layer in (None, layer)
        ],
        pairs=_pairs(people, matched),
        model_pairs=_model_pairs(people, selection),
        disputed=_disputed(people),
    )


def pattern_summary(labels: Labels) -> PatternAgreement:
    matched = _Matched(labels)
    return pattern_agreement(matched.keys, matched.tallies)


class _Matched:
    """A row for every two answers to one real key."""

    def __init__(self, labels: Labels) -> None:
        keys: list[int] = []
        tallies = []
        self.rows_of: dict[tuple[str, str], list[int]] = defaultdict(list)
        for key in labels.labelled.tolist():
            for first, second in combinations(labels.by_key[key], 2):
                self.rows_of[first.rater, second.rater].append(len(keys))
                keys.append(key)
                tallies.append(match_tally(first.patterns, second.patterns))
        self.keys = np.array(keys, dtype=np.int64)
        self.tallies = np.array(tallies, dtype=np.int64).reshape(-1, len(MatchTally._fields))

    def among(self, rows: list[int] | np.ndarray) -> PatternAgreement:
        return pattern_agreement(self.keys[rows], self.tallies[rows])


def _pairs(labels: Labels, matched: _Matched) -> list[RaterPair]:
    return [
        RaterPair(pair, matched.among(matched.rows_of[pair.first, pair.second]))
        for pair in pair_agreements(labels.ratings)
    ]


def _model_pairs(people: Labels, selection: Selection) -> list[RaterPair]:
    models = people.data.select(replace(selection, source=Source.MODELS))
    if not models.raters:
        return []
    everyone = Labels(people.data, [*people.labels, *models.labels])
    return [
        pair
        for pair in _pairs(everyone, _Matched(everyone))
        if {pair.prefixes.first, pair.prefixes.second} & set(models.raters)
    ]


def _disputed(people: Labels) -> list[DisputedKey]:
    data = people.data
    settled = {label.key for label in data.adjudicated}
    shares = {key: share for key, share in people.disagreement.items() if share}
    return [
        DisputedKey(
            task=data.keys[key].task,
            layer=data.keys[key].layer,
            index=data.keys[key].number,
            answers=int(people.answers[key]),
            disagreement=shares[key],
            adjudicated=key in settled,
        )
        for key in nlargest(MOST_DISPUTED, shares, key=shares.__getitem__)
    ]
