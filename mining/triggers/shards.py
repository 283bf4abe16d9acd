"""Cutting a corpus into files of tokenised sentences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mining.arrays import read_arrays, write_arrays
from mining.corpus import CorpusSummary, Sentence
from mining.errors import UserError
from mining.models.loading import Encoded, LoadedTokenizer
from mining.triggers.sentences import SentenceTable
from mining.work import Shard, Tick

_CHARACTERS_AT_ONCE = 200_000


def write_shards(
    sentences: Iterator[Sentence],
    summary: CorpusSummary,
    words: LoadedTokenizer,
    size: int,
    folder: Path,
    tick: Tick,
) -> Iterator[Shard]:
    """Shards of about `size` tokens. The last one carries the totals of the whole corpus."""
    totals = Counter(prefixes=0, cut_sentences=0, cut_tokens=0, tokenless_sentences=0)
    tables = _tokenised(sentences, words, totals, tick)
    waiting: list[SentenceTable] = []
    for number in count():
        # Reading a little past the shard shows whether it is the last.
        while _tokens_before_last(waiting) < size and (more := next(tables, None)) is not None:
            waiting.append(more)
        if not waiting:
            raise UserError("This model's tokenizer finds no token in the corpus.")
        table = SentenceTable.joined(waiting)
        rows = np.arange(len(table))
        inside = table.tokens.starts[:-1] < size
        meta: dict[str, Any] = {"number": number, "longest": words.longest_prefix}
        if inside.all():
            meta |= {"corpus": summary.as_dict(), **totals}
        path, own = folder / f"shard-{number}", table.take(rows[inside])
        write_arrays(path, meta, own.arrays())
        yield Shard(path, int(np.minimum(own.tokens.lengths, words.longest_prefix).sum()))
        if inside.all():
            return
        waiting = [table.take(rows[~inside])]


def read_shard(path: Path) -> tuple[dict[str, Any], SentenceTable]:
    meta, arrays = read_arrays(path)
    return meta, SentenceTable.from_arrays(arrays)


def _tokens_before_last(tables: list[SentenceTable]) -> int:
    return int(tables[-1].origins[-1] - tables[0].origins[0]) if tables else -1


def _tokenised(
    sentences: Iterator[Sentence], words: LoadedTokenizer, totals: Counter[str], tick: Tick
) -> Iterator[SentenceTable]:
    """A sentence that is too long keeps one token more than is run, to be the last one's next."""
    origin, longest = 0, words.longest_prefix
    for group in _grouped(sentences):
        kept: list[Sentence] = []
        encoded: list[Encoded] = []
        texts = [sentence.text for sentence in group]
        for sentence, (ids, offsets) in zip(group, words.encode_all(texts), strict=True):
            totals["prefixes"] += min(len(ids), longest)
            if len(ids) > longest:
                totals.update(cut_sentences=1, cut_tokens=len(ids) - longest)
                ids, offsets = ids[: longest + 1], offsets[: longest + 1]
                sentence = replace(sentence, text=sentence.text[: offsets[-1][1]])
            if ids:
                kept.append(sentence)
                encoded.append((ids, offsets))
            else:
                totals["tokenless_sentences"] += 1
        tick(0)
        if kept:
            table = SentenceTable.of(kept, encoded, origin)
            _close_gaps(table)
            origin += len(table.tokens.values)
            yield table


def _close_gaps(table: SentenceTable) -> None:
    """Some tokenizers leave a token's leading space out of its span. Put it back."""
    starts, ends = table.offsets.T
    starts[1:] = np.minimum(starts[1:], ends[:-1])
    starts[table.tokens.starts[:-1]] = 0


def _grouped(sentences: Iterator[Sentence]) -> Iterator[list[Sentence]]:
    group: list[Sentence] = []
    characters = 0
    for sentence in sentences:
        group.append(sentence)
        characters += len(sentence.text)
        if characters >= _CHARACTERS_AT_ONCE:
            yield group
            group, characters = [], 0
    yield group
