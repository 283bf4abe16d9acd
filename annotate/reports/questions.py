"""What raters responded to a study's questions: by layer, by source and against decoys."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from annotate.questions import Question, QuestionType
from annotate.reports.controls import KINDS
from annotate.reports.findings import models_instead
from annotate.reports.labels import Labels, StudyData
from annotate.reports.overview import still_missing
from annotate.reports.selection import Selection, Source
from annotate.runs.models import Key
from annotate.stats import responses
from annotate.stats.assumptions import Assumptions
from annotate.stats.differences import Difference
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import Floats
from annotate.stats.power import smallest_difference, smallest_rise
from annotate.stats.ratings import Integers
from annotate.stats.trend import Trend, depth_trend

_POWER = Assumptions().target_power


@dataclass(frozen=True)
class ResponseSummary:
    keys: int
    """Those with a response. A question that is not required can have fewer than were labelled."""
    responses: int
    mean: Estimate | None
    """Of a scale."""
    shares: dict[str, Estimate]
    """Each point's or choice's share of a key's responses, averaged over keys."""


@dataclass(frozen=True)
class ResponseGap:
    choice: str | None
    """Whose share it compares. None for a scale's mean."""
    gap: Difference


@dataclass(frozen=True)
class LayerResponses(ResponseSummary):
    layer: int


@dataclass(frozen=True)
class DecoyResponses(ResponseSummary):
    decoy: str
    label: str
    gaps: list[ResponseGap]
    """The real keys' figure less these decoys'."""


@dataclass(frozen=True)
class QuestionAgreement:
    name: str
    level: str
    """`ordinal` for a scale, and `nominal` for a choice."""
    krippendorff_alpha: Estimate
    shared_keys: int


@dataclass(frozen=True)
class SourceResponses:
    run: int
    name: str
    unit: str
    overall: ResponseSummary
    layers: list[LayerResponses]
    trend: Trend | None
    """Of a scale: between a key's layer and its mean."""
    smallest_rise: float | None
    """Of a scale: the least rise across the layers that the trend would show 80% of the time."""
    decoys: list[DecoyResponses]
    agreement: QuestionAgreement | None
    """Always among people. None for free text."""


@dataclass(frozen=True)
class SourceResponseGaps:
    source: str
    less: str
    gaps: list[ResponseGap]
    smallest_difference: float | None
    """Of a scale: the least gap between the means that would show 80% of the time."""


@dataclass(frozen=True)
class QuestionResult:
    name: str
    text: str
    type: str
    labels: dict[str, str]
    """Each point or choice → how people read it."""
    sources: list[SourceResponses]
    between_sources: list[SourceResponseGaps]


@dataclass(frozen=True)
class QuestionReport:
    computed_from: str
    model_labelled: bool
    missing: list[str]
    questions: list[QuestionResult]
    only_models: bool
    """These are people's responses, and there are none, but model raters have some."""


def for_questions(selection: Selection) -> Selection:
    """Less what concerns only patterns, as adjudication does."""
    source = Source.MODELS if selection.model_labelled else Source.PEOPLE
    return replace(selection, source=source.value, rule={}, many_documents=False)


def question_report(data: StudyData, selection: Selection) -> QuestionReport:
    return QuestionReport(
        computed_from=selection.describe(),
        model_labelled=selection.model_labelled,
        missing=still_missing(data),
        questions=question_results(data, selection),
        only_models=bool(models_instead(data, selection)),
    )


def question_results(data: StudyData, selection: Selection) -> list[QuestionResult]:
    if not (questions := data.study.scheme.questions):
        return []
    chosen = [one.answered(for_questions(selection)) for one in data.by_source]
    return [_result(question, chosen) for question in questions]


def question_agreement(data: StudyData, layer: int | None = None) -> list[QuestionAgreement]:
    asked = [question for question in data.study.scheme.questions if question.level]
    return [_agreement(question, data, layer) for question in asked]


