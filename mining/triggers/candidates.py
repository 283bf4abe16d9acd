"""The top-k: prefixes that may yet be among a row's best. It stays on the model's device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor

from mining.triggers.arrays import Array

# How far one prefix's float32 coefficient may move with the batch that it is computed in.
_RELATIVE_NOISE = 1e-4
_ABSOLUTE_NOISE = 2e-5
# Shared among the rows that have many ties, so that memory never grows with the corpus.
_MOST_TIES = 2**20
_ODD = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class Candidates:
    """Columns of equal length."""

    row: Tensor
    score: Tensor
    """The coefficient, negated in a run on the negative end."""
    hash: Tensor
    """Of the prefix's token ids."""
    place: Tensor
    """Of its last token in the corpus, in the first sentence that nominated it."""
    count: Tensor

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(*(torch.from_numpy(arrays[item.name].copy()) for item in fields(cls)))

    @classmethod
    def joined(cls, pieces: Sequence["Candidates"]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(piece).values() for piece in pieces), strict=True)))

    def arrays(self) -> dict[str, Array]:
        return {name: column.cpu().numpy() for name, column in vars(self).items()}

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: Tensor) -> "Candidates":
        return Candidates(*(column.index_select(0, chosen) for column in vars(self).values()))

    def best(self, rows: int, keep: int) -> tuple["Candidates", Tensor]:
        """Merge equal prefixes, rank each row, and cut it to `keep` and whatever ties with those.

        Also gives where each survivor was. Ties are kept because a prefix that loses one here
        may have an earlier sentence in another shard, and its count must then be whole.
        """
        by_place = self.place.sort(stable=True).indices
        names, by_name = (self.hash + self.row.long() * _ODD)[by_place].sort(stable=True)
        repeats = names.unique_consecutive(return_counts=True)[1]
        ends = repeats.cumsum(0)
        sums = self.count[by_place[by_name]].cumsum(0)[ends - 1]
        counts = torch.zeros_like(self.count)
        counts[by_name[ends - repeats]] = sums.diff(prepend=sums.new_zeros(1)).to(counts.dtype)
        firsts = counts.nonzero()[:, 0]
        chosen = by_place[firsts]

        ranks, by_rank = _rank_keys(self.row[chosen], self.score[chosen]).sort(stable=True)
        chosen, counts = chosen[by_rank], counts[firsts[by_rank]]
        kept = _survivors(((ranks + 2**31) >> 32), self.score[chosen], rows, keep)
        chosen = chosen[kept]
        columns = (self.row, self.score, self.hash, self.place)
        return Candidates(*(column[chosen] for column in columns), counts[kept]), chosen

    def floors(self, rows: int, keep: int) -> Tensor:
        """[rows]: the score below which nothing matters any more. Call it on `best`'s result."""
        return floors_of(self.row, self.score, rows, keep)

    def ranks(self, rows: int) -> Tensor:
        """Each one's rank in its row. Call it on `best`'s result."""
        return _ranks(self.row, rows)


def floors_of(row: Tensor, score: Tensor, rows: int, keep: int) -> Tensor:
    starts = _starts(row, rows)
    padded = torch.cat([score, score.new_full((1,), -torch.inf)])
    return less_noise(padded[torch.where(starts.diff() >= keep, starts[:-1] + keep - 1, -1)])


def less_noise(score: Tensor) -> Tensor:
    return score - (score.abs() * _RELATIVE_NOISE + _ABSOLUTE_NOISE)


def _rank_keys(row: Tensor, score: Tensor) -> Tensor:
    """Whole numbers that sort by row, and then by falling score."""
    bits = (score + 0.0).view(torch.int32)  # The sum turns −0 into 0.
    return (row.long() << 32) - (bits ^ (bits >> 31 & 0x7FFFFFFF))


def _survivors(row: Tensor, score: Tensor, rows: int, keep: int) -> Tensor:
    ranks = _ranks(row, rows)
    close = score >= floors_of(row, score, rows, keep)[row]
    crowded = (close & (ranks == 2 * keep)).sum().clamp_min(1)
    return (close & (ranks < keep + (_MOST_TIES // crowded).clamp_min(keep))).nonzero()[:, 0]


def _starts(row: Tensor, rows: int) -> Tensor:
    return torch.searchsorted(row, torch.arange(rows + 1, dtype=row.dtype, device=row.device))


def _ranks(row: Tensor, rows: int) -> Tensor:
    return torch.arange(len(row), device=row.device) - _starts(row, rows)[row]
