"""How a key behaves below its top ranks, from one seeded sample of the corpus's prefixes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mining.arrays import Array, scramble
from mining.triggers.storing import MISSING

BINS = 24
_LEVELS = (0.9, 0.7, 0.5, 0.3, 0.1)
_NEARLY = 0.99
_MOST_SCORES = 2**24
_ROWS_AT_ONCE = 2048


def draw(places: Array, rows: int, seed: int) -> Array:
    """Which of `places` are in the sample: the lowest lots, however the corpus is cut up."""
    size = min(max(_MOST_SCORES // rows, 128), 2**14, len(places))
    lots = scramble(places ^ scramble(np.array([seed])))
    lowest = np.argpartition(lots, size - 1)[:size]
    return lowest[np.argsort(lots[lowest])]


@dataclass(frozen=True)
class Sample:
    places: Array
    """[prefixes], in the order of their lots."""
    scores: Array
    """[prefixes, rows]"""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["sample_places"], arrays["sample_scores"])

    @classmethod
    def joined(cls, samples: Sequence["Sample"], seed: int) -> Self:
        places = np.concatenate([sample.places for sample in samples])
        rows = samples[0].scores.shape[1]
        chosen = draw(places, rows, seed)
        lines = [line for sample in samples for line in sample.scores]
        scores = np.array([lines[at] for at in chosen.tolist()], np.float32).reshape(-1, rows)
        return cls(places[chosen], scores)

    def arrays(self) -> dict[str, Array]:
        return {"sample_places": self.places, "sample_scores": self.scores}

    def histograms(self, sign: int) -> tuple[Array, Array]:
        """Each row's edges [rows, BINS + 1] and counts [rows, BINS] of coefficients."""
        edges, counts = [], []
        for first in range(0, self.scores.shape[1], _ROWS_AT_ONCE):
            values = sign * self.scores[:, first : first + _ROWS_AT_ONCE]
            low, rows = values.min(axis=0), values.shape[1]
            width = np.maximum(values.max(axis=0) - low, 1e-3 * np.maximum(abs(low), 1e-3)) / BINS
            bins = ((values - low) / width).astype(np.int32).clip(max=BINS - 1)
            bins += np.arange(rows, dtype=np.int32) * BINS
            counts.append(np.bincount(bins.ravel(), minlength=rows * BINS).reshape(rows, BINS))
            edges.append(low[:, None] + width[:, None] * np.arange(BINS + 1))
        return np.concatenate(edges).astype(np.float32), np.concatenate(counts).astype(np.uint32)

    def below(self, ceilings: Array) -> tuple[Array, Array]:
        """Active examples at falling shares of each row's ceiling: their places and scores.

        → [rows, levels] each, with MISSING places where the sample has none.
        """
        rows = self.scores.shape[1]
        places = np.full((rows, len(_LEVELS)), MISSING)
        scores = np.zeros(places.shape, np.float32)
        for first in range(0, rows, _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            values, limit = np.ascontiguousarray(self.scores[:, some].T), ceilings[some]
            for column, level in enumerate(_LEVELS):
                limit = np.minimum(limit, level * ceilings[some])
                under = values * (values < limit[:, None])
                # The first of those that are nearly highest, so that float noise has no say.
                best = (under >= _NEARLY * under.max(axis=1, keepdims=True)).argmax(axis=1)
                scores[some, column] = found = under[np.arange(len(under)), best]
                places[some, column] = np.where(found > 0, self.places[best], MISSING)
                limit = found * _NEARLY
        return places, scores
