"""One quantity along an axis. A chart and its table are both made from these."""

from collections.abc import Sequence
from dataclasses import dataclass

from annotate.figures.table import Cell, Column, Table
from annotate.stats.estimate import Estimate


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float | Estimate | None]
    """An Estimate brings its interval."""
    colour: str | None = None
    """From `theme`. By default, the next of the palette."""
    reference: bool = False
    """Something to compare with, such as a published curve. Its line is dashed and lighter."""
    links: Sequence[str] | None = None
    """The page that each mark leads to."""


def relative_depth(layer: float, layers: int) -> float:
    """0 at the first layer and 1 at the last, so that models of any depth line up."""
    return layer / (layers - 1) if layers > 1 else 0.0


def series_table(series: Sequence[Series], x: Column, style: str) -> Table:
    """A row for each x and a column for each series."""
    values: list[dict[float | str, Cell]] = [dict(zip(s.x, s.y, strict=True)) for s in series]
    places = list(dict.fromkeys(place for column in values for place in column))
    if not any(isinstance(place, str) for place in places):
        places.sort()
    return Table(
        [x, *(Column(s.label, style) for s in series)],
        [[place, *(column.get(place) for column in values)] for place in places],
    )
