"""`keylore mine`."""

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
from annotate.cli.progress import progress_display
from mining.catalog import MiningOptions
from mining.corpus import CorpusOptions
from mining.work import Request


@click.command("mine", cls=TakesPaths)
@model_flags
@corpus_flag
@out_flag
@flags_of(MiningOptions)
@flags_of(CorpusOptions)
def command(corpus: tuple[str, ...], out: Path, **given: Any) -> None:
    """Find each key's triggers, with no database or broker.

    The file is JSON Lines, gzipped if its name ends in .gz, and `keylore import` loads it. An
    interrupted run resumes when the same command is run again.
    """
    from mining.runner import run_locally
    from mining.triggers.keys import check_keys
    from mining.triggers.runfile import write_run_file
    from mining.triggers.store import TriggerStore

    options = values_of(MiningOptions, given)
    check_keys(MiningOptions(**options))
    request = Request("mine", model_of(given), options, corpus, values_of(CorpusOptions, given))
    header: dict[str, Any] = {}
    with progress_display("prefixes") as progress:

        def convert(store: Path, out: Path) -> None:
            header.update(TriggerStore(store).header)
            write_run_file(store, out, lambda done, total: progress("writing", done, total))

        run_locally(request, out, progress, convert)
    for note in header["notes"]:
        click.echo(note, err=True)
    counts = ", ".join(
        f"{name} {header[field]:,}"
        for name, field in (("keys", "key_count"), ("sentences",) * 2, ("prefixes",) * 2)
    )
    click.echo(f"Wrote {out}: {counts}.", err=True)
