"""The rows of the tables about a study's questions."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from annotate.exports.contents import Contents, Item
from annotate.reports.labels import StudyData
from annotate.reports.questions import (
    QuestionResult,
    ResponseGap,
    ResponseSummary,
    question_results,
)
from annotate.reports.selection import Selection
from annotate.scheme import Scheme
from annotate.stats.estimate import Estimate
from annotate.studies.scheme_changes import wording_events

Rows = Iterator[tuple[Any, ...]]

WORDINGS: dict[str, Any] = {
    "question": "text",
    "type": "text",
    "required": "bool",
    "text": "text",
    "values": "texts",
    "labels": "texts",
    "corrected_at": "time",
}
RESULTS: dict[str, Any] = {
    "question": "text",
    "source": "text",
    "layer": "int",
    "decoy": "text",
    "keys": "int",
    "measure": "text",
    "of_value": "text",
    "less": "text",
    "estimate": "float",
    "low": "float",
    "high": "float",
    "p": "float",
}


def wordings(contents: Contents, _: list[Item]) -> Rows:
    """Each question as it stands, after every earlier wording that raters may have read."""
    study = contents.study
    events = wording_events(study)
    stages: list[tuple[Scheme, Any]] = [
        (Scheme.of_data(e.changes["scheme"][0]), e.at) for e in events
    ]
    stages.append((study.scheme, None))
    for place in range(len(study.questions)):
        worded = [(scheme.questions[place], until) for scheme, until in stages]
        following = [question for question, _until in worded[1:]]
        for (one, until), later in zip_longest(worded, following):
            if later is None or one.as_data() != later.as_data():
                values, labels = map(str, one.values), map(one.label, one.values)
                yield one.name, one.type, one.required, one.text, [*values], [*labels], until


def results(contents: Contents, _: list[Item]) -> Rows:
    if contents.study.questions:
        for question in question_results(StudyData(contents.study), Selection()):
            yield from ((question.name, *row) for row in _of_question(question))


def _of_question(question: QuestionResult) -> Rows:
    for source in question.sources:
        name, keys = source.name, source.overall.keys
        for layer in source.layers:
            yield from _summary(layer, name, layer.layer, None)
        yield from _summary(source.overall, name, None, None)
        for decoys in source.decoys:
            yield from _summary(decoys, name, None, decoys.decoy)
            yield from _gaps(decoys.gaps, name, keys, decoys.decoy)
        if (trend := source.trend) and trend.p_value is not None:
            yield name, None, None, keys, "rho", None, None, *_ends(trend.rho), trend.p_value
        if (found := source.agreement) and found.shared_keys:
            alpha, measure = _ends(found.krippendorff_alpha), f"{found.level}_alpha"
            yield name, None, None, found.shared_keys, measure, None, None, *alpha, None
    for pair in question.between_sources:
        yield from _gaps(pair.gaps, pair.source, None, pair.less)


def _summary(summary: ResponseSummary, *where: Any) -> Rows:
    if summary.keys and summary.mean:
        yield *where, summary.keys, "mean", None, None, *_ends(summary.mean), None
    for choice, share in summary.shares.items() if summary.keys else ():
        yield *where, summary.keys, "share", choice, None, *_ends(share), None


def _gaps(gaps: list[ResponseGap], source: str, keys: int | None, less: str) -> Rows:
    for one in gaps:
        about = source, None, None, keys, "difference", one.choice, less
        yield *about, *_ends(one.gap.difference), one.gap.p_value


def _ends(estimate: Estimate) -> tuple[float | None, ...]:
    return estimate.value, estimate.low, estimate.high
