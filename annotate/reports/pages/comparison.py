"""The figure and table of the page that compares studies."""

from annotate.figures import Column, Figure, Link, Table, charts, published, theme
from annotate.figures.table import Cell
from annotate.reports.comparison import ComparedStudy, StudyComparison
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
    names = _names(result)

    def panel(category: str) -> charts.Chart:
        series = [
            depth_series(
                name, one.distribution.layers, category, keys_address(one.study, _selection(one))
            )
            for name, one in zip(names, result.studies, strict=True)
        ]
        series.append(published.series(category, colour=theme.GREY))
        return charts.lines(series, charts.DEPTH, "", SHARE, domain=(0, 1), width=400, height=190)

    rows: list[list[Cell]] = [
        [name, layer.layer, layer.depth, layer.keys, *map(layer.of, CATEGORY_NAMES)]
        for name, one in zip(names, result.studies, strict=True)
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
        )
    ]


def summary(result: StudyComparison) -> Table:
    rows: list[list[Cell]] = []
    for name, one in zip(_names(result), result.studies, strict=True):
        shares, trend = one.distribution.overall, one.distribution.trend
        rows.append(
            [
                Link(name, address("results", one.study, _selection(one))),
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
    return Selection(rule=study.rule_changes)


def _names(result: StudyComparison) -> list[str]:
    names = [one.name for one in result.studies]
    return [
        f"{one.name} (study {one.study})" if names.count(one.name) > 1 else one.name
        for one in result.studies
    ]
