"""The figures of a study's questions: one by layer, and one of keys against decoys."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from annotate.figures import Column, Figure, Link, Series, Table, charts
from annotate.figures.table import Cell
from annotate.reports.pages.parts import LAYER, SHARE, address, stamped
from annotate.reports.question_text import findings, headline, large_enough
from annotate.reports.questions import (
    QuestionReport,
    QuestionResult,
    ResponseSummary,
    SourceResponses,
)
from annotate.reports.selection import Selection
from annotate.studies.models import Study

_TASKS, _RESPONSES = Column("Tasks", ","), Column("Responses", ",")


class Section(NamedTuple):
    question: QuestionResult
    headline: list[str]
    findings: list[str]
    figures: list[Figure]


def sections(study: Study, report: QuestionReport, selection: Selection) -> list[Section]:
    """A figure is named by its question's number, from 1: `question_1` and `question_1_decoys`."""
    return [
        Section(
            question,
            list(headline(question)),
            [*findings(question), *large_enough(question)],
            [stamped(one, selection) for one in _figures(study, question, number, selection)],
        )
        for number, question in enumerate(report.questions, 1)
    ]


def _figures(
    study: Study, question: QuestionResult, number: int, selection: Selection
) -> Iterator[Figure]:
    if not question.labels or not any(source.overall.keys for source in question.sources):
        return
    yield _by_layer(study, question, f"question_{number}", selection)
    if study.is_mixed or question.sources[0].decoys:
        yield _by_task(question, f"question_{number}_decoys")


def _columns(question: QuestionResult) -> list[Column]:
    mean = [Column("Mean", ".2f")] if question.type == "scale" else []
    shares = [Column(label, SHARE) for label in question.labels.values()]
    return [_TASKS, _RESPONSES, *mean, *shares]


def _cells(summary: ResponseSummary) -> list[Cell]:
    mean = [summary.mean] if summary.mean else []
    return [summary.keys, summary.responses, *mean, *summary.shares.values()]


def _range(question: QuestionResult) -> tuple[float, float]:
    points = list(map(int, question.labels))
    return points[0], points[-1]


def _choices(
    question: QuestionResult, x: Sequence[Any], summaries: Sequence[ResponseSummary]
) -> list[Series]:
    return [
        Series(label, x, [summary.shares[choice] for summary in summaries])
        for choice, label in question.labels.items()
    ]


def _by_layer(study: Study, question: QuestionResult, name: str, selection: Selection) -> Figure:
    def keys(source: SourceResponses, layer: int) -> str:
        run = {"run": source.run} if study.is_mixed else {}
        return address("keys", study.pk, selection, layer=layer, **run)

    answered = [(one, [layer for layer in one.layers if layer.keys]) for one in question.sources]

    def chart() -> Any:
        if question.type == "scale":
            series = [
                Series(
                    source.name,
                    [one.layer for one in layers],
                    [one.mean for one in layers],
                    links=[keys(source, one.layer) for one in layers],
                )
                for source, layers in answered
            ]
            draw = partial(charts.lines, domain=_range(question), legend=study.is_mixed)
            return draw(series, "Layer", "Mean response", ".1f")
        bars = {
            source.name: charts.stacked_bars(
                _choices(question, [one.layer for one in layers], layers), "Layer", "Responses"
            )
            for source, layers in answered
            if layers
        }
        return charts.panels(bars, 1, shared_legend=True) if study.is_mixed else bars.popitem()[1]

    mixed = study.is_mixed
    table = Table(
        [*[Column("Source")] * mixed, LAYER, *_columns(question)],
        [
            [*[source.name] * mixed, Link(one.layer, keys(source, one.layer)), *_cells(one)]
            for source, layers in answered
            for one in layers
        ],
    )
    caption = "Averaged over a task’s raters and then over tasks. Layers count from 0."
    return Figure(name, f"“{question.name}” by layer", caption, table, chart)


def _by_task(question: QuestionResult, name: str) -> Figure:
    mixed = len(question.sources) > 1
    groups: dict[str, ResponseSummary] = {}
    for source in question.sources:
        groups[source.name] = source.overall
        for one in source.decoys:
            groups[f"{source.name}: {one.label.lower()}" if mixed else one.label] = one
    names, summaries = list(groups), list(groups.values())

    def chart() -> Any:
        if question.type != "scale":
            return charts.bars(_choices(question, names, summaries), "", "Share", horizontal=True)
        means = Series("Mean", names, [summary.mean for summary in summaries])
        return charts.points(means, "Mean response", ".1f", domain=_range(question))

    rows = [[label, *_cells(summary)] for label, summary in groups.items()]
    return Figure(
        name,
        f"“{question.name}” {'by source' if mixed else 'against decoys'}",
        "Raters were not told which was which. Whiskers are 95% intervals over tasks.",
        Table([Column("Kind of task"), *_columns(question)], rows),
        chart,
    )
