"""Tokenised sentences as arrays: the contents of a shard, and the sources in a trigger store."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from mining.arrays import Array, Ragged, spans
from mining.corpus import Sentence
from mining.records import ROLES, Trigger

Span = tuple[int, int]
TEMPLATE = len(ROLES)
"""The role of a token that is no message's content."""
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@dataclass(frozen=True)
class SentenceTable:
    """A prefix is named by `at`: the index of its last token in `tokens.values`."""

    tokens: Ragged
    offsets: Array
    """[tokens, 2]: each token's span of characters in its sentence."""
    texts: Ragged
    documents: Ragged
    indexes: Array
    """[sentences, 2]: the sentence's and its document's places in the corpus."""
    origins: Array
    """[sentences]: how many tokens of the corpus come before each."""
    roles: Array
    """[tokens]: an index into ROLES, which is 0 outside conversations, or TEMPLATE."""

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sentence],
        encoded: Sequence[tuple[Sequence[int], Sequence[Span]]],
        origin: int = 0,
    ) -> Self:
        tokens = Ragged.of([ids for ids, _ in encoded], np.int32)
        pairs = chain.from_iterable(offsets for _, offsets in encoded)
        return cls(
            tokens,
            np.fromiter(chain.from_iterable(pairs), np.int32).reshape(-1, 2),
            Ragged.of_texts(sentence.text for sentence in sentences),
            Ragged.of_texts(sentence.document for sentence in sentences),
            np.array([(s.index, s.document_index) for s in sentences], np.int64).reshape(-1, 2),
            origin + tokens.starts[:-1],
            np.zeros(len(tokens.values), np.uint8),
        )

    @classmethod
    def joined(cls, tables: Sequence["SentenceTable"]) -> Self:
        return cls(
            Ragged.joined([table.tokens for table in tables]),
            np.concatenate([table.offsets for table in tables]),
            Ragged.joined([table.texts for table in tables]),
            Ragged.joined([table.documents for table in tables]),
            np.concatenate([table.indexes for table in tables]),
            np.concatenate([table.origins for table in tables]),
            np.concatenate([table.roles for table in tables]),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tokens, texts, documents = (
            Ragged.named(name, arrays) for name in ("tokens", "texts", "documents")
        )
        roles = arrays.get("roles", np.zeros(len(tokens.values), np.uint8))
        return cls(
            tokens, arrays["offsets"], texts, documents, arrays["indexes"], arrays["origins"], roles
        )

    def arrays(self) -> dict[str, Array]:
        return {
            **self.tokens.arrays("tokens"),
            **self.texts.arrays("texts"),
            **self.documents.arrays("documents"),
            "offsets": self.offsets,
            "indexes": self.indexes,
            "origins": self.origins,
            **({"roles": self.roles} if self.roles.any() else {}),
        }

    def __len__(self) -> int:
        return len(self.tokens)

    def take(self, rows: Array) -> "SentenceTable":
        tokens = self.tokens.take(rows)
        own = spans(self.tokens.starts[rows], tokens.lengths)
        return SentenceTable(
            tokens,
            self.offsets[own],
            self.texts.take(rows),
            self.documents.take(rows),
            self.indexes[rows],
            self.origins[rows],
            self.roles[own],
        )

    def between(self, first: int, beyond: int) -> "SentenceTable":
        """These sentences, with no copy of their tokens."""
        own = slice(self.tokens.starts[first], self.tokens.starts[beyond])
        return SentenceTable(
            self.tokens.between(first, beyond),
            self.offsets[own],
            self.texts.between(first, beyond),
            self.documents.between(first, beyond),
            self.indexes[first:beyond],
            self.origins[first:beyond],
            self.roles[own],
        )

    def nominating(self, longest: int) -> Array:
        """Whether each token that is run, a sentence's first `longest`, ends a prefix to rank."""
        roles = self.roles
        if self.tokens.lengths.max(initial=0) > longest:
            roles = roles[self.tokens.depths < longest]
        nominating: Array = roles != TEMPLATE
        return nominating

    @property
    def places(self) -> Array:
        """[tokens]: how many tokens of the corpus come before each."""
        return spans(self.origins, self.tokens.lengths)

    def at_places(self, places: Array) -> Array:
        """The prefixes at these places of the corpus. The sentences must be in corpus order."""
        rows = np.searchsorted(self.origins, places, side="right") - 1
        at: Array = self.tokens.starts[rows] + places - self.origins[rows]
        return at

    def rows_at(self, at: Array) -> Array:
        """The sentence of each prefix."""
        return np.searchsorted(self.tokens.starts, at, side="right") - 1

    def lengths_at(self, at: Array) -> Array:
        lengths: Array = at - self.tokens.starts[self.rows_at(at)] + 1
        return lengths

    def trigger(
        self, at: int, coefficient: float, coefficients: list[float] | None, count: int, dtype: str
    ) -> Trigger:
        row = int(self.tokens.starts.searchsorted(at, side="right")) - 1
        first, beyond = self.tokens.starts[row : row + 2].tolist()
        text = self.texts.text(row)
        offsets = [(start, end) for start, end in self.offsets[first : at + 1].tolist()]
        end = offsets[-1][1]
        following = self.offsets[at + 1].tolist() if at + 1 < beyond else None
        # Two tokens share a character when each holds some of its bytes.
        partial = following is not None and following[0] < end and not text[end - 1].isascii()
        sentence_index, document_index = self.indexes[row].tolist()
        return Trigger(
            prefix=text[:end],
            token_ids=self.tokens.values[first : at + 1].tolist(),
            offsets=offsets,
            coefficient=coefficient,
            coefficients=coefficients,
            next_token=None if following is None else text[following[0] : following[1]],
            next_token_id=None if following is None else int(self.tokens.values[at + 1]),
            count=count,
            sentence=text,
            sentence_index=sentence_index,
            document=self.documents.text(row),
            document_index=document_index,
            partial=partial,
            mid_word=0 < end < len(text) and _in_word(text[end - 1]) and _in_word(text[end]),
            scored_in=dtype,
            role=(*ROLES, ROLES[0])[self.roles[at]],
        )


def _in_word(character: str) -> bool:
    """Scripts that are written without spaces do not show where their words end."""
    if character.isascii():
        return character.isalnum()
    letter = unicodedata.category(character)[0] in "LMN"
    return letter and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
