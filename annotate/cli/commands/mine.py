"""`keylore mine`."""

import re
from pathlib import Path
from typing import Any

import click

from annotate.cli.options import (
    TakesPaths,
    corpus_flag,
    flags_of,
    model_flags,
    model_of,
    out_flag,
    values_of,
)
from annotate.cli.run_files import writing_run
from mining.catalog import MiningOptions
from mining.corpus import CorpusOptions
from mining.progress import progress_display
from mining.work import Request


def _part(
    context: click.Context, flag: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)):
        raise click.BadParameter(f"write it as I/N, such as 3/8, not “{text}”.")
    return int(match[1]), int(match[2])


@click.command("mine", cls=TakesPaths)
@model_flags
@corpus_flag
@out_flag
@click.option(
    "--part",
    metavar="I/N",
    callback=_part,
    help="Mine only part I of N of the corpus, counted from 1, for `keylore merge`.",
)
@flags_of(MiningOptions)
@flags_of(CorpusOptions)
def command(corpus: tuple[str, ...], out: Path, part: tuple[int, int] | None, **given: Any) -> None:
    """Find each key's triggers, with no database or broker.

    The file is compact if its name ends in .keylore, and otherwise JSON Lines, gzipped if it ends
    in .gz. `keylore import` loads it. An interrupted run resumes when the same command is run
    again.
    """
    from mining.runner import run_locally
    from mining.triggers.keys import check_keys

    options = values_of(MiningOptions, given)
    check_keys(MiningOptions(**options))
    request = Request("mine", model_of(given), options, corpus, values_of(CorpusOptions, given))
    if part:
        from mining.triggers.splitting import mine_part

        with progress_display("prefixes") as progress:
            mine_part(request, *part, out, progress)
        click.echo(f"Wrote {out}: part {part[0]}/{part[1]}, for “keylore merge”.", err=True)
    else:
        with writing_run(out, "prefixes") as (progress, convert):
            run_locally(request, out, progress, convert)
