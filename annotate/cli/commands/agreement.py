"""`keylore agreement`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from mining.errors import UserError

_FIGURES = {
    "observed": "Observed agreement",
    "krippendorff_alpha": "Krippendorff's α",
    "fleiss_kappa": "Fleiss' κ",
    "gwet_ac1": "Gwet's AC1",
}
_MOST_CATEGORIES = 1000
_PAIRS_SHOWN = 15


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
    type=click.Choice(["long", "wide", "transposed"]),
    help="What a row is (a rating, an item or an annotator), if the guess is wrong.",
)
def command(file: Path, as_json: bool, categories: str, layout: str | None) -> None:
    """Measure agreement in any table of ratings.

    FILE has columns item, annotator and label, or a row for each item and a column for each
    annotator.
    """
    from annotate.stats.agreement import agreement, pair_agreements
    from annotate.stats.rating_table import LAYOUTS, read_ratings
    from annotate.stats.ratings import Ratings

    named = [name.strip() for name in categories.split(",") if name.strip()]
    number = int(named.pop()) if len(named) == 1 and named[0].isdecimal() else None
    table = read_ratings(file, layout or "", named)
    present = sorted({label for _, _, label in table.ratings})
    ratings = Ratings.from_rows(table.ratings, named or _padded(present, number))
    found, pairs = agreement(ratings), pair_agreements(ratings)
    for warning in table.warnings:
        click.echo(warning, err=True)
    if as_json:
        about = {"format": "keylore.agreement", "version": 1, "layout": table.layout}
        counts = {"ratings": len(table.ratings), "category_count": len(found.categories)}
        by_pair = [asdict(pair) for pair in pairs]
        click.echo(json.dumps(about | asdict(found) | counts | {"pairs": by_pair}, indent=2))
        return
    click.echo(f"Read as {table.layout}: {LAYOUTS[table.layout]}.")
    click.echo(f"Items: {found.items:,}, of which {found.shared_items:,} have two ratings or more")
    click.echo(f"Annotators: {_counted(list(ratings.raters))}")
    click.echo(f"Categories: {_counted(found.categories)}\n")
    figures = [(title, getattr(found, name)) for name, title in _FIGURES.items()]
    if len(pairs) <= _PAIRS_SHOWN:
        figures += [(f"Cohen's κ, {p.first} and {p.second}", p.cohen_kappa) for p in pairs]
    width = max(len(title) for title, _ in figures)
    for title, figure in figures:
        interval = figure.interval_text(".3f")
        interval = interval and f"  ({'about ' if figure.approximate else ''}{interval})"
        click.echo(f"{title:{width}}  {figure.text('.4f'):>7}{interval}")
    if len(pairs) > _PAIRS_SHOWN:
        click.echo(f"Cohen's κ for the {len(pairs):,} pairs of annotators is in --json.")
    click.echo(f"\nIn brackets: 95% bootstrap intervals over items. {found.note}".rstrip())


def _padded(present: list[str], number: int | None) -> list[str]:
    """The labels present, and as many unused ones as make up `number`."""
    number = len(present) if number is None else number
    if number < len(present):
        raise UserError(f"--categories is {number}, but the table has {_counted(present)}.")
    if number > _MOST_CATEGORIES:
        raise UserError(
            f"There are {number:,} categories, and the limit is {_MOST_CATEGORIES:,}. "
            "Check that the labels' column holds labels."
        )
    return present + [f"(unused {n + 1})" for n in range(number - len(present))]


def _counted(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:12])}{', …' if len(names) > 12 else ''})"
