"""Tables that count ratings: an item's count of each category, or two annotators' confusion."""

from collections.abc import Iterator
from statistics import pvariance

from annotate.stats.tables.columns import (
    ASIDES,
    ITEM,
    MAX_RATINGS,
    RATER,
    Asked,
    Cell,
    Grid,
    are_numbered,
    joined,
)
from annotate.stats.tables.labels import number, simple_key
from annotate.stats.tables.wide import SUMMARIES
from mining.corpus.tables import Row, fold
from mining.errors import UserError

_TOTALS = {*SUMMARIES, "all", "n", "raters", "annotators"}


def counts_cells(grid: Grid, asked: Asked) -> Iterator[Cell]:
    """Nobody is named, so an item's ratings are numbered."""
    if not grid.header and _starts_with_categories(grid):
        grid.header = grid.rows.pop(0).cells
    side = grid.chosen(asked.item) if asked.item else _item_column(grid)
    columns = _count_columns(grid, side)
    left = [n for n in range(grid.width) if n not in side + columns and any(grid.values(n))]
    grid.warnings += [f"Column {grid.title(place)} was not taken for counts." for place in left]
    grid.roles = {"items": grid.titles(side) or "the rows", "categories": grid.titles(columns)}
    lines: dict[str, int] = {}
    for row, counts in zip(grid.rows, _counts(grid, grid.rows, columns, 1), strict=True):
        item = joined(row, side)
        if lines.setdefault(item, row.line) != row.line:
            raise UserError(
                f"{grid.name}, line {row.line}: item {item} is on line {lines[item]} too."
            )
        labels = (
            grid.title(n) for n, times in zip(columns, counts, strict=True) for _ in range(times)
        )
        for place, label in enumerate(labels, 1):
            yield row.line, item, str(place), label


def confusion_cells(grid: Grid, asked: Asked) -> Iterator[Cell]:
    """Rows and columns match by name. With no names, they are in one order."""
    rows, columns, down, across = _confusion(grid)
    if not set(map(simple_key, down)) & set(map(simple_key, across)):
        raise UserError(
            f"{grid.name} is not a confusion matrix: its first column and its header must name "
            "the same labels, or else it must be square."
        )
    grid.roles = {"annotators": "the rows and the columns"}
    item = 0
    for row, first, counts in zip(rows, down, _counts(grid, rows, columns, 2), strict=True):
        for second, times in zip(across, counts, strict=True):
            for _ in range(times):
                item += 1
                yield row.line, str(item), "rows", first
                yield row.line, str(item), "columns", second


def is_confusion(grid: Grid) -> bool:
    rows, columns, down, across = _confusion(grid)
    counts = _whole(rows, columns)
    if counts is None or len(rows) < 2 or len(set(down)) < len(down):
        return False
    if len(columns) == grid.width:
        peaks = sum(row[n] > max(row[:n] + row[n + 1 :]) for n, row in enumerate(counts))
        return peaks > len(rows) / 2
    one, other = set(map(simple_key, down)), set(map(simple_key, across))
    return len(one & other) >= max(2, len(one | other) - 1)


def is_counts(grid: Grid) -> bool:
    """Ratings of one item rise together, and its counts rise at one another's cost."""
    columns = _count_columns(grid, _item_column(grid))
    if len(columns) < 2 or are_numbered([grid.title(place) for place in columns], RATER):
        return False
    rows = grid.rows[not grid.header and _starts_with_categories(grid) :]
    counts = _whole(rows[:1000], columns)
    if counts is None or len(counts) < 3:
        return False
    apart = sum(pvariance(column) for column in zip(*counts, strict=True))
    together = pvariance([sum(row) for row in counts])
    has_zero = any(0 in row for row in counts)
    return together < apart and (together == 0 or has_zero)


