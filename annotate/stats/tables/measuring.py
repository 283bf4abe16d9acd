"""Every figure of agreement in someone's table of ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from annotate.stats.agreement import Agreement, PairAgreement, agreement, pair_agreements
from annotate.stats.estimate import Estimate
from annotate.stats.levels import scale_alpha
from annotate.stats.ratings import Ratings
from annotate.stats.tables.columns import Asked
from annotate.stats.tables.labels import is_scale, scale_points
from annotate.stats.tables.reading import LAYOUTS, read_ratings
from mining.errors import UserError

Level = Literal["nominal", "ordinal", "interval"]
_MOST_CATEGORIES = 1000
_MOST_COUNTS = 20_000_000
"""Items times categories, which the nominal figures hold in memory."""
_SCALE_HINT = (
    "The labels are numbers, and α takes them for unordered names. If they are a scale, give "
    "--level ordinal or --level interval."
)


@dataclass(frozen=True)
class TableAgreement:
    krippendorff_alpha: Estimate
    """At `level`. The other figures take labels for unordered names."""
    level: Level
    layout: str
    ratings: int
    annotators: list[str]
    """Empty for counts, which do not say who gave which rating."""
    figures: Agreement | None
    """None where a scale has too many values to count as categories."""
    pairs: list[PairAgreement]


def measure(
    path: Path, asked: Asked, level: Level | None, number: int | None, say: Callable[[str], None]
) -> TableAgreement:
    """`number` counts the categories where they are not named. `say` is told how it was read."""
    if level not in (None, "nominal", "ordinal", "interval"):
        raise UserError(f"The level must be nominal, ordinal or interval, not “{level}”.")
    if asked.layout not in ("", *LAYOUTS):
        raise UserError(f"The layout must be one of {', '.join(LAYOUTS)}, not “{asked.layout}”.")
    table, named = read_ratings(path, asked), list(asked.categories)
    say("\n".join([table.account, *table.warnings]))
    present = sorted({label for _, _, label in table.ratings})
    ratings = Ratings.from_rows(table.ratings, named or _padded(present, number))
    if not level and is_scale(present):
        say(_SCALE_HINT)
    level, alpha = level or "nominal", None
    if level != "nominal":
        points = scale_points(list(dict.fromkeys(named)) or present, level, ordered=bool(named))
        alpha = scale_alpha(ratings.item, points[ratings.label], level)
    annotators = [] if table.layout == "counts" else list(ratings.raters)
    about = (level, table.layout, len(table.ratings), annotators)
    size = len(ratings.categories)
    if size > _MOST_CATEGORIES or size * int(ratings.item.max()) > _MOST_COUNTS:
        if not alpha:
            raise _too_many(size)
        say("The labels are too many to count as categories, so only α is given.")
        return TableAgreement(alpha, *about, None, [])
    found = agreement(ratings)
    found = replace(found, krippendorff_alpha=alpha, note="") if alpha else found
    pairs = pair_agreements(ratings) if annotators else []
    return TableAgreement(found.krippendorff_alpha, *about, found, pairs)


def _too_many(number: int) -> UserError:
    return UserError(
        f"There are {number:,} categories. The limit is {_MOST_CATEGORIES:,}, and "
        f"{_MOST_COUNTS:,} for categories times items. Check that the labels' column holds labels "
        "(--label), or give --level interval if they are measurements."
    )


def _padded(present: list[str], number: int | None) -> list[str]:
    """The labels present, and as many unused ones as make up `number`."""
    number = len(present) if number is None else number
    if number < len(present):
        raise UserError(f"--categories is {number}, but the table has {counted(present)}.")
    if number > max(_MOST_CATEGORIES, len(present)):
        raise _too_many(number)
    return present + [f"(unused {n + 1})" for n in range(number - len(present))]


def counted(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:12])}{', …' if len(names) > 12 else ''})"
