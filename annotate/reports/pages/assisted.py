"""Assisted estimates beside people's own."""

from annotate.figures import Column, Figure, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.assisted import Assisted
from annotate.reports.distribution import Distribution
from annotate.reports.findings import gain_sentence, rise_sentence
from annotate.reports.pages.parts import LAYER, SHARE, SHARE_COLUMNS
from annotate.scheme import CATEGORY_NAMES


def assisted_bars(assisted: Assisted | None) -> list[Series]:
    """For the distribution's chart."""
    if not assisted:
        return []
    places = [one.layer for one in assisted.layers]
    return [
        Series(f"{name}, assisted", places, [one.of(category) for one in assisted.layers])
        for category, name in CATEGORY_NAMES.items()
    ]


def assisted_figure(assisted: Assisted, own: Distribution) -> Figure:
    places, unit = [one.layer for one in own.layers], own.unit
    label = f"Assisted by {assisted.helper}"

    def panel(category: str) -> charts.Chart:
        series = [
            Series("People alone", places, [one.of(category) for one in own.layers], theme.GREY),
            Series(label, places, [one.of(category) for one in assisted.layers], theme.BLUE),
        ]
        return charts.lines(series, "Layer", "", SHARE, domain=(0, 1), width=440, height=130)

    names: list[Cell] = [*places, "All"]
    rows: list[list[Cell]] = []
    for name, alone, helped in zip(
        names, [*own.layers, own.overall], [*assisted.layers, assisted.overall], strict=True
    ):
        rows.append([name, "People alone", alone.keys, None, *map(alone.of, CATEGORY_NAMES)])
        counts = helped.keys, helped.predicted_keys
        rows.append([name, label, *counts, *map(helped.of, CATEGORY_NAMES)])
    columns = [LAYER, Column("Estimate"), Column("Labelled", ","), Column("Predicted", ",")]
    return Figure(
        "assisted",
        "Assisted estimates",
        f"What people would have said of all the predicted {unit}s. Their own labels correct the "
        "predictions, so the bands, which are 95% intervals, hold even when those are poor. "
        f"{gain_sentence(assisted, unit)} {rise_sentence(assisted)}".rstrip(),
        Table([*columns, *SHARE_COLUMNS], rows),
        lambda: charts.panels(
            {name: panel(category) for category, name in CATEGORY_NAMES.items()}, shared_legend=True
        ),
        wide=True,
    )
