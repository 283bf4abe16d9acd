"""From a group of sentences to their arrays. Groups are independent, so any process may do one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mining.arrays import Ragged, spans, starts_of
from mining.corpus import CorpusOptions, Sentence
from mining.corpus.conversations import Conversation
from mining.models.encoding import Encoded, count_tokens, encode_all, encode_whole, head_of
from mining.triggers.sentences import TEMPLATE, SentenceTable
from mining.triggers.templating import ChatTemplate, Templated

if TYPE_CHECKING:
    from mining.models.loading import LoadedTokenizer

Row = tuple[str, int, str, int]
"""A `Sentence`'s text and places, as a tuple, which is several times quicker to pickle."""
Tokenised = tuple[SentenceTable, Counter[str]]
"""The sentences that have a token, with origins from 0, and what they add to the run's totals."""
WHOLE_TOTALS = ("long_records", "windows", "lost_turns")
"""Those that only records and conversations add."""
_NONE = SentenceTable.of([], [])


@dataclass(frozen=True)
class Tokenising:
    backend: Any
    """A `tokenizers.Tokenizer`."""
    longest: int
    """The most tokens that a prefix may have."""
    records: bool = False
    """Whether every text is cut into windows, as a conversation is, and not cut short."""
    template: ChatTemplate | None = None

    @classmethod
    def of(cls, words: "LoadedTokenizer", options: CorpusOptions) -> Self:
        template = ChatTemplate.of(words.tokenizer, words.start_id)
        backend = words.tokenizer.backend_tokenizer
        return cls(backend, words.longest_prefix, options.split == "records", template)

    def __call__(self, group: list[Row]) -> Tokenised:
        """A text that goes on keeps one token more than is run: the last one's next."""
        totals: Counter[str] = Counter()
        tables = []
        for whole, rows in groupby(group, self.is_whole):
            if whole:
                tables += [_windows(self._whole(row), row, self.longest, totals) for row in rows]
            else:
                tables.append(self._sentences(list(rows), totals))
        table = tables[0] if len(tables) == 1 else SentenceTable.joined([_NONE, *tables])
        return replace(table, origins=table.tokens.starts[:-1]), totals

    def is_whole(self, row: Row) -> bool:
        return self.records or isinstance(row[0], Conversation)

    def _whole(self, row: Row) -> Templated:
        text, _, document, _ = row
        if self.template and isinstance(text, Conversation):
            return self.template.apply(self.backend, text, document)
        ids, offsets = encode_whole(self.backend, text)
        return Templated(text, ids, offsets, np.zeros(len(ids), np.uint8))

    def _sentences(self, group: list[Row], totals: Counter[str]) -> SentenceTable:
        kept: list[Sentence] = []
        encoded: list[Encoded] = []
        texts = [head_of(self.backend, row[0], self.longest) for row in group]
        found = encode_all(self.backend, texts)
        for row, text, (ids, offsets) in zip(group, texts, found, strict=True):
            totals["prefixes"] += min(len(ids), self.longest)
            if len(ids) > self.longest:
                beyond = count_tokens(self.backend, row[0], len(text))
                totals.update(cut_sentences=1, cut_tokens=len(ids) + beyond - self.longest)
                ids, offsets = ids[: self.longest + 1], offsets[: self.longest + 1]
                text = text[: offsets[-1][1]]
            if ids:
                kept.append(Sentence(text, *row[1:]))
                encoded.append((ids, offsets))
            else:
                totals["tokenless_sentences"] += 1
        table = SentenceTable.of(kept, encoded)
        _close_gaps(table)
        return table


def _windows(whole: Templated, row: Row, longest: int, totals: Counter[str]) -> SentenceTable:
    """Consecutive windows, each with its own share of the text. One that is all template has no
    prefix to rank, and is not run."""
    size, is_content = len(whole.ids), whole.roles != TEMPLATE
    if whole.lost_turns:
        totals["lost_turns"] += whole.lost_turns
    if not is_content.any():
        totals["tokenless_sentences"] += 1
        return _NONE
    firsts = np.arange(0, size, longest)
    firsts = firsts[np.logical_or.reduceat(is_content, firsts)]
    lengths = np.minimum(size - firsts, longest + 1)
    totals["prefixes"] += int(is_content.sum())
    if size > longest:
        totals.update(long_records=1, windows=len(firsts))
    own = spans(firsts, lengths)
    starts, ends = whole.offsets[firsts, 0], whole.offsets[firsts + lengths - 1, 1]
    ends[firsts + lengths == size] = len(whole.text)
    tokens = Ragged(whole.ids[own], starts_of(lengths))
    return SentenceTable(
        tokens,
        whole.offsets[own] - starts.repeat(lengths)[:, None],
        Ragged.of_texts(whole.text[start:end] for start, end in zip(starts, ends, strict=True)),
        Ragged.of_texts([row[2]] * len(firsts)),
        np.tile(np.array([row[1], row[3]], np.int64), (len(firsts), 1)),
        tokens.starts[:-1],
        whole.roles[own],
    )


def notes_on(totals: Mapping[str, Any], template: ChatTemplate) -> list[str]:
    """What a run says of its windows and conversations."""
    notes = []
    if totals.get("long_records"):
        notes.append(
            f"Records longer than the model's {totals['longest']:,} tokens: "
            f"{totals['long_records']:,}, run as {totals['windows']:,} consecutive windows."
        )
    if totals["corpus"].get("conversations"):
        notes.append(template.account)
    if totals.get("lost_turns"):
        notes.append(f"Turns that the chat template leaves out: {totals['lost_turns']:,}.")
    return notes


def _close_gaps(table: SentenceTable) -> None:
    """Some tokenizers leave a token's leading space out of its span. Put it back."""
    starts, ends = table.offsets.T  # each [tokens]
    starts[1:] = starts[1:].clip(max=ends[:-1])
    starts[table.tokens.starts[:-1]] = 0
