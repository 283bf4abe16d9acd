"""`keylore agreement`."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from annotate.stats.estimate import Estimate

_FIGURES = {
    "observed": "Observed agreement",
    "krippendorff_alpha": "Krippendorff's α",
    "fleiss_kappa": "Fleiss' κ",
    "gwet_ac1": "Gwet's AC1",
}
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
    from annotate.stats.tables.columns import Asked
    from annotate.stats.tables.measuring import counted, measure
    from annotate.stats.tables.reading import LAYOUTS

    named = [name.strip() for name in categories.split(",") if name.strip()]
    count = len(named) == 1 and named[0].isdecimal() and len(named[0]) < 20
    number = int(named.pop()) if count else None
    asked = Asked(layout or "", categories=tuple(named), **columns)
    table = measure(file, asked, level, number, partial(click.echo, err=True))
    found, pairs, titles = table.figures, table.pairs, dict(_FIGURES)
    if table.level != "nominal":
        titles["krippendorff_alpha"] += f", {table.level}"
    about = {"format": "keylore.agreement", "version": 1}
    about |= {"layout": table.layout, "level": table.level}
    if not found:
        alpha = table.krippendorff_alpha
        alone = about | {"krippendorff_alpha": asdict(alpha), "ratings": table.ratings}
        line = f"{titles['krippendorff_alpha']}  {_shown(alpha)}"
        click.echo(json.dumps(alone, indent=2) if as_json else line)
        return
    if as_json:
        counts = {"ratings": table.ratings, "category_count": len(found.categories)}
        by_pair = [asdict(pair) for pair in pairs]
        click.echo(json.dumps(about | asdict(found) | counts | {"pairs": by_pair}, indent=2))
        return
    click.echo(f"Read as {table.layout}: {LAYOUTS[table.layout]}.")
    click.echo(f"Items: {found.items:,}, of which {found.shared_items:,} have two ratings or more")
    raters = counted(table.annotators) if table.annotators else f"up to {found.raters:,} an item"
    click.echo(f"Annotators: {raters}")
    click.echo(f"Categories: {counted(found.categories)}\n")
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
