"""`keylore backup`."""

from pathlib import Path

import click

from annotate.cli.django import setup
from mining.progress import progress_display


@click.command("backup")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The same as FILE.")
def command(file: Path | None, out: Path | None) -> None:
    """Save the database, the file store and the secret key in one FILE.

    People can go on labelling meanwhile. Given a folder, or nothing, it names the file by the time.
    """
    # No migration: a backup is often the step before an upgrade.
    setup()
    from django.utils import timezone

    from annotate.cli.blinding import warn_of_unblinding
    from annotate.exports.backup.making import make_backup

    target = out or file or Path()
    if target.is_dir():
        target /= f"keylore-{timezone.now():%Y%m%d-%H%M%S}.zip"
    with progress_display("MB") as progress:
        lacking = make_backup(target, progress)
    warn_of_unblinding()
    if lacking:
        raise click.ClickException(
            f"{target} has the database and every label, but the file store lacks {len(lacking)} "
            f"of its files, such as {lacking[0]}. Check KEYLORE_FILES."
        )
    click.echo(target)
