"""`keylore export`."""

from pathlib import Path

import click

from annotate.cli.django import setup


@click.command("export")
@click.argument("study", required=False)
@click.option("--job", type=click.IntRange(1, 2**62), help="A run's or an analysis's number.")
@click.option(
    "--format",
    help="csv, jsonl, parquet, xlsx, huggingface, site or archive. Default: by --out's ending.",
)
@click.option("--table", default="", help="labels (the default), patterns, ratings… or all.")
@click.option("--names", is_flag=True, help="Give raters' user names in place of pseudonyms.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The file to write; for several files, a new folder or a .zip. Default: standard output.",
)
def command(
    study: str | None,
    job: int | None,
    format: str | None,
    table: str,
    names: bool,
    out: Path | None,
) -> None:
    """Write a study's data. STUDY is its number or its name.

    With --job in its place, write the file that `keylore mine` (as keylore or jsonl) or `keylore
    analyze` would, or one --table of an analysis as csv, svg or png.
    """
    if (study is None) == (job is None):
        raise click.UsageError("Name either a STUDY or a --job.")
    setup(migrate=True)
    from annotate.cli import exporting

    if study is not None:
        exporting.export_study(study, (format or "").lower(), table, names, out)
    elif job is not None:
        exporting.export_job(job, (format or "").lower(), table, out)
