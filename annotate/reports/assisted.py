"""What people would have said of all the predicted keys. It stands beside their own figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotate.rating.superset import Superset, model_raters, read_superset
from annotate.reports.labels import Labels
from annotate.reports.random_sample import Address, NotRandom, RandomSample, random_sample
from annotate.reports.selection import Selection, Source
from annotate.stats.assisted import MOST_MISSING, Fit, Rise, parts_of_one, regression, rise
from annotate.stats.categories import CATEGORIES, SEMANTIC, SHALLOW, Pattern, category_codes
from annotate.stats.estimate import NO_DATA, Estimate
from annotate.stats.intervals import Floats

BASELINE = "the last-token baseline"
_FEWEST_FREE = 10
"""Degrees of freedom. With fewer, the slope's own error can cost more than a tenth."""


@dataclass(frozen=True)
class AssistedShares:
    keys: int
    """Labelled by people."""
    predicted_keys: int
    shallow: Estimate
    both: Estimate
    semantic: Estimate
    not_covered: Estimate

    def of(self, category: str) -> Estimate:
        estimate: Estimate = getattr(self, category.replace("-", "_"))
        return estimate


@dataclass(frozen=True)
class AssistedLayer(AssistedShares):
    layer: int


@dataclass(frozen=True)
class Assisted:
    predictor: str
    """A model rater's pseudonym, or the last-token baseline."""
    by_model: bool
    layers: list[AssistedLayer]
    """Every layer of the model, as in the distribution."""
    overall: AssistedShares
    """Layers weigh as they do in people's own figure: by their labelled keys."""
    rise: Rise
    """Of the semantic-only minus shallow-only share."""
    own_rise: Rise
    """The same from people's answers to the same keys alone."""
    keys_per_layer: float
    """Labelled. Where layers differ, it is the even number that would be as precise."""
    as_precise_as: float
    """So many keys a layer by people alone would give the same variance, over all four shares."""
    left_out: dict[str, int]
    """Keys, by cause: `hand_picked`, `excluded`, `skipped`, `failed` and `not_rated`."""

    @property
    def helper(self) -> str:
        return f"{self.predictor} (model-labelled)" if self.by_model else self.predictor


class _Predictions(NamedTuple):
    name: str
    shares: dict[Address, Floats]
    """→ [categories]"""
    failed: set[Address]


def assisted(labels: Labels, selection: Selection) -> tuple[Assisted | None, list[str]]:
    """The estimates, if any predictor can give them, and why those tried before it could not."""
    if not (len(labels.labelled) and labels.data.study.asks_patterns) or selection.model_labelled:
        return None, []
    if selection.source == Source.ADJUDICATED_ONLY:
        return None, [f"Adjudicated {labels.data.unit}s are no random sample."]
    try:
        sample = random_sample(labels)
    except NotRandom as refusal:
        return None, [str(refusal)]
    reasons: list[str] = []
    for predictions in _predictors(labels, selection, sample):
        try:
            return _estimates(labels, sample, predictions), reasons
        except NotRandom as refusal:
            reasons.append(str(refusal))
    return None, list(dict.fromkeys(reasons))


def _predictors(
    labels: Labels, selection: Selection, sample: RandomSample
) -> Iterator[_Predictions]:
    """By their number of keys, and never by their fit, which would flatter the intervals."""
    data = labels.data
    supersets = (
        read_superset(data.study, member, with_excluded=data.with_excluded)
        for member in model_raters(data.study, with_excluded=data.with_excluded)
    )
    models = [_of_model(one, data.run.pk, sample, selection.rule) for one in supersets]
    yield from sorted(models, key=lambda model: -len(model.shares))
    known = {key: share for key, share in sample.frame.items() if share is not None}
    shares = np.outer(list(known.values()), np.ones(len(CATEGORIES)))
    yield _Predictions(BASELINE, dict(zip(known, shares, strict=True)), set())


def _of_model(
    rated: Superset, run: int, sample: RandomSample, rule: dict[str, str]
) -> _Predictions:
    answered, failed = (
        {
            at: key
            for key in keys
            if key.run == run and (at := (key.layer, key.number)) in sample.frame
        }
        for keys in (rated.answered, rated.failed)
    )
    answers = [
        [Pattern.of(rule.get(one.basis, one.kind), one.ranks) for one in key.patterns or ()]
        for key in answered.values()
    ]
    size = np.array([key.size for key in answered.values()], dtype=np.int64)[:, None]
    codes = category_codes(answers, int(size.max(initial=1)))
    shown = np.where(np.arange(codes.shape[1]) < size, codes, -1)
    shares = (shown[..., None] == np.arange(len(CATEGORIES))).sum(axis=1) / size
    return _Predictions(
        rated.member.pseudonym, dict(zip(answered, shares, strict=True)), set(failed)
    )


