"""`keylore plan`."""

import json
from dataclasses import asdict
from typing import Any

import click

from annotate.cli.options import flags_of
from annotate.stats.assumptions import MOST_KEYS, MOST_LAYERS, Assumptions, Overlap


@click.command("plan")
@click.option(
    "--layers", required=True, type=click.IntRange(1, MOST_LAYERS), help="Layers studied."
)
@click.option(
    "--keys-per-layer",
    required=True,
    type=click.IntRange(1, MOST_KEYS),
    help="Keys that people label in each.",
)
@flags_of(Assumptions)
@flags_of(Overlap)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def command(layers: int, keys_per_layer: int, as_json: bool, **options: Any) -> None:
    """Tell what a study of this size can find, and what it costs.

    The default effect, spread and seconds are guesses. A running study's Plan page uses its own
    spread and pace.
    """
    from annotate.stats.planning import effort_lines, plan, power_lines

    found = plan(layers, keys_per_layer, **options)
    if as_json:
        click.echo(json.dumps({"format": "keylore.plan", "version": 1} | asdict(found), indent=2))
    else:
        for name, value, meaning in power_lines(found) + effort_lines(found, found.assumptions):
            click.echo(f"{name:16} {value:11} {meaning}")
    if found.warning:
        click.echo(found.warning, err=True)
