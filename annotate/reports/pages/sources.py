"""The figures and tables of the page that compares a mixed study's sources."""

from dataclasses import replace

from annotate.figures import Column, Figure, Link, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.controls import KINDS, Control, in_points
from annotate.reports.pages.parts import (
    DEPTH,
    LAYER,
    SHARE,
    SHARE_COLUMNS,
    TASK_COLOURS,
    address,
    stamped,
)
from annotate.reports.selection import Selection
from annotate.reports.sources import SourceComparison, SourceGap, SourceResult
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.differences import Difference
from annotate.stats.estimate import NO_DATA
from annotate.studies.models import Study

_SOURCE, _TASKS, _LABELLED = Column("Source"), Column("Tasks"), Column("Labelled", ",")
_COVERAGE, _P = Column("Coverage", SHARE), Column("p", ".4f")
# None is the colour of a category or of a decoy, which have a meaning on this page.
_COLOURS = (theme.SKY, theme.INK, theme.RED, theme.PALETTE[-1])


def figures(study: Study, result: SourceComparison, selection: Selection) -> list[Figure]:
    if not any(one.distribution.overall.keys for one in result.sources):
        return []
    names = [
        Link(one.name, address("results", study.pk, replace(selection, run=one.run)))
        for one in result.sources
    ]
    makers = (_decoys, _categories, _checks, _by_depth)
    return [stamped(make(result.sources, names), selection) for make in makers]


def gap_table(gaps: list[SourceGap]) -> Table:
    def share(name: str, gap: Difference | None) -> list[list[Cell]]:
        if gap is None:
            return []
        return [[f"{name}, in points", in_points(gap.difference), gap.p_value]]

    def measures(gap: SourceGap) -> list[list[Cell]]:
        return [
            *share("Coverage", gap.coverage),
            *share("Coverage within layers", gap.coverage_within_layers),
            *share(CATEGORY_NAMES["shallow"], gap.shallow),
            *share(CATEGORY_NAMES["both"], gap.both),
            *share(CATEGORY_NAMES["semantic"], gap.semantic),
            ["Krippendorff’s α", gap.krippendorff_alpha, None],
            ["Balanced accuracy in verification", gap.balanced_accuracy, None],
        ]

    rows: list[list[Cell]] = [
        [f"{gap.source} less {gap.less}", *row] for gap in gaps for row in measures(gap)
    ]
    return Table([Column("Sources"), Column("Measure"), Column("Difference", "+.2f"), _P], rows)


def _decoys(sources: list[SourceResult], names: list[Link]) -> Figure:
    def row(control: Control) -> list[Cell]:
        gap = control.coverage_gap
        lead: list[Cell] = [in_points(gap.difference), gap.p_value] if gap else [None, None]
        return [control.label, control.keys, control.coverage, control.any_pattern, *lead]

    coverage = [{one.decoy: one.coverage for one in source.controls} for source in sources]
    series = [
        Series(
            label,
            [source.name for source in sources],
            [each.get(kind, NO_DATA) for each in coverage],
            TASK_COLOURS[kind],
            links=[name.href for name in names],
        )
        for kind, label in {"": "The source’s own units", **KINDS}.items()
        if any(kind in each for each in coverage)
    ]
    columns = [_SOURCE, _TASKS, _LABELLED, _COVERAGE, Column("Any pattern found", SHARE)]
    return Figure(
        "sources",
        "Coverage, beside each source’s decoys",
        "The share of prefixes in at least one pattern. People find patterns in noise, so read "
        "each source against the decoys that were mined with it. Whiskers are 95% intervals.",
        Table(
            [*columns, Column("Lead over these decoys, in points", "+.1f"), _P],
            [
                [name, *row(control)]
                for name, source in zip(names, sources, strict=True)
                for control in source.controls
            ],
        ),
        lambda: charts.bars(series, "", "Coverage", SHARE, domain=(0, 1), width=680),
        wide=True,
    )


def _categories(sources: list[SourceResult], names: list[Link]) -> Figure:
    shares = [source.distribution.overall for source in sources]
    labels = list(CATEGORY_NAMES.values())
    series = [
        Series(source.name, labels, list(map(one.of, CATEGORY_NAMES)), colour)
        for source, one, colour in zip(sources, shares, _COLOURS, strict=False)
    ]
    rows: list[list[Cell]] = [
        [name, one.label, one.keys, *map(one.of, CATEGORY_NAMES)]
        for name, source in zip(names, sources, strict=True)
        for one in source.controls
    ]
    return Figure(
        "source_categories",
        "Categories",
        "The share of prefixes in each category, over all of a source’s labelled layers. The table "
        "has its decoys too.",
        Table([_SOURCE, _TASKS, _LABELLED, *SHARE_COLUMNS], rows),
        lambda: charts.bars(series, "", "Share of prefixes", SHARE, domain=(0, 1), width=680),
        wide=True,
    )


def _checks(sources: list[SourceResult], names: list[Link]) -> Figure:
    measures = ["Krippendorff’s α", "Observed agreement", "Balanced accuracy"]
    series = [
        Series(
            one.name,
            measures,
            [one.agreement.krippendorff_alpha, one.agreement.observed, one.verified],
            colour,
        )
        for one, colour in zip(sources, _COLOURS, strict=False)
    ]
    rows: list[list[Cell]] = [
        [name, one.agreement.shared_keys, *curve.y]
        for name, one, curve in zip(names, sources, series, strict=True)
    ]
    return Figure(
        "source_checks",
        "Agreement and verification",
        "Agreement among annotators on each prefix’s category, and people’s balanced accuracy in "
        "the verification round, where chance is 0.5.",
        Table([_SOURCE, Column("Shared", ","), *(Column(name, ".2f") for name in measures)], rows),
        lambda: charts.bars(series, "", "", ".2f", width=480),
    )


def _by_depth(sources: list[SourceResult], names: list[Link]) -> Figure:
    layers = [[one for one in source.distribution.layers if one.keys] for source in sources]
    series = [
        Series(source.name, [one.depth for one in own], [one.coverage for one in own], colour)
        for source, own, colour in zip(sources, layers, _COLOURS, strict=False)
    ]
    rows: list[list[Cell]] = [
        [name, one.layer, one.depth, one.keys, one.coverage, *map(one.of, CATEGORY_NAMES)]
        for name, own in zip(names, layers, strict=True)
        for one in own
    ]
    return Figure(
        "source_layers",
        "Coverage by depth",
        "Each source’s labelled layers, from the first (0) to the last (1), with 95% intervals.",
        Table([_SOURCE, LAYER, DEPTH, _LABELLED, _COVERAGE, *SHARE_COLUMNS], rows),
        lambda: charts.lines(series, charts.DEPTH, "Coverage", SHARE, domain=(0, 1), width=680),
        wide=True,
    )
