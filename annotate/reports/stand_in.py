"""May a model stand in for people? How it agrees with them, beside how they agree."""

from dataclasses import dataclass, replace
from heapq import nlargest
from statistics import fmean

import numpy as np
from rest_framework import serializers

from annotate.rating.superset import model_raters, read_superset
from annotate.reports.labels import Label, Labels, StudyData
from annotate.reports.selection import CountingSerializer, Selection, Source
from annotate.stats.agreement import agreement
from annotate.stats.alternative_annotator import (
    EPSILON,
    FEWEST_KEYS,
    AlternativeAnnotatorTest,
    RatedKey,
    alternative_annotator_test,
)
from annotate.stats.categories import CATEGORIES, category_codes
from annotate.stats.estimate import Estimate
from annotate.stats.ratings import Ratings
from mining.errors import UserError

MOST_DIFFERENT = 10
_NO_PATTERNS = "This page compares patterns, and the study asks for none."


class StandInQuerySerializer(CountingSerializer):
    rater = serializers.CharField(
        default="", allow_blank=True, help_text="A model rater’s pseudonym."
    )
    annotators = serializers.ChoiceField(
        list(EPSILON), default="skilled", help_text="Who the people are, which sets the test’s ε."
    )


@dataclass(frozen=True)
class Side:
    keys: int
    observed: Estimate
    krippendorff_alpha: Estimate


@dataclass(frozen=True)
class SideBySide:
    model_with_people: Side
    """Each of a key's people is paired with the model in turn."""
    among_people: Side
    """On those of the same keys that two or more people answered."""


@dataclass(frozen=True)
class InLayer(SideBySide):
    layer: int


@dataclass(frozen=True)
class InCategory(SideBySide):
    """Agreement on whether a prefix is in the category or not."""

    category: str
    model_share: float
    people_share: float


@dataclass(frozen=True)
class Described:
    rater: str
    description: str
    kind: str
    prefixes: int


@dataclass(frozen=True)
class DifferingKey:
    task: int
    layer: int
    index: int | None
    disagreement: float
    """The share of prefixes on which the model and a person differ, averaged over its people."""
    among_people: float | None
    model_patterns: list[Described]
    people_patterns: list[Described]


@dataclass(frozen=True)
class StandIn:
    model_raters: list[str]
    rater: str | None
    """The one that is compared. None if the study has none."""
    answer: str
    failed_keys: int
    """Keys that people labelled and the model failed on. They are left out."""
    overall: SideBySide | None
    """None until the model and a person have answered the same key."""
    layers: list[InLayer]
    categories: list[InCategory]
    test: AlternativeAnnotatorTest
    differing: list[DifferingKey]


def stand_in(data: StudyData, selection: Selection, rater: str, annotators: str) -> StandIn:
    """`rater` is a pseudonym, or empty for the model rater that has answered most."""
    members = model_raters(data.study, with_excluded=data.with_excluded)
    names = [member.pseudonym for member in members]
    if rater and rater not in names:
        raise UserError(
            f"This study has no model rater called “{rater:.60}”. "
            f"It has {', '.join(names) or 'none'}."
        )
    if not data.study.asks_patterns:
        nobody = alternative_annotator_test((), EPSILON[annotators])
        return StandIn(names, None, _NO_PATTERNS, 0, None, [], [], nobody, [])
    answered = [label.rater for label in data.models]
    rater = rater or max(names, key=answered.count, default="")
    people = data.select(selection)
    model = data.select(replace(selection, source=Source.MODELS, rater=rater))
    shared = np.intersect1d(people.labelled, model.labelled).tolist() if rater else []
    keys = {key: _rated(key, model, people) for key in shared}
    test = alternative_annotator_test(keys.values(), EPSILON[annotators])
    failed = 0
    if rater:
        member = members.get(pseudonym=rater)
        lost = read_superset(data.study, member, with_excluded=data.with_excluded).failed
        failed = len({key.task for key in lost} & {data.keys[k].task for k in people.labelled})
    answer = _answer(test, len(keys), bool(rater))
    if not keys:
        return StandIn(names, rater or None, answer, failed, None, [], [], test, [])

    sides = _paired(keys), people.ratings.where(np.isin(people.ratings.key, shared))
    layers = []
    for layer in sorted(set(data.layer[shared].tolist())):
        with_model, among = (_side(one.where(data.layer[one.key] == layer)) for one in sides)
        layers.append(InLayer(with_model, among, layer))
    categories = [
        InCategory(
            _side(_in_or_out(sides[0], code)),
            _side(_in_or_out(sides[1], code)),
            category,
            float(model.shares[shared, code].mean()),
            float(people.shares[shared, code].mean()),
        )
        for code, category in enumerate(CATEGORIES)
    ]
    overall, differing = SideBySide(*map(_side, sides)), _differing(keys, model, people)
    return StandIn(names, rater, answer, failed, overall, layers, categories, test, differing)


