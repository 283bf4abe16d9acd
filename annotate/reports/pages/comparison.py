"""The figures and table of the page that compares studies."""

from annotate.figures import Column, Figure, Link, Series, Table, charts, published, theme
from annotate.figures.table import Cell
from annotate.reports.comparison import ComparedStudy, StudyComparison, StudyContrast
from annotate.reports.contrasts import MEASURES, Gaps
from annotate.reports.controls import in_points
from annotate.reports.pages.parts import (
    DEPTH,
    KEYS,
    LAYER,
    SHARE,
    SHARE_COLUMNS,
    address,
    depth_series,
    keys_address,
)
from annotate.reports.selection import Selection
from annotate.scheme import CATEGORY_NAMES


def figures(result: StudyComparison) -> list[Figure]:
    if not any(one.distribution.overall.keys for one in result.studies):
        return []

    def panel(category: str) -> charts.Chart:
        series = [
            depth_series(
                one.label,
                one.distribution.layers,
                category,
                keys_address(one.study, _selection(one)),
            )
            for one in result.studies
        ]
        series.append(published.series(category, colour=theme.GREY))
        return charts.lines(series, charts.DEPTH, "", SHARE, domain=(0, 1), width=400, height=190)

    rows: list[list[Cell]] = [
        [one.label, layer.layer, layer.depth, layer.keys, *map(layer.of, CATEGORY_NAMES)]
        for one in result.studies
        for layer in one.distribution.layers
    ]
    return [
        Figure(
            "comparison",
            "Shares of prefixes by relative depth",
            "Depth runs from a model’s first layer (0) to its last (1). Bands are 95% intervals "
            f"over keys; select a point to see its keys. {published.NOTE}",
            Table([Column("Study"), LAYER, DEPTH, KEYS, *SHARE_COLUMNS], rows),
            lambda: charts.panels(
                {name: panel(category) for category, name in CATEGORY_NAMES.items()},
                shared_legend=True,
            ),
            wide=True,
        ),
        *([_differences(result.contrasts)] if result.contrasts else []),
    ]


def _differences(contrasts: list[StudyContrast]) -> Figure:
    names = [f"{one.label}, {one.design}" for one in contrasts]

    def panel(measure: str) -> charts.Chart:
        series = [
            Series(
                name,
                [at.depth for at in one.depths],
                [in_points(at.of(measure).difference) for at in one.depths],
            )
            for name, one in zip(names, contrasts, strict=True)
        ]
        return charts.lines(series, charts.DEPTH, "Points", "+.0f", rule=0, width=400, height=190)

    def row(name: str, depth: float | str, gaps: Gaps) -> list[Cell]:
        points = (in_points(gaps.of(measure).difference) for measure in MEASURES)
        return [name, depth, gaps.keys, gaps.first_keys, *points, gaps.balance.p_value]

    rows = []
    for name, one in zip(names, contrasts, strict=True):
        rows += [*(row(name, at.depth, at) for at in one.depths), row(name, "All", one.overall)]
    columns = [
        *(Column("Study"), DEPTH, KEYS, Column("Keys of the first", ",")),
        *(Column(name, "+.1f") for name in MEASURES.values()),
        Column("p, for semantic minus shallow", ".4f"),
    ]
    return Figure(
        "differences",
        "Differences from the first study",
        "Each study’s shares minus the first’s, in percentage points. Bands are 95% intervals over "
        "keys. One depth in twenty will stand out by chance, so go by the overall test.",
        Table(columns, rows),
        lambda: charts.panels(
            {name: panel(measure) for measure, name in MEASURES.items()}, shared_legend=True
        ),
        wide=True,
    )


def summary(result: StudyComparison) -> Table:
    rows: list[list[Cell]] = []
    for one in result.studies:
        shares, trend = one.distribution.overall, one.distribution.trend
        rows.append(
            [
                Link(one.label, address("results", one.study, _selection(one))),
                *(one.model, one.corpus or None, shares.keys, shares.shallow, shares.semantic),
                *(trend.rho, trend.p_value, one.agreement.krippendorff_alpha),
            ]
        )
    columns = [
        *(Column("Study"), Column("Model"), Column("Corpus"), KEYS),
        *(Column("Shallow only", SHARE), Column("Semantic only", SHARE)),
        *(Column("Trend ρ", ".2f"), Column("p", ".4f"), Column("Krippendorff’s α", ".2f")),
    ]
    return Table(columns, rows)


def _selection(study: ComparedStudy) -> Selection:
    return Selection(rule=study.rule_changes, run=study.run if study.source else None)