def _estimates(labels: Labels, sample: RandomSample, predictions: _Predictions) -> Assisted:
    left_out = _check(sample, predictions, labels.data.unit)
    keys = sorted(predictions.shares)
    layer = np.array([at for at, _ in keys], dtype=np.float64)
    x = np.array([predictions.shares[key] for key in keys])
    place = np.array([sample.labelled.get(key, -1) for key in keys])
    y = np.where(place[:, None] < 0, np.nan, labels.shares[place])
    fits = [regression(layer, own, theirs) for own, theirs in zip(y.T, x.T, strict=True)]
    # The baseline is one number for all four shares, so it has no difference of its own.
    score = x[:, SHALLOW] if predictions.name == BASELINE else x[:, SEMANTIC] - x[:, SHALLOW]
    scores = regression(layer, y[:, SEMANTIC] - y[:, SHALLOW], score)
    _check_size(scores, predictions.name, labels.data.unit)
    layers, overall = _shares(fits, labels.data.layers)
    spread = sum(float(fit.own_variance @ fit.labelled) for fit in fits)
    if spread < 1e-12:
        raise NotRandom(
            f"A layer’s labelled {labels.data.unit}s are all alike: nothing to predict."
        )
    return Assisted(
        predictor=predictions.name,
        by_model=predictions.name != BASELINE,
        layers=layers,
        overall=overall,
        rise=rise(scores),
        own_rise=rise(scores, assisted=False),
        keys_per_layer=spread / sum(float(fit.own_variance.sum()) for fit in fits),
        as_precise_as=spread / sum(float(fit.variance.sum()) for fit in fits),
        left_out=sample.left_out | left_out,
    )


def _check(sample: RandomSample, predictions: _Predictions, unit: str) -> dict[str, int]:
    """How many keys are lost for want of a prediction, unless they are too many."""
    name, shares, failed = predictions
    name, people = name[0].upper() + name[1:], len(sample.labelled)
    for lost, total, which in (
        (len(failed), len(failed) + len(shares), "that it was asked about"),
        (len(sample.labelled.keys() - shares.keys()), people, "that people labelled"),
    ):
        if lost > MOST_MISSING * total:
            raise NotRandom(
                f"{name} has no answer for {lost:,} of the {total:,} {unit}s {which}, and the "
                f"limit is {MOST_MISSING:.0%}. Run it again."
            )
    waiting = sample.labelled.keys() - shares.keys() - failed
    return {"failed": len(failed), "not_rated": len(waiting)}


def _check_size(fit: Fit, name: str, unit: str) -> None:
    if (fit.predicted == fit.labelled).all():
        raise NotRandom(
            f"People have labelled every {unit} that the run has to offer."
            if name == BASELINE
            else f"{name} has rated only the {unit}s that people labelled. Let it rate more."
        )
    if fit.free < _FEWEST_FREE:
        layers = len(fit.layers)
        raise NotRandom(
            f"They need at least {layers + _FEWEST_FREE:,} sampled {unit}s labelled in "
            f"{'this layer' if layers == 1 else 'these layers'}, not {layers + fit.free:,}."
        )


def _shares(fits: list[Fit], depth: int) -> tuple[list[AssistedLayer], AssistedShares]:
    def made(keys: int, predicted: int, shares: list[Estimate]) -> AssistedShares:
        shallow, both, semantic, not_covered = shares
        return AssistedShares(int(keys), int(predicted), shallow, both, semantic, not_covered)

    (by_layer, overall), fit = parts_of_one(fits), fits[0]
    found = dict(zip(fit.layers, map(made, fit.labelled, fit.predicted, by_layer), strict=True))
    none = made(0, 0, [NO_DATA] * len(CATEGORIES))
    layers = [AssistedLayer(**vars(found.get(at, none)), layer=at) for at in range(depth)]
    return layers, made(fit.labelled.sum(), fit.predicted.sum(), overall)
