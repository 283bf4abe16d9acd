"""`keylore analyze`: a subcommand for each analysis in the catalog."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from annotate.cli.options import (
    TakesPaths,
    flags_of,
    model_flags,
    model_of,
    out_flag,
    paths_flag,
    values_of,
)
from annotate.paths import FIXTURES
from mining.catalog import ANALYSES, SETTLED_BY_RUN, Kind
from mining.corpus import CorpusOptions
from mining.progress import progress_display
from mining.work import Request

_CORPUS = "Files, folders, hf:<data set>[:<configuration>[:<split>]] or wikitext-103."
_FACTS = "CSV, JSON or JSON Lines files, or folders of them. Default: the facts that Keylore ships."


@click.group("analyze")
def command() -> None:
    """Run one analysis, with no database or broker.

    An interrupted analysis resumes when the same command is run again. `keylore import` loads
    the file that it writes.
    """


def _subcommand(kind: Kind) -> click.Command:
    def analyze(out: Path, triggers: Path | None = None, **given: Any) -> None:
        inputs = given[kind.reads]
        if triggers:
            _refuse_mining_flags()
        if kind.reads == "facts":
            inputs = inputs or (str(FIXTURES / "facts"),)
        elif not (inputs or triggers):
            raise click.UsageError("Give --corpus, or --triggers with a file from `keylore mine`.")
        from mining.analyses.local import analyse_locally

        options = values_of(kind.options, given)
        corpus_options = values_of(CorpusOptions, given) if kind.reads == "corpus" else {}
        request = Request(kind.name, model_of(given), options, inputs, corpus_options, triggers)
        analyse_locally(request, out, progress_display)
        source = json.loads(out.read_bytes())["source"]
        for note in filter(None, [source.get("account"), *source.get("notes", ())]):
            click.echo(note, err=True)
        counted = "facts" if kind.reads == "facts" else "sentences"
        count = f": {counted} {source[counted]:,}" if counted in source else ""
        click.echo(f"Wrote {out}{count}.", err=True)

    flags = [model_flags, *_input_flags(kind), out_flag, flags_of(kind.options)]
    if kind.reads == "corpus":
        flags.append(flags_of(CorpusOptions))
    for flag in reversed(flags):
        analyze = flag(analyze)
    return click.command(kind.name, cls=TakesPaths, help=kind.summary)(analyze)


def _refuse_mining_flags() -> None:
    """A run file has settled these, and to ignore one would mislabel the result."""
    context = click.get_current_context()
    for name in ("corpus", *SETTLED_BY_RUN, *(item.name for item in fields(CorpusOptions))):
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"Give --{name.replace('_', '-')} or --triggers, not both.")


def _input_flags(kind: Kind) -> list[Any]:
    if kind.reads == "facts":
        return [paths_flag("--facts", _FACTS, required=False)]
    flags: list[Any] = [paths_flag("--corpus", _CORPUS, required=not kind.reuses_triggers)]
    if kind.reuses_triggers:
        path = click.Path(exists=True, dir_okay=False, path_type=Path)
        about = "A file from `keylore mine`, to use instead of mining a corpus."
        flags.append(click.option("--triggers", type=path, help=about))
    return flags


for _kind in ANALYSES.values():
    command.add_command(_subcommand(_kind))
