"""Delimited tables as people save them: any separator or encoding, titles and blank rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from mining.corpus import limits
from mining.corpus.decoding import read_lines
from mining.corpus.sampling import sample_of
from mining.corpus.sources import Source
from mining.corpus.summary import CorpusSummary

_SEPARATORS = "\t,;|"
_SAMPLE_LINES = 200
_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d%?")
_CODE_FENCE = re.compile(r"\s*`{3,}\w*\s*")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """Where the row starts in its file, counting from 1."""
    cells: list[str]
    """Stripped, and padded with blanks to the table's width."""
    found: int
    """How many cells the row had before padding."""
    problem: str = ""
    """Why the row cannot be trusted, if it cannot: it has too many cells or a broken quote."""


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str] | None
    """As written, or None if the table has none."""
    width: int
    rows: Iterator[Row]
    """Streamed, without titles, blank rows, code fences and repeats of the header."""

    def column(self, *names: str) -> int | None:
        """The place of the first of `names` in the header, ignoring case and punctuation."""
        folded = [fold(name) for name in self.header or ()]
        return next((folded.index(fold(name)) for name in names if fold(name) in folded), None)


def fold(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Item ID` and `item_id` are one."""
    return re.sub(r"[\W_]+", "", name).casefold()


def parse_table(
    source: Source, summary: CorpusSummary, expect: Collection[str] = (), encoding: str = ""
) -> Table:
    """`expect` lists likely column names, which mark the header for certain."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    lines = read_lines(source, summary, encoding)
    sample = sample_of(lines, _SAMPLE_LINES)
    known = {fold(name) for name in expect}
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0] if sample else "", re.IGNORECASE):
        separator, sample[0] = declared[1], "\n"
    else:
        separator = _separator(sample, known, source.suffix)

    first = list(_split(sample, separator, 0))
    start, has_header = _find_start(first, known)
    if start:
        summary.count("title_lines", source.name, start)
    if not first:
        return Table(source.name, None, 0, iter(()))
    width = len(first[start].cells) if has_header else _usual_width(first[start:])[0]
    header = first[start].cells if has_header else None
    skipped = first[start].line - 1
    rows = _split(chain(sample[skipped:], lines), separator, width, skipped)
    return Table(source.name, header, width, (_fit(r, width) for r in rows if r.cells != header))


def _split(lines: Iterable[str], separator: str, width: int, skipped: int = 0) -> Iterator[Row]:
    """Rows that are not blank. A stray quote costs its own line at most, never those after it."""
    source, again, taken = iter(lines), deque[str](), list[str]()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    number = skipped + 1
    while True:
        taken.clear()
        try:
            reader = csv.reader(
                feed(), delimiter=separator or "\x1f", strict=True, skipinitialspace=True
            )
            cells = next(reader, None)
            if cells is None:
                return
            sound = len(taken) == 1 or _one_row(taken, len(cells), separator, width)
        except csv.Error:
            sound = False
        problem = ""
        if not sound or cells is None:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells, problem = _alone(taken[0], separator, width)
        cells = [cell.strip() for cell in cells]
        if any(cells) and not _CODE_FENCE.fullmatch(taken[0]):
            yield Row(number, cells, len(cells), problem)
        number += len(taken)


def _one_row(lines: list[str], cells: int, separator: str, width: int) -> bool:
    """Whether quotes that span these lines were meant to. Many TSV files do not quote at all."""
    whole_rows = cells > 1 and all(line.count("\t") == cells - 1 for line in lines)
    if separator == "\t" and whole_rows and "".join(lines).count('"') == 2:
        return False
    return not width or cells <= width


def _alone(line: str, separator: str, width: int) -> tuple[list[str], str]:
    """Read a line whose quotes break the rules."""
    if not separator:
        return [line], ""
    if separator != "\t":
        padded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line)
        try:
            return next(
                csv.reader([padded], delimiter=separator, strict=True, skipinitialspace=True)
            ), ""
        except csv.Error:
            pass
    cells = line.split(separator)
    literal = len(cells) == width and (separator == "\t" or line.count('"') % 2 == 0)
    return cells, "" if literal else "a quotation mark is never closed"


def _fit(row: Row, width: int) -> Row:
    if len(row.cells) == width:
        return row
    problem = row.problem
    if any(row.cells[width:]):
        problem = problem or f"it has {len(row.cells)} cells, not {width}"
    return Row(row.line, (row.cells + [""] * width)[:width], row.found, problem)


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = Counter(len(row.cells) for row in rows)
    width, times = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
    return width, times / max(len(rows), 1)


def _separator(sample: list[str], known: set[str], suffix: str) -> str:
    """The separator that finds most known names, then the evenest rows. None for one column."""

    def merit(separator: str) -> tuple[int, float, bool, int]:
        rows = list(_split(sample, separator, 0))
        names, at = _best_header(rows, known)
        width, evenness = _usual_width(rows[at:])
        if not separator:
            return names, 0.6, False, 1
        if (len(rows[at].cells) if names else width) == 1:
            return 0, 0.0, False, 0
        # Commas in prose are followed by a space, and those between cells seldom are.
        text = "".join(sample)
        prose = not names and text.count(f"{separator} ") == text.count(separator)
        prose = prose and separator != "\t" and any(len(c.split()) > 3 for c in rows[-1].cells)
        usual = separator == ("\t" if suffix in (".tsv", ".tab") else ",")
        return names, 0.0 if prose else round(evenness, 1), separator == "\t" or usual, width

    return max([*_SEPARATORS, ""], key=merit)


def _best_header(rows: list[Row], known: set[str]) -> tuple[int, int]:
    """The most known names in one of the first rows, and the first such row that is no title."""
    merits = [
        (len(known & {fold(cell) for cell in row.cells}), any(row.cells[1:]))
        for row in rows[:_TITLE_ROWS]
    ]
    best = max(merits, default=(0, False))
    return best[0], merits.index(best) if best[0] else 0


def _find_start(rows: list[Row], known: set[str]) -> tuple[int, bool]:
    """The first row after any titles, and whether it is a header."""
    width, _ = _usual_width(rows)
    names, at = _best_header(rows, known)
    # A lone known word may be a title, or a value in a table that has no header.
    if names > 1 or (names and _could_be_header(rows[at], rows[at + 1 :], width, known)):
        return at, True
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if len(row.cells) >= width and (width == 1 or any(row.cells[1:])):
            if _could_be_header(row, rows[at + 1 :], width) and _stands_out(row, rows[at + 1 :]):
                return at, True
            if sum(map(bool, row.cells)) > width / 2:
                return at, False
    return 0, False


def _could_be_header(row: Row, below: list[Row], width: int, known: Collection[str] = ()) -> bool:
    """Beside a known name, the other names may be numbers, as annotators' often are."""
    if any(len(cell) > 60 or (not known and _NUMBER.fullmatch(cell)) for cell in row.cells):
        return False
    filled = [sum(map(bool, other.cells)) for other in below] or [0]
    if sum(map(bool, row.cells)) == 1 and row.cells[0] and width > 1 and min(filled) > 1:
        return False
    return not any(
        cell and cell == value and (not known or fold(cell) in known)
        for other in below
        if other.cells != row.cells
        for cell, value in zip(row.cells, other.cells, strict=False)
    )


def _stands_out(row: Row, below: list[Row]) -> bool:
    """Whether a row of unknown names differs in kind from the rows under it."""
    if any(len(cell.split()) > 4 or cell.endswith((".", "?", "!")) for cell in row.cells if cell):
        return False
    for place, cell in enumerate(row.cells):
        values = [other.cells[place] for other in below if place < len(other.cells)]
        values = [value for value in values if value]
        if cell and values:
            numbers = all(_NUMBER.fullmatch(value) for value in values)
            words = sum(len(value.split()) for value in values) / len(values)
            labels = len(set(values)) <= len(values) / 2
            if numbers or labels or words >= 2 * len(cell.split()) + 1:
                return True
    return False