class _Tallies:
    """How often each of one source's keys and decoys got each value of a question."""

    def __init__(self, question: Question, labels: Labels) -> None:
        self.question, self.data = question, labels.data
        places = {value: place for place, value in enumerate(question.values)}
        # Free text has one column, which counts its responses.
        self._counts = np.zeros((len(self.data.keys), len(places) or 1), np.int64)
        for label in labels.labels:
            if (value := self.data.responses(label).get(question.name)) is not None:
                self._counts[label.key, places[value] if places else 0] += 1
        self.responded = self._counts.any(axis=1)
        self.real = self.of(self.data.real)

    def of(self, chosen: NDArray[np.bool_]) -> Integers:
        """[chosen keys that have a response, values]"""
        return self._counts[chosen & self.responded]

    @property
    def means(self) -> Floats:
        """[real keys that have a response]: of a scale, in points above its first."""
        means: Floats = responses.key_means(self.real) * (self.real.shape[1] - 1)
        return means


def _result(question: Question, chosen: list[Labels]) -> QuestionResult:
    tallies = [_Tallies(question, labels) for labels in chosen]
    answered = [one for one in tallies if len(one.real) and question.level]
    scale = question.type == QuestionType.SCALE
    return QuestionResult(
        name=question.name,
        text=question.text,
        type=question.type,
        labels={str(value): question.label(value) for value in question.values},
        sources=[_of_source(one) for one in tallies],
        between_sources=[
            SourceResponseGaps(
                later.data.sources[0].name,
                earlier.data.sources[0].name,
                _gaps(question, later.real, earlier.real),
                smallest_difference(later.means, earlier.means, _POWER) if scale else None,
            )
            for earlier, later in combinations(answered, 2)
        ],
    )


def _of_source(tallies: _Tallies) -> SourceResponses:
    question, data = tallies.question, tallies.data
    layers = [
        LayerResponses(
            **vars(_summary(question, tallies.of(data.real & (data.layer == n)))), layer=n
        )
        for n in range(data.layers)
    ]
    trend = least = None
    if question.type == QuestionType.SCALE:
        depths = data.layer[data.real & tallies.responded]
        trend = depth_trend(depths, responses.key_means(tallies.real), interval=True)
        least = smallest_rise(depths, tallies.means, _POWER)
    return SourceResponses(
        run=data.run.pk,
        name=data.sources[0].name,
        unit=data.unit,
        overall=_summary(question, tallies.real),
        layers=layers,
        trend=trend,
        smallest_rise=least,
        decoys=list(_decoys(tallies)),
        agreement=_agreement(question, data) if question.level else None,
    )


def _decoys(tallies: _Tallies) -> Iterator[DecoyResponses]:
    question, kinds = tallies.question, np.array([key.decoy for key in tallies.data.keys], str)
    for decoy in Key.Decoy:
        if len(found := tallies.of(kinds == decoy.value)):
            gaps = _gaps(question, tallies.real, found) if len(tallies.real) else []
            summary = vars(_summary(question, found))
            yield DecoyResponses(**summary, decoy=decoy.value, label=KINDS[decoy.value], gaps=gaps)


def _summary(question: Question, tallies: Integers) -> ResponseSummary:
    return ResponseSummary(
        keys=len(tallies),
        responses=int(tallies.sum()),
        mean=None if question.min is None else responses.scale_mean(tallies, question.min),
        shares={
            str(value): responses.choice_share(tallies, place)
            for place, value in enumerate(question.values)
        },
    )


def _gaps(question: Question, first: Integers, second: Integers) -> list[ResponseGap]:
    if question.type == QuestionType.SCALE:
        return [ResponseGap(None, responses.scale_difference(first, second))]
    return [
        ResponseGap(choice, responses.choice_difference(first, second, place))
        for place, choice in enumerate(question.choices)
    ]


def _agreement(question: Question, data: StudyData, layer: int | None = None) -> QuestionAgreement:
    assert question.level
    tallies = _Tallies(question, data.answered(Selection(layer=layer))).real
    alpha = responses.response_alpha(tallies, question.level)
    shared = int((tallies.sum(axis=1) > 1).sum())
    return QuestionAgreement(question.name, question.level, alpha, shared)
