"""Reading a table of ratings as people save it: long or wide, with or without a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mining.corpus.tables import Row, Table, fold, read_table
from mining.errors import UserError


def _names(words: str) -> list[str]:
    return [word + ending for word in words.split() for ending in ("", " id", " name")]


_ITEM = [*_names("item unit subject task example instance case patient doc document sample"), "id"]
_RATER = _names("annotator rater coder judge observer worker labeller labeler reviewer user")
_LABEL = _names("label rating category code annotation answer class value score response")
_ASIDES = _names("text sentence prefix comment comments note notes remarks date time timestamp")
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "–", "—", "*"}
# Not all of `_MISSING`: an item may well be called NA.
_NO_NAME = {"", "n/a", "#n/a", "<na>", "nan", "null"}
_FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|ERROR!)")

LAYOUTS = {
    "long": "a row for each rating",
    "wide": "a row for each item, a column for each annotator",
    "transposed": "a row for each annotator, a column for each item",
}

_Cell = tuple[int, str, str, str]
"""Line, item, annotator and label, as written."""


@dataclass(frozen=True)
class RatingTable:
    ratings: list[tuple[str, str, str]]
    """Item, annotator and label."""
    layout: str
    warnings: list[str]
    """Each liberty that was taken with the file."""


def read_ratings(path: Path, layout: str = "", categories: Sequence[str] = ()) -> RatingTable:
    """A label listed in `categories` is taken as it stands, even if it is “NA”."""
    table = read_table(path, [*_ITEM, *_RATER, *_LABEL])
    rows = list(table.rows)
    for row in rows:
        if row.problem:
            raise UserError(f"{table.name}, line {row.line}: {row.problem}.")
    if not rows:
        raise UserError(f"{table.name} holds no ratings.")
    warnings: list[str] = []
    if rows[-1].cells[0].casefold().rstrip(":") in _SUMMARIES and len(rows) > 1:
        warnings.append(f"Line {rows.pop().line} was taken for a summary, and left out.")
    guessed = not layout
    layout = layout or _layout(table, rows)
    if layout == "long":
        cells = _long(table, rows)
    elif layout == "wide":
        cells = _grid(table, rows, _item_column(table, rows), warnings, doubt=guessed)
    else:
        across = _grid(table, rows, table.column(*_RATER) or 0, warnings, doubt=False)
        cells = ((line, item, rater, label) for line, rater, item, label in across)
    ratings = _ratings(table.name, cells, categories, warnings)
    if not ratings:
        raise UserError(f"{table.name} holds no ratings: every label is blank.")
    return RatingTable(ratings, layout, warnings)


def _layout(table: Table, rows: list[Row]) -> str:
    item, rater, label = (table.column(*names) for names in (_ITEM, _RATER, _LABEL))
    if rater is not None:
        return "transposed" if item is None and label is None and rater == 0 else "long"
    if label is not None:
        return "long"
    if table.width != 3:
        return "wide"
    # Three columns of unknown names. In a long table items repeat, but not with one annotator.
    first, second, third = ({row.cells[place] for row in rows} for place in range(3))
    pairs = {(row.cells[0], row.cells[1]) for row in rows}
    if not second & third:
        return "long" if len(first) < len(rows) else "wide"
    return "long" if len(first) <= len(rows) * 2 / 3 and len(pairs) >= len(rows) * 0.9 else "wide"


def _long(table: Table, rows: list[Row]) -> Iterator[_Cell]:
    places = [table.column(*names) for names in (_ITEM, _RATER, _LABEL)]
    others = [
        place
        for place in range(table.width)
        if place not in places and any(row.cells[place] for row in rows)
    ]
    if None in places and len(others) != places.count(None):
        found = ", ".join(table.header) if table.header else f"{table.width} with no names"
        raise UserError(
            f"{table.name} needs columns named item, annotator and label. Its columns are: {found}."
        )
    item, rater, label = (others.pop(0) if place is None else place for place in places)
    return ((row.line, row.cells[item], row.cells[rater], row.cells[label]) for row in rows)


def _item_column(table: Table, rows: list[Row]) -> int | None:
    """None if every column is an annotator's, so that a row's line is its only name."""
    if (named := table.column(*_ITEM)) is not None:
        return named
    first = {row.cells[0] for row in rows}
    labels = {cell for row in rows for cell in row.cells[1:]}
    if table.header and not table.header[0] and len(first) > 1:
        return 0
    return 0 if len(first) >= 0.8 * len(rows) and not first <= labels else None


def _grid(
    table: Table, rows: list[Row], side: int | None, warnings: list[str], *, doubt: bool
) -> Iterator[_Cell]:
    """Each cell, with its row's name from column `side` and its column's name."""
    columns: dict[int, str] = {}
    known = {fold(name) for name in (*_ASIDES, *_ITEM)}
    for place, name in enumerate(table.header or [""] * table.width):
        values = [row.cells[place] for row in rows]
        if place == side or not any(values):
            continue
        alien = doubt and _is_alien(rows, place, side)
        index = (alien or not name) and table.header and len(set(values)) == len(rows)
        if index or fold(name) in known:
            warnings.append(f"Column {name or place + 1} was not taken for ratings.")
        elif alien:
            raise UserError(
                f"{table.name}: column {name or place + 1} shares no label with the others. Remove "
                "it, or say that it is an annotator's with --layout wide."
            )
        else:
            columns[place] = name or f"column {place + 1}"
    if not columns or table.width < 2:
        raise UserError(
            f"{table.name} has no column of ratings. It needs columns named item, annotator and "
            "label, or a column of items and one for each annotator."
        )
    for row in rows:
        name = f"on line {row.line}" if side is None else row.cells[side]
        for place, column in columns.items():
            yield row.line, name, column, row.cells[place]


def _is_alien(rows: list[Row], place: int, side: int | None) -> bool:
    """Whether the other columns share labels with one another, and none with this one."""
    labels = [
        {_plain(cell) for cell in column if cell}
        for column in zip(*(row.cells for row in rows), strict=True)
    ]
    others = Counter(
        label for at, column in enumerate(labels) if at not in (place, side) for label in column
    )
    shared = max(others.values(), default=0) > 1
    return len(rows) > 3 and shared and labels[place].isdisjoint(others)


def _ratings(
    file: str, cells: Iterator[_Cell], categories: Sequence[str], warnings: list[str]
) -> list[tuple[str, str, str]]:
    labels, raters = _Spellings(categories), _Spellings(())
    missing: Counter[str] = Counter()
    seen: dict[tuple[str, str], tuple[int, str]] = {}
    repeats = 0
    for line, item, rater, label in cells:
        if not label or (label.casefold() in _MISSING and label not in categories):
            missing[label] += 1
            continue
        if fault := _fault(item, rater, label):
            raise UserError(f"{file}, line {line}: {fault}.")
        item, rater, label = _tidy(item), raters.usual(rater), labels.usual(label)
        if (item, rater) not in seen:
            seen[item, rater] = line, label
            continue
        earlier_line, earlier = seen[item, rater]
        if earlier != label:
            raise UserError(
                f"{file}, line {line}: {rater} rates item {item} as “{label}”, but rated it "
                f"“{earlier}” on line {earlier_line}. Remove one of the two."
            )
        repeats += 1
    warnings += [f"“{mark}” was read as no rating ({n:,})." for mark, n in missing.items() if mark]
    warnings += [f"“{odd}” was read as “{usual}”." for odd, usual in labels.merged | raters.merged]
    if repeats:
        warnings.append(f"Ratings that were repeated exactly count once ({repeats:,}).")
    return [(item, rater, label) for (item, rater), (_, label) in seen.items()]


def _fault(item: str, rater: str, label: str) -> str:
    if broken := next(filter(_FORMULA_ERROR.fullmatch, (item, rater, label)), ""):
        return f"a cell holds the spreadsheet error {broken}"
    if item.casefold() in _NO_NAME:
        return "a rating has no item"
    return "" if rater else "a rating has no annotator"


def _tidy(text: str) -> str:
    """Plain characters, single spaces, and “1” for the “1.0” that pandas writes beside gaps."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def _plain(name: str) -> str:
    return _tidy(name).casefold().removesuffix(".")


class _Spellings:
    """Takes names that differ only as “Yes” and “yes” do for one, spelt as it first was."""

    def __init__(self, given: Sequence[str]) -> None:
        self._given = set(given)
        self._first = {_plain(name): name for name in reversed(given)}
        self.merged: dict[tuple[str, str], None] = {}

    def usual(self, name: str) -> str:
        usual = name if name in self._given else self._first.setdefault(_plain(name), name)
        if usual != name:
            self.merged[name, usual] = None
        return usual
