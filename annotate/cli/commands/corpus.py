"""`keylore corpus`."""

import sys
from typing import Any

import click

from annotate.cli.options import flags_of
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences


@click.command("corpus")
@click.argument("paths", nargs=-1, required=True, metavar="PATH…")
@flags_of(CorpusOptions)
def command(paths: tuple[str, ...], **options: Any) -> None:
    """Print the sentences that mining would see, one a line.

    A PATH is a file, a folder, hf:<data set>[:<configuration>[:<split>]] or wikitext-103.
    """
    summary = CorpusSummary()
    # Bytes, so that the output is UTF-8 whatever the terminal's locale.
    for sentence in read_sentences(paths, CorpusOptions(**options), summary):
        sys.stdout.buffer.write(sentence.text.encode() + b"\n")
    sys.stdout.buffer.flush()
    counts = f"Sentences: {summary.sentences:,}. Documents: {summary.documents:,}."
    click.echo("\n".join([summary.account(), counts, *summary.notes()]), err=True)
