"""`keylore corpus`."""

import json
import sys
from typing import Any

import click

from annotate.cli.options import flags_of
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.corpus.conversations import Conversation
from mining.models.spec import ModelSpec

_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""JSON allows them in a string, but many programs end a line there."""


@click.command("corpus")
@click.argument("paths", nargs=-1, required=True, metavar="PATH…")
@flags_of(CorpusOptions)
@click.option("--json", "as_json", is_flag=True, help="Print each as a JSON string, on one line.")
@click.option("--model", help="Show conversations as this model's chat template renders them.")
def command(paths: tuple[str, ...], as_json: bool, model: str | None, **options: Any) -> None:
    """Print the sentences that mining would see, one a line.

    A PATH is a file, a folder, hf:<data set>[:<configuration>[:<split>]] or wikitext-103.
    """
    summary, template = CorpusSummary(), None
    if model:
        from mining.models.loading import load_tokenizer
        from mining.triggers.templating import ChatTemplate

        words = load_tokenizer(ModelSpec(model))
        template = ChatTemplate.of(words.tokenizer, words.start_id)
    # Bytes, so that the output is UTF-8 whatever the terminal's locale.
    for sentence in read_sentences(paths, CorpusOptions(**options), summary):
        text = sentence.text
        if template and isinstance(text, Conversation):
            text = template.render(text, sentence.document)
        line = json.dumps(text, ensure_ascii=False).translate(_BREAKS) if as_json else text
        sys.stdout.buffer.write(line.encode() + b"\n")
    sys.stdout.buffer.flush()
    unit = "Records" if options["split"] == "records" else "Sentences"
    counts = f"{unit}: {summary.sentences:,}. Documents: {summary.documents:,}."
    how = [template.account] if template and summary.conversations else []
    click.echo("\n".join([summary.account(), counts, *summary.notes(), *how]), err=True)
