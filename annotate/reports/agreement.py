"""How far a study's annotators agree, on prefixes and on patterns.

Decoys and adjudicated answers never enter it, and model raters are compared apart. Only the shipped
example, which no person has labelled, has its model raters' agreement in people's place.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import combinations, permutations
from math import ceil, fsum

import numpy as np

from annotate.reports.labels import Label, Labels, StudyData
from annotate.reports.questions import QuestionAgreement, question_agreement
from annotate.reports.selection import Selection, Source, own_result
from annotate.stats.agreement import Agreement, PairAgreement, agreement, pair_agreements
from annotate.stats.estimate import NO_OVERLAP, UNDEFINED, Estimate
from annotate.stats.matching import MatchTally, PatternAgreement, match_tally, pattern_agreement

MOST_DISPUTED = 10
_CHANCE_PAIRINGS = 4000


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
    model_labelled: bool
    """Every figure is among model raters, and none among people."""
    prefixes: Agreement
    patterns: PatternAgreement
    chance_f1: Estimate
    """The pattern F1 of the same pairs of people when their answers are to different keys."""
    layers: list[LayerAgreement]
    pairs: list[RaterPair]
    model_pairs: list[RaterPair]
    """Pairs with a model rater in them. They enter none of the other figures."""
    disputed: list[DisputedKey]
    questions: list[QuestionAgreement]
    """For each scale and choice that the study asks."""


def study_agreement(
    data: StudyData, rule: dict[str, str] | None = None, only_layer: int | None = None
) -> StudyAgreement:
    selection = replace(own_result(data.study), rule=rule or {}, layer=only_layer)
    people = data.select(selection)
    ratings, matched = people.ratings, _Matched(people)
    rated_layer, matched_layer = data.layer[ratings.key], data.layer[matched.keys]
    return StudyAgreement(
        model_labelled=selection.model_labelled,
        prefixes=agreement(ratings),
        patterns=pattern_agreement(matched.keys, matched.tallies),
        chance_f1=chance_f1(people),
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
        model_pairs=[] if selection.model_labelled else _model_pairs(people, selection),
        disputed=_disputed(people),
        questions=question_agreement(data, only_layer),
    )


def pattern_summary(labels: Labels) -> PatternAgreement:
    matched = _Matched(labels)
    return pattern_agreement(matched.keys, matched.tallies)


def chance_f1(labels: Labels) -> Estimate:
    """Each answer to a shared key meets the other rater's answers to the keys that follow.

    A small study takes all of those, and a large one the nearest, for evenly spaced keys.
    """
    answers: dict[str, list[Label]] = defaultdict(list)
    places = {}
    for label in sorted(labels.of_real_keys, key=lambda one: one.key):
        places[label.rater, label.key] = len(answers[label.rater])
        answers[label.rater].append(label)
    shared = [labels.by_key[key] for key in labels.labelled.tolist() if labels.answers[key] > 1]
    if not (pairs := sum(len(each) * (len(each) - 1) for each in shared)):
        return NO_OVERLAP
    matches, patterns = [], []
    for each in shared[:: ceil(pairs / _CHANCE_PAIRINGS)]:
        for one, other in permutations(each, 2):
            theirs, at = answers[other.rater], places[other.rater, other.key]
            steps = min(len(theirs) - 1, ceil(_CHANCE_PAIRINGS / pairs))
            for step in range(1, steps + 1):
                tally = match_tally(one.patterns, theirs[(at + step) % len(theirs)].patterns)
                matches.append(tally.matches / steps)
                patterns.append(tally.patterns / steps)
    return Estimate(2 * fsum(matches) / fsum(patterns)) if any(patterns) else UNDEFINED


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
