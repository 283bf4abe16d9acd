"""A figure with a cell for each attention head."""

from collections.abc import Callable, Sequence

from annotate.figures import Column, Figure, Table, charts
from annotate.figures.table import Cell


def head_grid(
    title: str,
    caption: str,
    values: Sequence[Sequence[float | None]],
    unit: str,
    style: str,
    *,
    link: Callable[[int, int], str] | None = None,
    diverging: bool = False,
) -> Figure:
    """`values[layer][head]`. Cells shrink for a large model, so that the whole stays in view."""
    layers, heads = range(len(values)), range(len(values[0]))
    cell = (max(14, min(44, 400 // len(heads))), max(12, min(44, 320 // len(layers))))
    rows: list[list[Cell]] = [[layer, *values[layer]] for layer in layers]
    return Figure(
        "heads",
        title,
        caption,
        Table([Column("Layer"), *(Column(f"Head {head}", style) for head in heads)], rows),
        lambda: charts.heat_map(
            values,
            heads,
            layers,
            "Head",
            "Layer",
            unit,
            style,
            link=link,
            diverging=diverging,
            cell=cell,
        ),
    )
