"""The sentences of a corpus, numbered and accounted for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mining.corpus.conllu import ParsedText, Word
from mining.corpus.conversations import Conversation
from mining.corpus.formats import ALSO_PLAIN, READERS, format_of, is_bookkeeping
from mining.corpus.options import CorpusOptions
from mining.corpus.passages import Document, Items, Map, split_passages
from mining.corpus.sources import NotText, find_sources
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    """Stripped, on one line, and free of control characters but tab. A record keeps all its
    whitespace, and so does a conversation, whose text is a `Conversation`."""
    index: int
    document: str
    document_index: int
    words: tuple[Word, ...] | None = None
    """The tags and parse, where the file has them."""


def read_sentences(
    sources: Sequence[str | Path],
    options: CorpusOptions | None = None,
    summary: CorpusSummary | None = None,
) -> Iterator[Sentence]:
    """Stream the sentences of files, folders and data sets. A corpus with none is refused."""
    return read_sentences_with(
        None, sources, options or CorpusOptions(), summary or CorpusSummary()
    )


def read_sentences_with(
    spread: Map | None,
    sources: Sequence[str | Path],
    options: CorpusOptions,
    summary: CorpusSummary,
) -> Iterator[Sentence]:
    """`spread` shares out the splitting."""
    # Reading ahead of a limit would count, in the summary, what lies beyond it.
    spread = None if options.max_sentences else spread
    document, begun = "", False
    for item in split_passages(_stream(sources, options, summary), spread):
        if isinstance(item, Document):
            document, begun = str(item), False
            continue
        text, words = (item.text, item.words) if isinstance(item, ParsedText) else (item, None)
        is_conversation = isinstance(text, Conversation)
        if not (is_conversation or words or options.split == "records"):
            text = text.strip()
        if text and not text.isspace():
            if summary.sentences == options.max_sentences > 0:
                summary.stopped_early = True
                return
            summary.documents += not begun
            begun = True
            summary.add_sentence(text)
            summary.conversations += is_conversation
            yield Sentence(text, summary.sentences - 1, document, summary.documents - 1, words)
    if not summary.sentences:
        names = ", ".join(Path(source).name for source in sources[:5]) or "it"
        raise UserError(
            " ".join(
                [f"The corpus is empty: no sentences were found in {names}.", *summary.notes()]
            )
        )


def _stream(sources: Sequence[str | Path], options: CorpusOptions, summary: CorpusSummary) -> Items:
    for source in find_sources(sources, summary):
        if is_bookkeeping(source):
            summary.count("skipped_files", f"{source.name} describes the data")
            continue
        kind = format_of(source, options)
        summary.files += 1
        summary.formats[kind] += 1
        try:
            yield from READERS[kind](source, options, summary)
        except NotText:
            if source.named:
                raise
            summary.files -= 1
            summary.formats[kind] -= 1
            summary.count("skipped_files", f"{source.name} is not text")
        except UserError as error:
            if options.split != "records" or source.named or kind not in ALSO_PLAIN:
                raise
            remedy = "If it is one of a repository's files, keep it whole with “plain” (--plain)."
            raise UserError(f"{error} {remedy}") from error
