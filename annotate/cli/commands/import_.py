"""`keylore import`."""

from pathlib import Path

import click

from annotate.cli.django import setup
from mining.progress import progress_display


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", default="", help="What to call it here.")
@click.option(
    "--model",
    default="",
    help="Where its model is on this machine, for probes and analyses: a folder or an id.",
)
def command(file: Path, name: str, model: str) -> None:
    """Import a mined run, an analysis or a study archive, whole or not at all."""
    setup(migrate=True)
    from annotate.exports.importing import import_file

    with progress_display("MB") as progress:
        made = import_file(file, name, progress=progress, model=model)
    if made.warning:
        click.echo(made.warning, err=True)
    click.echo(f"Imported {made.kind} {made.id}, “{made.name}”. Its page is {made.page}")
