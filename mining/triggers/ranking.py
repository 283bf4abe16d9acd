"""From the merged part to the rows of a trigger store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mining.arrays import Array, Ragged, spans, starts_of
from mining.catalog import MiningOptions
from mining.triggers.decoys import random_prefixes
from mining.triggers.parts import Part
from mining.triggers.sentences import SentenceTable
from mining.triggers.storing import FLAGS, KINDS, MISSING, KeyTable

Tables = Callable[[], Iterable[SentenceTable]]
"""Reads the shards, in order."""
Scorer = Callable[[SentenceTable, Array, Array], Array]
"""Given sentences, rows and prefixes, the score of each row on its prefix."""


@dataclass(frozen=True)
class Ranking:
    """[rows, columns] each."""

    place: Array
    """MISSING in an empty column."""
    score: Array
    count: Array
    trail: Array
    """A row of `trails`. The last of those is empty."""
    trails: Ragged

    @classmethod
    def of(cls, part: Part, ranks: int) -> Self:
        """The candidates in the first `ranks` columns, and then examples from below the top."""
        rank = part.candidates.ranks(len(part.rows)).numpy()
        found, kept = part.candidates.arrays(), np.flatnonzero(rank < ranks)
        cells, shape = (found["row"][kept], rank[kept]), (len(part.rows), ranks)
        place, trail = np.full(shape, MISSING), np.full(shape, len(part.trails))
        score, count = np.zeros(shape, np.float32), np.zeros(shape, np.uint32)
        place[cells], score[cells] = found["place"][kept], found["score"][kept]
        count[cells], trail[cells] = found["count"][kept], kept
        ceilings = np.where(place == MISSING, np.inf, score).min(axis=1)
        lower_place, lower_score = part.sample.below(ceilings)
        return cls(
            np.hstack([place, lower_place]),
            np.hstack([score, lower_score]),
            np.hstack([count, np.ones(lower_place.shape, np.uint32)]),
            np.hstack([trail, np.full(lower_place.shape, len(part.trails))]),
            Ragged(part.trails.values, starts_of(np.append(part.trails.lengths, 0))),
        )

    def rescored(
        self, tables: Tables, scorer: Scorer, traced: Array, ranks: int, keep: int
    ) -> Self:
        """Score everything again, and cut the first `ranks` columns to the best `keep`."""
        sentences, at = _sources(self.place, tables)
        row, column = np.nonzero(at != MISSING)
        ends = at[row, column]
        lengths = np.where(traced[row], sentences.lengths_at(ends), 1)
        values = scorer(sentences, np.repeat(row, lengths), spans(ends + 1 - lengths, lengths))
        trails = Ragged(values, starts_of(np.append(lengths, 0)))
        score = np.full(at.shape, -np.inf, np.float32)
        score[row, column] = values[trails.starts[1:-1] - 1]
        trail = np.full(at.shape, len(row))
        trail[row, column] = np.where(traced[row], np.arange(len(row)), len(row))

        best = np.lexsort((self.place[:, :ranks], -score[:, :ranks]))[:, :keep]
        order = np.hstack([best, ranks + np.argsort(-score[:, ranks:], kind="stable")])
        score[at == MISSING] = 0
        place, score, count, trail = (
            np.take_along_axis(cells, order, axis=1)
            for cells in (self.place, score, self.count, trail)
        )
        return replace(self, place=place, score=score, count=count, trail=trail, trails=trails)


def key_table(
    part: Part, ranking: Ranking, tables: Tables, options: MiningOptions, keep: int, prefixes: int
) -> tuple[SentenceTable, KeyTable]:
    """Keys, then random directions, then random prefixes.

    A decoy of random prefixes shows the numbers of the key that it is matched to, token for
    token, so that only its text could give it away.
    """
    rows, sign = part.rows, -1 if options.sign == "negative" else 1
    matched = np.flatnonzero(rows.matched)
    source = np.concatenate([np.arange(len(rows)), matched])
    is_drawn = np.arange(len(source)) >= len(rows)
    lengths = ranking.trails.lengths[ranking.trail[matched]]
    lengths[:, keep:] = 0
    drawn = random_prefixes(lengths, tables(), options.seed)
    sentences, at = _sources(np.vstack([ranking.place, drawn]), tables)
    score = np.where(at == MISSING, 0, ranking.score[source])

    kind = np.where(rows.index[source] == MISSING, KINDS.index("random_direction"), 0)
    kind[is_drawn] = KINDS.index("random_prefixes")
    edges, histogram = (each[source] for each in part.sample.histograms(sign))
    traced = np.flatnonzero(rows.traced[source])
    trails = _trails(sentences, at, traced, ranking.trail[source[traced]], ranking.trails)
    return sentences, KeyTable(
        layer=rows.layer[source],
        index=np.where(kind, MISSING, rows.index[source]),
        kind=kind.astype(np.uint8),
        flags=_flags(sentences, at[:, : options.top], score[:, : options.top]),
        at=at.astype(np.int32),
        coefficient=sign * score + np.float32(0),
        count=ranking.count[source],
        trails=Ragged(sign * trails.values + np.float32(0), trails.starts),
        active_share=part.active[source] / prefixes,
        sampled=np.where(is_drawn, 0, len(part.sample.places)),
        edges=Ragged(edges.ravel(), np.arange(len(source) + 1) * edges.shape[1]),
        histogram=Ragged(histogram.ravel(), np.arange(len(source) + 1) * histogram.shape[1]),
    )


def _sources(places: Array, tables: Tables) -> tuple[SentenceTable, Array]:
    """The sentences that hold these places, and each place as a prefix of those."""
    found = places != MISSING
    wanted, which = np.unique(places[found], return_inverse=True)
    pieces = []
    for table in tables():
        first = table.origins[0]
        low, high = np.searchsorted(wanted, [first, first + len(table.tokens.values)])
        pieces.append(table.take(np.unique(table.rows_at(wanted[low:high] - first))))
    sentences = SentenceTable.joined(pieces)
    at = np.full(places.shape, MISSING)
    at[found] = sentences.at_places(wanted)[which]
    return sentences, at


def _trails(
    sentences: SentenceTable, at: Array, traced: Array, trail: Array, trails: Ragged
) -> Ragged:
    """Each row's per-token scores end to end, with NaN for a prefix that has none."""
    found = at[traced] != MISSING
    lengths = np.where(found, sentences.lengths_at(at[traced]), 0)
    known = trails.take(trail[found])
    values = np.full(lengths.sum(), np.nan, np.float32)
    values[spans(starts_of(lengths[found])[:-1], known.lengths)] = known.values
    sizes = np.zeros(len(at), np.int64)
    sizes[traced] = lengths.sum(axis=1)
    return Ragged(values, starts_of(sizes))


def _flags(sentences: SentenceTable, at: Array, score: Array) -> Array:
    fires = score > 0
    is_first = sentences.tokens.depths[at] == 0
    flagged = {
        "dead": ~fires.any(axis=1),
        "few_triggers": (at == MISSING).any(axis=1),
        "first_token_only": fires.any(axis=1) & (is_first | ~fires).all(axis=1),
    }
    bits: Array = np.sum([flagged[flag] << bit for bit, flag in enumerate(FLAGS)], axis=0)
    return bits.astype(np.uint8)
