"""From a file to its ratings: the table, then its layout, then its labels."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from annotate.stats.tables import tallies, wide
from annotate.stats.tables.columns import (
    ITEM,
    LABEL,
    MAX_RATINGS,
    RATER,
    Asked,
    Cell,
    Grid,
    are_numbered,
    joined,
    long_columns,
)
from annotate.stats.tables.labels import Spellings, label_key, missing_marks, plain, tidy, unwrapped
from annotate.stats.tables.records import json_grid
from mining.corpus import CorpusSummary
from mining.corpus.json_values import is_json, json_values
from mining.corpus.sources import Source, find_sources
from mining.corpus.tables import fold, parse_table
from mining.errors import UserError

LAYOUTS = {
    "long": "a row for each rating",
    "wide": "a row for each item, a column for each annotator",
    "transposed": "a row for each annotator, a column for each item",
    "counts": "a row for each item, with how many chose each category",
    "confusion": "how often two annotators gave each pair of labels",
}

# Fewer than the marks of a missing rating: an item may well be called NA.
_NO_NAME = {"", "n/a", "#n/a", "<na>", "nan", "null"}
_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|ERROR!)")


@dataclass(frozen=True)
class RatingTable:
    ratings: list[tuple[str, str, str]]
    """Item, annotator and label."""
    layout: str
    account: str
    """How the file was read: its layout, columns, encoding and count."""
    warnings: list[str]
    """Each liberty that was taken with the file."""


def read_ratings(path: Path, asked: Asked | None = None) -> RatingTable:
    asked, summary = asked or Asked(), CorpusSummary()
    sources = find_sources([path], summary)
    if (source := next(sources, None)) is None:
        raise UserError(f"{path.name} holds no table.")
    grid = _grid(source, asked, summary)
    if next(sources, None):
        raise UserError(f"{path.name} holds several files. Name one table.")
    layout = asked.layout or _layout(grid, asked)
    if asked.label and layout != "long":
        raise UserError(
            f"--label is for --layout long. In a {layout} table no one column holds it."
        )
    ratings = _ratings(grid, list(_CELLS[layout](grid, asked)), asked, layout)
    if not ratings:
        raise UserError(f"{grid.name} holds no ratings: every label is blank.")
    roles = "".join(f"{role.capitalize()}: {columns}. " for role, columns in grid.roles.items())
    account = (
        f"Layout: {layout}. {roles}Encoding: {', '.join(summary.encodings)}. "
        f"Ratings: {len(ratings):,}."
    )
    return RatingTable(ratings, layout, account, summary.losses() + grid.warnings)


def _grid(source: Source, asked: Asked, summary: CorpusSummary) -> Grid:
    if is_json(source):
        grid = json_grid(source.name, json_values(source, summary, asked.encoding), asked.label)
    else:
        grid = _delimited(source, asked, summary)
    rows = grid.rows
    if not rows:
        raise UserError(f"{grid.name} holds no ratings.")
    while len(rows) > 1 and fold(rows[-1].cells[0]) in wide.SUMMARIES:
        grid.warnings.append(f"Line {rows.pop().line} was taken for a summary, and left out.")
    sides = grid.values(0)
    # pandas and R leave the corner blank, above the rows' names.
    if not grid.header and not sides[0] and len(set(sides)) == len(sides) > 2:
        grid.header = rows.pop(0).cells
    return grid


def _delimited(source: Source, asked: Asked, summary: CorpusSummary) -> Grid:
    given = ",".join((asked.item, asked.annotator, asked.label)).split(",")
    names = [
        *ITEM,
        *RATER,
        *LABEL,
        *(name for name in given if fold(name) and not name.isdecimal()),
    ]
    table = parse_table(source, summary, names, asked.encoding)
    header, rows = table.header, []
    for row in table.rows:
        if row.problem:
            raise UserError(f"{table.name}, line {row.line}: {row.problem}.")
        rows.append(row)
        if len(rows) > MAX_RATINGS or len(rows) * table.width > 10 * MAX_RATINGS:
            raise UserError(f"{table.name} has more than {MAX_RATINGS:,} ratings, the limit.")
    # NLTK's and R's files have spaces between their cells.
    lines = [cells[0].split() for cells in [header, *(row.cells for row in rows)] if cells]
    if table.width == 1 and rows and len({len(cells) for cells in lines}) == 1 < len(lines[0]):
        rows = [replace(row, cells=row.cells[0].split()) for row in rows]
        header = header and lines[0]
        if not header and set(map(fold, lines[0])) & set(names):
            header = rows.pop(0).cells
    return Grid(table.name, header, rows)


def _layout(grid: Grid, asked: Asked) -> str:
    if asked.annotator and not asked.label and "," in asked.annotator:
        return "wide"
    if asked.annotator or asked.label:
        return "long"
    if tallies.is_confusion(grid):
        raise _ask(grid, "confusion")
    item, rater, label = (grid.named(names) for names in (ITEM, RATER, LABEL))
    if rater:
        return "transposed" if not (item or label or asked.item) and rater == [0] else "long"
    if not label and tallies.is_counts(grid):
        raise _ask(grid, "counts")
    if label or _has_a_row_a_rating(grid):
        return "long"
    columns, sides = [grid.title(place) for place in range(1, grid.width)], grid.values(0)
    plainly_wide = item or asked.item or are_numbered(columns, RATER)
    if (
        are_numbered(sides, RATER)
        or are_numbered(columns, [*ITEM, "question", "key"])
        or (len(columns) > max(len(sides), 2) and not plainly_wide)
    ):
        raise _ask(grid, "transposed")
    return "wide"


def _ask(grid: Grid, layout: str) -> UserError:
    return UserError(
        f"It is not plain how {grid.name} is laid out. If it holds {LAYOUTS[layout]}, give "
        f"--layout {layout}. If it holds {LAYOUTS['wide']}, give --layout wide."
    )


def _has_a_row_a_rating(grid: Grid) -> bool:
    """Three columns of unknown names. In a long table items repeat, but not with one annotator."""
    if grid.width != 3:
        return False
    first, second, third = (set(grid.values(place)) for place in range(3))
    rows, pairs = len(grid.rows), {(row.cells[0], row.cells[1]) for row in grid.rows}
    if not second & third:
        return len(first) < rows and len(pairs) >= rows * 0.9
    return len(first) <= rows * 2 / 3 and len(pairs) >= rows * 0.9


def _long_cells(grid: Grid, asked: Asked) -> Iterator[Cell]:
    item, rater, label = long_columns(grid, asked)
    grid.roles = {"items": grid.titles(item), "annotators": grid.titles(rater)}
    grid.roles["labels"] = grid.title(label)
    for status in grid.named(["assignmentstatus"]):
        if rejected := grid.values(status).count("Rejected"):
            grid.warnings.append(f"Rejected assignments count like the others ({rejected:,}).")
    return ((r.line, joined(r, item), joined(r, rater), r.cells[label]) for r in grid.rows)


_CELLS: dict[str, Callable[[Grid, Asked], Iterator[Cell]]] = {
    "long": _long_cells,
    "wide": wide.wide_cells,
    "transposed": wide.transposed_cells,
    "counts": tallies.counts_cells,
    "confusion": tallies.confusion_cells,
}


def _ratings(
    grid: Grid, cells: list[Cell], asked: Asked, layout: str
) -> list[tuple[str, str, str]]:
    given = asked.categories
    read = {
        cell: cell if cell in given else unwrapped(cell) for cell in {each[3] for each in cells}
    }
    marks = missing_marks(set(read.values()), given)
    if layout == "counts":
        # A column's name is a category, whatever it says.
        marks = set()
    labels = Spellings(label_key(grid.name, set(read.values()) - marks, asked.sets), given)
    raters = Spellings(plain)
    missing: Counter[str] = Counter()
    seen: dict[tuple[str, str], tuple[int, str]] = {}
    repeats = 0
    for line, item, rater, cell in cells:
        if (label := read[cell]) in marks:
            missing[label] += 1
            continue
        if fault := _fault(item, rater, label):
            raise UserError(f"{grid.name}, line {line}: {fault}.")
        item, rater, label = tidy(item), raters.usual(rater), labels.usual(label)
        if (item, rater) not in seen:
            seen[item, rater] = line, label
            continue
        earlier_line, earlier = seen[item, rater]
        if earlier != label:
            raise UserError(
                f"{grid.name}, line {line}: {rater} rates item {item} as “{label}”, but rated it "
                f"“{earlier}” on line {earlier_line}. Remove one of the two, or, if an item takes "
                "several columns to name, give --item A,B."
            )
        repeats += 1
    grid.warnings += [f"“{m}” was read as no rating ({n:,})." for m, n in missing.items() if m]
    grid.warnings += labels.warnings() + raters.warnings()
    if repeats:
        grid.warnings.append(f"Ratings that were repeated exactly count once ({repeats:,}).")
    return [(item, rater, label) for (item, rater), (_, label) in seen.items()]


def _fault(item: str, rater: str, label: str) -> str:
    if broken := next(filter(_FORMULA_ERROR.fullmatch, (item, rater, label)), ""):
        return f"a cell holds the spreadsheet error {broken}"
    if item.casefold() in _NO_NAME:
        return "a rating has no item"
    return "" if rater else "a rating has no annotator"
