"""From a group of sentences to their arrays. Groups are independent, so any process may do one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from mining.corpus import Sentence
from mining.models.encoding import Encoded, count_tokens, encode_all, head_of
from mining.triggers.sentences import SentenceTable

Row = tuple[str, int, str, int]
"""A `Sentence`'s text and places, as a tuple, which is several times quicker to pickle."""
Tokenised = tuple[SentenceTable, Counter[str]]
"""The sentences that have a token, with origins from 0, and what they add to the run's totals."""


@dataclass(frozen=True)
class Tokenising:
    backend: Any
    """A `tokenizers.Tokenizer`."""
    longest: int
    """The most tokens that a prefix may have."""

    def __call__(self, group: list[Row]) -> Tokenised:
        """A sentence that is too long keeps one token more than is run: the last one's next."""
        totals: Counter[str] = Counter()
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
        return table, totals


def _close_gaps(table: SentenceTable) -> None:
    """Some tokenizers leave a token's leading space out of its span. Put it back."""
    starts, ends = table.offsets.T  # each [tokens]
    starts[1:] = starts[1:].clip(max=ends[:-1])
    starts[table.tokens.starts[:-1]] = 0
