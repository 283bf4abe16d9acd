"""From the merged part to the rows of a trigger store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mining.arrays import Array, Ragged, spans, starts_of
from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.models.spec import DTYPES
from mining.triggers.decoys import random_prefixes
from mining.triggers.keys import matched_rows
from mining.triggers.parts import Part
from mining.triggers.sentences import SentenceTable
from mining.triggers.storing import FLAGS, KINDS, MISSING, KeyTable

Tables = Callable[[], Iterable[SentenceTable]]
"""Reads the shards."""
_SPARSE = 8


@dataclass(frozen=True)
class Ranking:
    """[rows, columns] each."""

    place: Array
    """MISSING in an empty column."""
    score: Array
    count: Array
    scored_in: Array
    """An index into DTYPES."""
    trail: Array
    """A row of `trails`. The first of those is empty."""
    trails: Ragged

    @classmethod
    def of(cls, part: Part, ranks: int, dtype: str) -> Self:
        """The candidates in the first `ranks` columns, and then examples from below the top."""
        found = part.candidates.arrays()
        if not len(part.candidates):
            raise UserError("Nothing that was mined is active on this corpus. Use a larger one.")
        starts = np.searchsorted(found["row"], np.arange(len(part.rows) + 1, dtype=np.int32))
        chosen = starts[:-1, None] + np.arange(ranks)
        filled = chosen < starts[1:, None]
        chosen *= filled
        score = np.where(filled, found["score"][chosen], np.float32(np.inf))
        lower_place, lower_score = part.sample.below(score.min(axis=1))
        score[~filled] = 0
        count = found["count"][chosen].astype(np.uint32) * filled
        place = np.hstack([np.where(filled, found["place"][chosen], MISSING), lower_place])
        return cls(
            place,
            np.hstack([score, lower_score]),
            np.hstack([count, np.ones(lower_place.shape, np.uint32)]),
            np.full(place.shape, DTYPES.index(dtype), np.uint8),
            np.hstack([(chosen + 1) * filled, np.zeros_like(lower_place)]),
            Ragged(part.trails.values, np.append(0, part.trails.starts)),
        )


def key_table(
    part: Part, ranking: Ranking, tables: Tables, options: MiningOptions, keep: int, prefixes: int
) -> tuple[SentenceTable, KeyTable]:
    """Keys, then random directions, then random prefixes.

    A decoy of random prefixes shows the numbers of the key that it is matched to, token for
    token, so that only its text could give it away.
    """
    rows, sign = part.rows, -1 if options.sign == "negative" else 1
    matched = matched_rows(rows, ranking.place[:, options.top - 1] != MISSING, options.seed)
    source = np.concatenate([np.arange(len(rows)), matched])
    is_drawn = np.arange(len(source)) >= len(rows)
    lengths = ranking.trails.lengths[ranking.trail[matched]]
    lengths[:, keep:] = 0
    drawn = random_prefixes(lengths, tables(), options.seed)
    sentences, at = sources(np.vstack([ranking.place, drawn]), tables)
    score = np.where(at == MISSING, 0, ranking.score[source])

    kind = np.where(rows.index[source] == MISSING, KINDS.index("random_direction"), 0)
    kind[is_drawn] = KINDS.index("random_prefixes")
    edges, histogram = (each[source] for each in part.sample.histograms(sign))
    traced = np.flatnonzero(ranking.trails.lengths[ranking.trail[source, 0]])
    trails = _trails(sentences, at, traced, ranking.trail[source[traced]], ranking.trails)
    return sentences, KeyTable(
        layer=rows.layer[source],
        index=np.where(kind, MISSING, rows.index[source]),
        kind=kind.astype(np.uint8),
        flags=_flags(sentences, at[:, : options.top], score[:, : options.top]),
        at=at.astype(np.int32),
        coefficient=sign * score + np.float32(0),
        count=ranking.count[source],
        scored_in=ranking.scored_in[source],
        trails=Ragged(sign * trails.values + np.float32(0), trails.starts),
        active_share=part.active[source] / prefixes,
        sampled=np.where(is_drawn, 0, len(part.sample.places)),
        edges=Ragged(edges.ravel(), np.arange(len(source) + 1) * edges.shape[1]),
        histogram=Ragged(histogram.ravel(), np.arange(len(source) + 1) * histogram.shape[1]),
    )


def sources(places: Array, tables: Tables) -> tuple[SentenceTable, Array]:
    """The sentences that hold these places, in corpus order, and each place as a prefix of those.

    A table's sentences are in corpus order, but those of two tables may alternate.
    """
    wanted, which = _distinct(places)
    pieces = []
    for table in tables():
        bounds = np.searchsorted(wanted, [table.origins, table.origins + table.tokens.lengths])
        pieces.append(table.take(np.flatnonzero(bounds[1] > bounds[0])))
    sentences = SentenceTable.joined(pieces)
    if (np.diff(sentences.origins) < 0).any():
        sentences = sentences.take(np.argsort(sentences.origins))
    return sentences, np.where(wanted == MISSING, MISSING, sentences.at_places(wanted))[which]


def _distinct(places: Array) -> tuple[Array, Array]:
    """`np.unique` and its inverse, with no sort where the places crowd the corpus."""
    if places.max() > _SPARSE * places.size:
        return np.unique(places, return_inverse=True)
    slots, used = places - MISSING, np.zeros(places.max() + 1 - MISSING, bool)
    used[slots] = True
    distinct = np.flatnonzero(used)
    numbers = np.empty(len(used), np.int32)
    numbers[distinct] = np.arange(len(distinct))
    return distinct + MISSING, numbers[slots]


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
