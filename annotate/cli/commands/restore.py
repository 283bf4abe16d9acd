"""`keylore restore`."""

from pathlib import Path

import click

from annotate.cli.django import setup


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Restore a backup into a new installation, on SQLite or PostgreSQL."""
    setup()
    from annotate.exports.backup.restoring import restore_backup

    click.echo("\n".join(restore_backup(file)))
