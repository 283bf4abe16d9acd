"""`keylore restore`."""

from pathlib import Path

import click

from annotate.cli.django import setup
from mining.progress import progress_display


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Restore a backup into a new installation, on SQLite or PostgreSQL."""
    setup()
    from annotate.exports.backup.restoring import restore_backup

    with progress_display("MB") as progress:
        notes = restore_backup(file, progress)
    click.echo("\n".join(notes))
