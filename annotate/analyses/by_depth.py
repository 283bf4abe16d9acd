"""A figure of a result's per-layer values on relative depth, beside the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from annotate.figures import (
    Column,
    Figure,
    Series,
    Table,
    charts,
    published,
    relative_depth,
)
from annotate.figures.table import Cell
from annotate.stats.estimate import NO_DATA, Estimate

HALF_WIDTH = 460
"""For two figures side by side."""


@dataclass(frozen=True)
class Curve:
    label: str
    field: str
    """Of each of the result's `layers`. Its interval, if any, has the same name."""
    colour: str
    paper: str = ""
    """The name of the published curve."""


def estimate(value: float | None, interval: Sequence[float] | None = None) -> Estimate:
    if value is None:
        return NO_DATA
    return Estimate(value, interval[0], interval[1]) if interval else Estimate(value)


def depth_figure(
    name: str,
    title: str,
    caption: str,
    result: Mapping[str, Any],
    curves: Sequence[Curve],
    y_title: str,
    style: str = ".1%",
    *,
    more: Sequence[tuple[Column, Sequence[Cell]]] = (),
    **drawing: Any,
) -> Figure:
    """`more` adds columns to the table, and `drawing` goes to `charts.lines`."""
    layers = result["layers"]
    depths = [relative_depth(layer["layer"], result["layer_count"]) for layer in layers]
    ours = [
        Series(
            curve.label,
            depths,
            [estimate(row[curve.field], row["intervals"].get(curve.field)) for row in layers],
            curve.colour,
        )
        for curve in curves
    ]
    papers = {
        curve.label: published.series(curve.paper, f"{curve.label} (paper)", curve.colour)
        for curve in curves
        if curve.paper
    }
    columns = [Column("Layer"), Column(charts.DEPTH, ".2f")]
    columns += [Column(curve.label, style) for curve in curves] + [column for column, _ in more]
    rows: list[list[Cell]] = [
        [layer["layer"], depths[n], *(one.y[n] for one in ours), *(cells[n] for _, cells in more)]
        for n, layer in enumerate(layers)
    ]
    paper_layers = max((len(one.y) for one in papers.values()), default=0)
    for n in range(paper_layers):
        depth = relative_depth(n, paper_layers)
        theirs = [papers[curve.label].y[n] if curve.paper else None for curve in curves]
        rows.append([f"Paper's layer {n + 1}", depth, *theirs, *(None for _ in more)])
    series = [*ours, *papers.values()]
    return Figure(
        name,
        title,
        caption,
        Table(columns, rows),
        lambda: charts.lines(series, charts.DEPTH, y_title, style, **drawing),
    )