def _confusion(grid: Grid) -> tuple[list[Row], list[int], list[str], list[str]]:
    """The rows and columns of counts, and their labels."""
    header, rows = grid.header, grid.rows
    if not header and len(rows) > 2 and set(rows[0].cells[1:]) == set(grid.values(0)[1:]):
        header, rows = rows[0].cells, rows[1:]
    if len(rows) == grid.width and _whole(rows, [0]) is not None and (not header or header[0]):
        names = header or [str(n + 1) for n in range(grid.width)]
        return rows, list(range(grid.width)), names, names
    if not header:
        return rows, [], [], []
    columns = [n for n in range(1, grid.width) if header[n]]
    # “All” or “N” may be a label, so a margin must also add up.
    if len(columns) > 2 and fold(header[columns[-1]]) in _TOTALS and _adds_up(rows, columns):
        total = fold(header[columns.pop()])
        rows = [row for row in rows if fold(row.cells[0]) != total]
    return rows, columns, [row.cells[0] for row in rows], [header[n] for n in columns]


def _adds_up(rows: list[Row], columns: list[int]) -> bool:
    counts = _whole(rows, columns)
    return counts is not None and all(sum(row[:-1]) == row[-1] for row in counts)


def _starts_with_categories(grid: Grid) -> bool:
    """Whether the first row is a scale's points, 1 to 5, and not an item's counts."""
    cells = grid.rows[0].cells
    points = cells[_count(cells[0]) is None :]
    scale = any(points == [str(n + first) for n in range(len(points))] for first in (0, 1))
    counts = _whole(grid.rows, list(range(grid.width - len(points), grid.width)))
    return scale and len(grid.rows) > 1 and len({sum(row) for row in counts or ()}) != 1


def _item_column(grid: Grid) -> list[int]:
    if named := grid.named(ITEM):
        return named[:1]
    first = _whole(grid.rows, [0])
    if first is None or (grid.header and not grid.header[0]):
        return [0]
    totals = {sum(row) for row in _whole(grid.rows, list(range(grid.width))) or ()}
    rising = first == sorted(first) and len(set(grid.values(0))) == len(first) > 2
    return [0] if rising and len(totals) != 1 else []


def _count_columns(grid: Grid, side: list[int]) -> list[int]:
    left_out = {*side, *grid.named([*ITEM, *SUMMARIES])}
    left_out |= {place for place in grid.named(ASIDES) if _whole(grid.rows, [place]) is None}
    columns = [n for n in range(grid.width) if n not in left_out and any(grid.values(n))]
    if (
        len(columns) > 2
        and fold(grid.title(columns[-1])) in _TOTALS
        and _adds_up(grid.rows, columns)
    ):
        columns.pop()
    return columns


def _count(cell: str) -> int | None:
    value = number(cell or "0")
    # “1,000” and “1.000” may be a thousand.
    whole = (
        value is not None and value >= 0 and value == int(value) and cell[-4:-3] not in (",", ".")
    )
    return int(value or 0) if whole else None


def _whole(rows: list[Row], columns: list[int]) -> list[list[int]] | None:
    """[rows, columns], or None unless every cell is a count. A blank is 0."""
    found = []
    for row in rows:
        counts = [count for place in columns if (count := _count(row.cells[place])) is not None]
        if len(counts) < len(columns):
            return None
        found.append(counts)
    return found


def _counts(grid: Grid, rows: list[Row], columns: list[int], ratings_each: int) -> list[list[int]]:
    counts = _whole(rows, columns)
    if counts is None:
        row, cell = next(
            (row, row.cells[n]) for row in rows for n in columns if _count(row.cells[n]) is None
        )
        raise UserError(
            f"{grid.name}, line {row.line}: “{cell:.60}” is not a count. Counts are whole numbers, "
            "with no separator of thousands."
        )
    if ratings_each * sum(map(sum, counts)) > MAX_RATINGS:
        raise UserError(
            f"{grid.name} counts more than {MAX_RATINGS:,} ratings, which is the limit."
        )
    return counts
