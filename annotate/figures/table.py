"""The numbers behind a chart, as a page shows them and as CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from annotate.stats.estimate import Estimate, signed
from annotate.web.spreadsheet import csv_chunks


class Link(NamedTuple):
    value: str | int
    href: str


Cell = str | int | float | Estimate | Link | None


class Column(NamedTuple):
    label: str
    style: str = ""
    """How numbers are written, such as `.1%` or `,`. A column with none is aligned as text."""


class ShownCell(NamedTuple):
    text: str
    interval: str = ""
    href: str = ""
    number: bool = False


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]

    def shown_rows(self) -> list[list[ShownCell]]:
        return [
            [show(cell, column.style) for cell, column in zip(row, self.columns, strict=True)]
            for row in self.rows
        ]

    def csv(self) -> bytes:
        """Numbers are unrounded, and a column of estimates becomes value, low and high."""
        estimates = [
            any(isinstance(row[place], Estimate) for row in self.rows)
            for place in range(len(self.columns))
        ]
        header = [
            column.label + suffix
            for column, wide in zip(self.columns, estimates, strict=True)
            for suffix in (("", " (95% low)", " (95% high)") if wide else ("",))
        ]
        return b"".join(csv_chunks(header, (_plain(row, estimates) for row in self.rows)))


def show(cell: Cell, style: str) -> ShownCell:
    number = bool(style)
    match cell:
        case Link(value, href):
            return show(value, style)._replace(href=href)
        case Estimate():
            interval = cell.interval_text(style or ".2f")
            about = "≈ " if interval and cell.approximate else ""
            return ShownCell(cell.text(style or ".2f"), about + interval, number=number)
        case int() | float():
            return ShownCell(signed(cell, style) if style else str(cell), number=number)
    return ShownCell("–" if cell is None else cell, number=number)


def _plain(row: Sequence[Cell], estimates: Sequence[bool]) -> Iterator[object]:
    for cell, wide in zip(row, estimates, strict=True):
        if isinstance(cell, Estimate):
            yield from (cell.status if cell.value is None else cell.value, cell.low, cell.high)
        else:
            yield cell.value if isinstance(cell, Link) else cell
            yield from (None, None) if wide else ()
