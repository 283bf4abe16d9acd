"""A table of ratings in memory, and what its columns' names say."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from mining.corpus.tables import Row, fold
from mining.errors import UserError


def _names(words: str, endings: tuple[str, ...] = ("", "id", "name")) -> list[str]:
    return [word + ending for word in words.split() for ending in endings]


ITEM = [
    *_names("item unit subject task example instance case patient doc document sample"),
    *("hitid", "taskhash", "id"),
]
RATER = [
    *_names("annotator rater coder judge observer worker labeller labeler reviewer user"),
    *("completedby", "sessionid"),
]
LABEL = [
    *_names("label rating category code class value score"),
    # An annotation's or an answer's id numbers the row.
    *_names("annotation answer response", ("", "name")),
]
ASIDES = [
    *_names("text sentence prefix comment comments note notes remarks date time timestamp"),
    *("annotationid", "answerid", "responseid", "createdat", "updatedat", "leadtime", "inputhash"),
]
MAX_RATINGS = 2_000_000

Cell = tuple[int, str, str, str]
"""Line, item, annotator and label, as written."""


@dataclass(frozen=True)
class Asked:
    """What the user said of a table. Columns are names or numbers from 1, between commas."""

    layout: str = ""
    item: str = ""
    annotator: str = ""
    label: str = ""
    categories: tuple[str, ...] = ()
    """Taken as they stand, even “NA”."""
    sets: bool | None = None
    """Whether a cell such as “a|b” is a set of labels. None leaves it to the cells."""
    encoding: str = ""


@dataclass
class Grid:
    name: str
    header: list[str] | None
    rows: list[Row]
    """At least one, and all of one width."""
    warnings: list[str] = field(default_factory=list)
    """Each liberty that was taken with the file."""
    roles: dict[str, str] = field(default_factory=dict)
    """The columns that were read, in words, under what they were read as."""

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def values(self, place: int) -> list[str]:
        return [row.cells[place] for row in self.rows]

    def title(self, place: int) -> str:
        return (self.header[place] if self.header else "") or f"column {place + 1}"

    def titles(self, places: list[int]) -> str:
        shown = ", ".join(self.title(place)[:60] for place in places[:40])
        return shown + (", …" if len(places) > 40 else "")

    def named(self, names: list[str]) -> list[int]:
        """The columns with any of these folded names, in the names' order."""
        folded = [fold(name) for name in self.header or ()]
        return [folded.index(name) for name in names if name in folded]

    def chosen(self, asked: str) -> list[int]:
        """The columns that an option names. 0 says that there is none."""
        if asked in ("", "0"):
            return []
        header = self.header or []
        return [
            self._place(part.strip()) for part in ([asked] if asked in header else asked.split(","))
        ]

    def _place(self, name: str) -> int:
        if name in (self.header or ()):
            return (self.header or []).index(name)
        if fold(name) and (alike := self.named([fold(name)])):
            return alike[0]
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise UserError(
            f"{self.name} has no column “{name}”. Its columns are: "
            f"{self.titles(list(range(self.width)))}."
        )


def joined(row: Row, places: list[int]) -> str:
    """The name that these columns give a row. With no column, its line is its only name."""
    if not places:
        return f"on line {row.line}"
    cells = [row.cells[place] for place in places]
    return " / ".join(cells) if any(cells) else ""


def are_numbered(names: list[str], stems: list[str]) -> bool:
    """Whether most names are like “rater1” or “Coder B”."""
    like = re.compile(f"(?:{'|'.join(stems)})s?(?:\\d+|[a-z]{{1,2}})")
    return sum(bool(like.fullmatch(fold(name))) for name in names) > len(names) / 2


def long_columns(grid: Grid, asked: Asked) -> tuple[list[int], list[int], int]:
    """The item's columns, the annotator's and the label's, in a table with a row a rating."""
    item, rater, label = map(grid.chosen, (asked.item, asked.annotator, asked.label))
    if len(label) > 1 or len({*item, *rater, *label}) < len(item + rater + label):
        raise UserError("--item, --annotator and --label must differ, and --label name one column.")

    def free(places: list[int]) -> list[int]:
        return [place for place in places if place not in item + rater + label]

    item = item or free(grid.named(ITEM))[:1]
    rater = rater or free(grid.named(RATER))[:1]
    answers = [n for n, name in enumerate(grid.header or ()) if name.startswith("Answer.")]
    if not label:
        label = free(answers or grid.named(LABEL))
        label = label[:1] if label and fold(grid.title(label[0])) == "label" else label
    others = [place for place in free(list(range(grid.width))) if any(grid.values(place))]
    if item and rater:
        asides = set(grid.named(ASIDES + ITEM + RATER))
        likely = [place for place in others if place not in asides]
        label = label or likely or others
        if len(label) > 1:
            raise _ask(grid, "label", label)
    elif len(label) < 2 and len(others) == [item, rater, label].count([]):
        _check_order(grid, others, unnamed=not item and not rater)
        item, rater, label = (each or [others.pop(0)] for each in (item, rater, label))
    if not (item and rater and label):
        raise UserError(
            f"{grid.name} needs columns named item, annotator and label, or --item, --annotator "
            f"and --label to name them. Its columns are: {grid.titles(list(range(grid.width)))}."
        )
    _check_guesses(grid, asked, item, rater, label[0])
    return item, rater, label[0]


def _ask(grid: Grid, role: str, places: list[int]) -> UserError:
    return UserError(
        f"It is not plain which column of {grid.name} holds the {role}. Choose one with "
        f"--{role}: {grid.titles(places)}."
    )


def _check_order(grid: Grid, places: list[int], *, unnamed: bool) -> None:
    """Items are taken to come first, which is believable only if they outnumber annotators."""
    if not unnamed:
        return
    first, second = (len(set(grid.values(place))) for place in places[:2])
    if first < second:
        one, two = places[0] + 1, places[1] + 1
        raise UserError(
            f"{grid.name}: column {one} has {first:,} different values and column {two} has "
            f"{second:,}. If the annotator comes first, as NLTK has it, give --annotator {one} "
            f"--item {two}. If the item does, give --item {one} --annotator {two}."
        )


def _check_guesses(grid: Grid, asked: Asked, item: list[int], rater: list[int], label: int) -> None:
    """An “id” may number the rows, and a “label” may be the item's own, such as its gold label."""
    others = [n for n in range(grid.width) if n not in [*item, *rater, label]]
    items, raters = ([joined(row, places) for row in grid.rows] for places in (item, rater))
    rows = len(items)
    if len(set(items)) == rows:
        rivals = [
            place
            for place in others
            if 1 < len(set(values := grid.values(place))) < rows
            and len(set(zip(values, raters, strict=True))) == rows
        ]
        if rivals and not asked.item:
            raise _ask(grid, "item", item + rivals)
    elif not asked.label and not _varies(items, grid.values(label)):
        asides = grid.named(ASIDES + RATER)
        rivals = [
            place
            for place in others
            if place not in asides
            and len(set(values := grid.values(place))) <= max(2, rows / 2)
            and _varies(items, values)
            and _varies(raters, values)
        ]
        if rivals:
            raise _ask(grid, "label", [label, *rivals])


def _varies(groups: list[str], values: list[str]) -> bool:
    """Whether any group has two different values."""
    seen = defaultdict(set)
    for group, value in zip(groups, values, strict=True):
        if value:
            seen[group].add(value)
    return any(len(found) > 1 for found in seen.values())
