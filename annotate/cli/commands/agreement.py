"""`keylore agreement`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mining.errors import UserError

if TYPE_CHECKING:
    from annotate.stats.estimate import Estimate
    from annotate.stats.ratings import Ratings

_FIGURES = {
    "observed": "Observed agreement",
    "krippendorff_alpha": "Krippendorff's α",
    "fleiss_kappa": "Fleiss' κ",
    "gwet_ac1": "Gwet's AC1",
}
_MOST_CATEGORIES = 1000
_MOST_COUNTS = 20_000_000
"""Items times categories, which the nominal figures hold in memory."""
_PAIRS_SHOWN = 15
_SCALE_HINT = (
    "The labels are numbers, and α takes them for unordered names. If they are a scale, give "
    "--level ordinal or --level interval."
)


@click.command("agreement")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option(
    "--categories",
    default="",
    help="Every possible label, between commas, or their number. AC1 depends on it.",
)
@click.option(
    "--layout",
    type=click.Choice(["long", "wide", "transposed", "counts", "confusion"]),
    help="What a row is: a rating, an item, an annotator, an item's counts or a matrix's row.",
)
@click.option("--item", default="", help="The items' column, by name or by number from 1.")
@click.option("--annotator", default="", help="The annotators' column; in a wide table, A,B,C.")
@click.option("--label", default="", help="The labels' column.")
@click.option(
    "--level",
    type=click.Choice(["nominal", "ordinal", "interval"]),
    help="The scale for α. Nominal by default, as the other figures always are.",
)
@click.option("--sets/--no-sets", default=None, help="Whether a|b and b|a are one label.")
@click.option("--encoding", default="", help="The file's encoding, if the guess is wrong.")
def command(
    file: Path, as_json: bool, categories: str, layout: str | None, level: Any, **columns: Any
) -> None:
    """Measure agreement in any table of ratings.

    FILE has columns item, annotator and label, or a row for each item and a column for each
    annotator. Exports of Label Studio, MTurk and Prodigy are read as they are.
    """
    from annotate.stats.agreement import agreement, pair_agreements
    from annotate.stats.levels import scale_alpha
    from annotate.stats.ratings import Ratings
    from annotate.stats.tables.columns import Asked
    from annotate.stats.tables.labels import is_scale, scale_points
    from annotate.stats.tables.reading import LAYOUTS, read_ratings

    named = [name.strip() for name in categories.split(",") if name.strip()]
    count = len(named) == 1 and named[0].isdecimal() and len(named[0]) < 20
    number = int(named.pop()) if count else None
    table = read_ratings(file, Asked(layout or "", categories=tuple(named), **columns))
    click.echo("\n".join([table.account, *table.warnings]), err=True)
    present = sorted({label for _, _, label in table.ratings})
    ratings = Ratings.from_rows(table.ratings, named or _padded(present, number))
    if not level and is_scale(present):
        click.echo(_SCALE_HINT, err=True)
    level = level or "nominal"
    about = {"format": "keylore.agreement", "version": 1, "layout": table.layout, "level": level}
    titles, alpha = dict(_FIGURES), None
    if level != "nominal":
        points = scale_points(list(dict.fromkeys(named)) or present, level, ordered=bool(named))
        alpha = scale_alpha(ratings.item, points[ratings.label], level)
        titles["krippendorff_alpha"] += f", {level}"
    if not _fits(ratings):
        if not alpha:
            raise _too_many(len(ratings.categories))
        click.echo("The labels are too many to count as categories, so only α is given.", err=True)
        alone = about | {"krippendorff_alpha": asdict(alpha), "ratings": len(table.ratings)}
        line = f"{titles['krippendorff_alpha']}  {_shown(alpha)}"
        click.echo(json.dumps(alone, indent=2) if as_json else line)
        return
    found = agreement(ratings)
    found = replace(found, krippendorff_alpha=alpha, note="") if alpha else found
    # Counts do not say who gave which rating.
    anonymous = table.layout == "counts"
    pairs = [] if anonymous else pair_agreements(ratings)
    if as_json:
        counts = {"ratings": len(table.ratings), "category_count": len(found.categories)}
        by_pair = [asdict(pair) for pair in pairs]
        click.echo(json.dumps(about | asdict(found) | counts | {"pairs": by_pair}, indent=2))
        return
    click.echo(f"Read as {table.layout}: {LAYOUTS[table.layout]}.")
    click.echo(f"Items: {found.items:,}, of which {found.shared_items:,} have two ratings or more")
    raters = f"up to {found.raters:,} an item" if anonymous else _counted(list(ratings.raters))
    click.echo(f"Annotators: {raters}")
    click.echo(f"Categories: {_counted(found.categories)}\n")
    figures = [(title, getattr(found, name)) for name, title in titles.items()]
    if len(pairs) <= _PAIRS_SHOWN:
        figures += [(f"Cohen's κ, {p.first} and {p.second}", p.cohen_kappa) for p in pairs]
    width = max(len(title) for title, _ in figures)
    for title, figure in figures:
        click.echo(f"{title:{width}}  {_shown(figure)}")
    if len(pairs) > _PAIRS_SHOWN:
        click.echo(f"Cohen's κ for the {len(pairs):,} pairs of annotators is in --json.")
    click.echo(f"\nIn brackets: 95% bootstrap intervals over items. {found.note}".rstrip())


def _shown(figure: "Estimate") -> str:
    interval = figure.interval_text(".3f")
    interval = interval and f"  ({'about ' if figure.approximate else ''}{interval})"
    return f"{figure.text('.4f'):>7}{interval}"


def _fits(ratings: "Ratings") -> bool:
    size = len(ratings.categories)
    return size <= _MOST_CATEGORIES and size * int(ratings.item.max()) <= _MOST_COUNTS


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
        raise UserError(f"--categories is {number}, but the table has {_counted(present)}.")
    if number > max(_MOST_CATEGORIES, len(present)):
        raise _too_many(number)
    return present + [f"(unused {n + 1})" for n in range(number - len(present))]


def _counted(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:12])}{', …' if len(names) > 12 else ''})"
