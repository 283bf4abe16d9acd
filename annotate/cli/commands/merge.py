"""`keylore merge`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from annotate.cli.options import loading_flags, model_of, out_flag
from annotate.cli.run_files import writing_run
from mining.catalog import MiningOptions

[_RESCORE] = (field.metadata for field in fields(MiningOptions) if field.name == "rescore")


@click.command("merge")
@click.argument(
    "parts", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@out_flag
@click.option(
    "--rescore", type=click.Choice(_RESCORE["choices"]), help="Default: as the parts were mined."
)
@click.option("--model", default="", help="Where the parts' model is, if it has moved.")
@loading_flags
def command(parts: tuple[Path, ...], out: Path, rescore: str | None, **given: Any) -> None:
    """Merge all the PARTS from `keylore mine --part`, in any order, into one run.

    The run is compact if its name ends in .keylore, and otherwise JSON Lines. Merging needs no
    corpus, and the model only to rescore parts that were mined in low precision.
    """
    from mining.triggers.merging import merge_parts

    with writing_run(out, "parts") as (progress, convert):
        merge_parts(parts, out, model_of(given), rescore, progress, convert)