def _rated(key: int, model: Labels, people: Labels) -> RatedKey:
    labels = [*model.by_key[key], *people.by_key[key]]
    first, *rest = category_codes([one.patterns for one in labels], people.data.keys[key].size)
    return first, {one.rater: codes for one, codes in zip(labels[1:], rest, strict=True)}


def _paired(keys: dict[int, RatedKey]) -> Ratings:
    """An item for each person and prefix, rated by the model and by that person."""
    pairs = [(key, model, own) for key, (model, people) in keys.items() for own in people.values()]
    key = np.concatenate([np.full(len(own), key) for key, _, own in pairs])  # [items]
    label = np.concatenate([model for _, model, _ in pairs] + [own for _, _, own in pairs])
    item, rater = np.tile(np.arange(len(key)), 2), np.repeat([0, 1], len(key))
    return Ratings(item, np.tile(key, 2), rater, label, ("model", "person"), CATEGORIES)


def _in_or_out(ratings: Ratings, code: int) -> Ratings:
    return replace(
        ratings, label=(ratings.label == code).astype(np.int64), categories=("no", "yes")
    )


def _side(ratings: Ratings) -> Side:
    found = agreement(ratings)
    return Side(found.shared_keys, found.observed, found.krippendorff_alpha)


def _differing(keys: dict[int, RatedKey], model: Labels, people: Labels) -> list[DifferingKey]:
    apart = {
        key: fmean((own != by_model).mean() for own in by_people.values())
        for key, (by_model, by_people) in keys.items()
    }
    places = people.data.keys
    return [
        DifferingKey(
            task=places[key].task,
            layer=places[key].layer,
            index=places[key].number,
            disagreement=apart[key],
            among_people=people.disagreement.get(key),
            model_patterns=_described(model.by_key[key]),
            people_patterns=_described(people.by_key[key]),
        )
        for key in nlargest(MOST_DIFFERENT, filter(apart.get, apart), key=apart.__getitem__)
    ]


def _described(labels: list[Label]) -> list[Described]:
    return [
        Described(label.rater, written.description, pattern.kind, len(written.ranks))
        for label in labels
        for written, pattern in zip(label.written, label.patterns, strict=True)
    ]


def _answer(test: AlternativeAnnotatorTest, keys: int, has_model: bool) -> str:
    if not has_model:
        return "No model has rated this study."
    if not keys:
        return "The model and people have not yet answered the same key."
    if test.passes is None:
        most = max((person.keys for person in test.people), default=0)
        return (
            f"There are too few keys to tell. The test needs a person with {FEWEST_KEYS} keys that "
            f"the model and someone else also labelled, and the most that anyone has is {most}."
        )
    beaten = sum(bool(person.replaceable) for person in test.people)
    count = f"{beaten} of the {test.tested} {'person' if test.tested == 1 else 'people'} tested"
    return (
        f"{'Yes, by this test' if test.passes else 'No, not on this evidence'}: the model was "
        f"shown to be a fair replacement for {count}, at ε = {test.epsilon:g}. Passing takes half."
    )
