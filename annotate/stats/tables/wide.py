"""Tables with a rating in each cell: a row an item, or a row an annotator."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from statistics import median

from annotate.stats.tables.columns import (
    ASIDES,
    ITEM,
    RATER,
    Asked,
    Cell,
    Grid,
    are_numbered,
    joined,
)
from annotate.stats.tables.labels import missing_marks, number, simple_key
from mining.corpus.tables import fold
from mining.errors import UserError

SUMMARIES = {"total", "totals", "sum", "mean", "average", "avg", "median", "std", "stdev"}
_VERDICTS = {"majority", "consensus", "gold", "adjudicated", "truth", "final", "agreement"}
# These may be people's names or initials, so the column must also hold what it says.
_FORMULAS: dict[str, Callable[[list[Decimal]], object]] = {"max": max, "min": min, "n": len}


def wide_cells(grid: Grid, asked: Asked) -> Iterator[Cell]:
    side = grid.chosen(asked.item) if asked.item else side_column(grid, ITEM)
    columns = grid.chosen(asked.annotator) or rating_columns(grid, side, doubt=not asked.layout)
    grid.roles = {"items": grid.titles(side) or "the rows", "annotators": grid.titles(columns)}
    return _cells(grid, side, columns)


def transposed_cells(grid: Grid, asked: Asked) -> Iterator[Cell]:
    side = grid.chosen(asked.annotator) if asked.annotator else side_column(grid, RATER)
    first = grid.values(0)
    if not side and not asked.annotator and first == [str(n + 1) for n in range(len(first))]:
        raise UserError(
            f"{grid.name}: the first column may number the annotators, or hold their first "
            "ratings. Give --annotator 1 if it numbers them, and --annotator 0 if not."
        )
    columns = grid.chosen(asked.item) or rating_columns(grid, side, doubt=False)
    grid.roles = {"annotators": grid.titles(side) or "the rows", "items": grid.titles(columns)}
    return ((line, item, rater, label) for line, rater, item, label in _cells(grid, side, columns))


def _cells(grid: Grid, side: list[int], columns: list[int]) -> Iterator[Cell]:
    names = [grid.title(place) for place in columns]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise UserError(f"{grid.name} has two columns named “{twice[0]}”. Rename one.")
    for row in grid.rows:
        for place, name in zip(columns, names, strict=True):
            yield row.line, joined(row, side), name, row.cells[place]


def side_column(grid: Grid, names: list[str]) -> list[int]:
    """The column that names the rows, if there is one."""
    if named := grid.named(names):
        return named[:1]
    first = {simple_key(cell) for cell in set(grid.values(0))}
    if grid.header and not grid.header[0] and len(first) > 1:
        return [0]
    labels = set(map(simple_key, {cell for row in grid.rows for cell in row.cells[1:]}))
    # Ratings on a fine scale differ as names do, but names are not fractions.
    fractions = any(isinstance(key, Decimal) and key != key.to_integral_value() for key in first)
    names_rows = len(first) >= 0.8 * len(grid.rows) and not first <= labels and not fractions
    if not names_rows or (names is ITEM and are_numbered([grid.title(0)], RATER)):
        return []
    if _looks_like_scores(grid):
        option = "--item" if names is ITEM else "--annotator"
        raise UserError(
            f"{grid.name}: the first column may name the rows, or hold ratings like the others. "
            f"Give {option} 1 if it names them, and {option} 0 if not."
        )
    return [0]


def _looks_like_scores(grid: Grid) -> bool:
    """Whether the first column's numbers are in no order, and on the others' fine scale."""
    first = [value for cell in grid.values(0) if (value := number(cell)) is not None]
    if len(first) < 0.8 * len(grid.rows) or first == sorted(first):
        return False
    cells = {cell for row in grid.rows for cell in row.cells[1:]}
    others = {value for cell in cells if (value := number(cell)) is not None}
    return len(others) > len(set(first)) / 2 and min(others) <= median(first) <= max(others)


def rating_columns(grid: Grid, side: list[int], *, doubt: bool) -> list[int]:
    """With `doubt`, a column that shares no label with the others is asked about."""
    known = {*ASIDES, *ITEM}
    filled = [n for n in range(grid.width) if n not in side and any(grid.values(n))]
    summaries = summary_columns(grid, filled)
    filled = [place for place in filled if place not in summaries]
    aliens = _aliens(grid, filled) if doubt else set()
    columns = []
    for place in filled:
        name = grid.header[place] if grid.header else ""
        distinct = len(set(grid.values(place))) == len(grid.rows)
        if ((place in aliens or not name) and grid.header and distinct) or fold(name) in known:
            grid.warnings.append(f"Column {name or place + 1} was not taken for ratings.")
        elif place in aliens:
            raise UserError(
                f"{grid.name}: column {name or place + 1} shares no label with the others. Remove "
                "it, or say that it is an annotator's with --layout wide."
            )
        else:
            columns.append(place)
    grid.warnings += [
        f"Column {grid.title(place)} was taken for a summary of the others, and left out. To "
        "choose the columns, give --layout wide --annotator A,B,C."
        for place in summaries
    ]
    if not columns or grid.width < 2:
        raise UserError(
            f"{grid.name} has no column of ratings. It needs columns named item, annotator and "
            "label, or a column of items and one for each annotator."
        )
    return columns


def summary_columns(grid: Grid, places: list[int]) -> list[int]:
    """Those that are named as summaries, or that hold the others' mean or sum."""
    named = [place for place in places if _is_named_as_summary(grid, place)]
    rest = [place for place in places if place not in named]
    if not 3 <= len(rest) <= 50 or len(grid.rows) < 4:
        return named
    # rows × rest; a sample is enough to tell a formula.
    numbers = [[number(row.cells[place]) for place in rest] for row in grid.rows[:100]]
    return named + [
        place for at, place in enumerate(rest) if _is_formula(fold(grid.title(place)), at, numbers)
    ]


def _is_named_as_summary(grid: Grid, place: int) -> bool:
    words = set(
        re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", grid.title(place)).lower())
    )
    spread = words & {"sd", "var", "variance"} and any("." in cell for cell in grid.values(place))
    named = bool(spread or words & (SUMMARIES | _VERDICTS))
    return named and len(words) <= 3 and not words & set(RATER)


def _is_formula(name: str, at: int, numbers: list[list[Decimal | None]]) -> bool:
    rows = [
        (value, others)
        for row in numbers
        if (value := row[at]) is not None
        and (others := [each for each in row[:at] + row[at + 1 :] if each is not None])
    ]
    if len(rows) < 4:
        return False
    if name in _FORMULAS:
        return all(value == _FORMULAS[name](others) for value, others in rows)
    # An annotator may hit the mean or the sum by luck, but not with values that nobody else gives.
    given = {each for _, others in rows for each in others}
    return any(value not in given for value, _ in rows) and (
        all(value == sum(others) for value, others in rows)
        or all(abs(value - sum(others) / Decimal(len(others))) <= 0.05 for value, others in rows)
    )


def _aliens(grid: Grid, places: list[int]) -> set[int]:
    """The columns that share no label with the others, where those share some."""
    labels: dict[int, set[Hashable]] = {}
    for place in places:
        cells = set(grid.values(place))
        labels[place] = set(map(simple_key, cells - missing_marks(cells)))
    columns_with = Counter(label for found in labels.values() for label in found)
    if len(grid.rows) <= 3 or max(columns_with.values(), default=0) < 2:
        return set()
    return {
        place
        for place, found in labels.items()
        if found and all(columns_with[label] == 1 for label in found)
    }
