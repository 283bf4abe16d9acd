"""Sentences with their words: from CoNLL-U as it is, and from spaCy for other text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from mining.corpus.conllu import Word
from mining.corpus.options import CorpusOptions
from mining.corpus.sentences import Sentence, read_sentences
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError

S = TypeVar("S", bound=Sentence)
_LONGEST = 20_000
"""Characters given to spaCy, whose memory grows with them. No model here attends over more."""


def read_parsed(
    sources: Sequence[str | Path],
    options: CorpusOptions | None = None,
    summary: CorpusSummary | None = None,
    pipeline: str = "",
) -> Iterator[Sentence]:
    """`pipeline` names an installed spaCy pipeline, for the sentences that come with no words."""
    return with_words(read_sentences(sources, options, summary), pipeline)


def with_words(sentences: Iterable[S], pipeline: str) -> Iterator[S]:
    if not pipeline:
        yield from sentences
        return
    texts = (("" if each.words else each.text[:_LONGEST], each) for each in sentences)
    for parse, sentence in _load(pipeline).pipe(texts, as_tuples=True, batch_size=64):
        yield sentence if sentence.words else replace(sentence, words=_words(parse))


def _load(pipeline: str) -> Any:
    try:
        import spacy
    except ImportError as error:
        raise UserError(
            "Parsing plain text needs spaCy, which is not installed. Install the “spacy” extra "
            f"and the pipeline “{pipeline}”, or give the corpus as CoNLL-U."
        ) from error
    # spaCy would also take a path or any package's name, and this name can come from a browser.
    installed = spacy.util.get_installed_models()
    if pipeline not in installed:
        raise UserError(
            f"The spaCy pipeline “{pipeline}” is not installed. "
            f"Installed pipelines: {', '.join(installed) or 'none'}."
        )
    return spacy.load(pipeline, exclude=["ner", "lemmatizer"])


def _words(parse: Any) -> tuple[Word, ...]:
    tokens = [token for token in parse if not token.is_space]
    places = {token.i: place for place, token in enumerate(tokens)}
    return tuple(
        Word(
            token.idx,
            token.idx + len(token),
            tag=token.pos_ or None,
            head=None if token.head.i == token.i else places.get(token.head.i),
            label=token.dep_.lower() or None,
        )
        for token in tokens
    )
