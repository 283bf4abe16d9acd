"""Prefixes that may yet be among a row's best, on whichever device they were found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from mining.arrays import Array

# How far one prefix's float32 coefficient may move with the batch that it is computed in.
_RELATIVE_NOISE = 1e-4
_ABSOLUTE_NOISE = 2e-5
# Shared among the rows that have many ties, so that memory never grows with the corpus.
_MOST_TIES = 2**20
_MERGED_AT_ONCE = 2**17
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
        return cls(*(torch.from_numpy(arrays[item.name]) for item in fields(cls)))

    @classmethod
    def joined(cls, pieces: Sequence["Candidates"]) -> Self:
        return cls(*map(torch.cat, zip(*(vars(piece).values() for piece in pieces), strict=True)))

    def arrays(self) -> dict[str, Array]:
        return {name: column.cpu().numpy() for name, column in vars(self).items()}

    def to(self, device: torch.device | str) -> "Candidates":
        return Candidates(*(column.to(device) for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: Tensor) -> "Candidates":
        return Candidates(*(column.index_select(0, chosen) for column in vars(self).values()))

    def best(
        self, rows: int, keep: int, repeats: Tensor | None = None
    ) -> tuple["Candidates", Tensor]:
        """Merge equal prefixes, rank each row, and cut it to `keep` and whatever ties with those.

        Also gives where each survivor was. Ties are kept because a prefix that loses one here
        may have an earlier sentence in another shard, and its count must then be whole.
        `repeats` marks the only candidates that can equal another, where those are known.
        """
        counted, order = self._ranked(rows, repeats)
        row, score = self.row.index_select(0, order), self.score.index_select(0, order)
        order = order.index_select(0, _survivors(row, score, rows, keep))
        return counted.take(order), order

    def _ranked(self, rows: int, repeats: Tensor | None = None) -> tuple["Candidates", Tensor]:
        """These with merged counts, and the order of those that stand for their equals."""
        count = self._merged_counts(repeats)
        # One that was merged into another goes after the last row, where it is cut off.
        row = self.row.masked_fill(count == 0, rows)
        order = _order(_rank_keys(row, self.score), self.place)[: int(count.count_nonzero())]
        return replace(self, count=count), order

    def _merged_counts(self, repeats: Tensor | None) -> Tensor:
        """The first in the corpus of a row's equal prefixes has all their counts, the others 0."""
        among = None if repeats is None else repeats.nonzero()[:, 0]
        some = self if among is None else self.take(among)
        names = some.hash + some.row.long() * _ODD
        order = _order(names, some.place)
        names = names.index_select(0, order)
        firsts = (names.diff(prepend=names[:1] - 1) != 0).nonzero()[:, 0]
        totals = pad(some.count.index_select(0, order).cumsum(0), (1, 0))
        sums = totals.index_select(0, firsts).diff(append=totals[-1:]).int()
        counts = torch.zeros_like(some.count).index_copy_(0, order.index_select(0, firsts), sums)
        return counts if among is None else self.count.index_copy(0, among, counts)

    def floors(self, rows: int, keep: int) -> Tensor:
        """[rows]: the score below which nothing matters any more. Call it on `best`'s result."""
        return floors_of(self.row, self.score, rows, keep)

    def ranks(self, rows: int) -> Tensor:
        """Each one's rank in its row. Call it on `best`'s result."""
        return _ranks(self.row, rows)


def merge_ranked(pieces: Sequence[Candidates], rows: int, keep: int) -> tuple[Candidates, Tensor]:
    """`Candidates.joined(pieces).best(rows, keep)`, for pieces that `best` made, on the host.

    All of a 7B model's keys have 46 million candidates. A few rows at a time stay in the cache.
    """
    step = max(rows * _MERGED_AT_ONCE // max(sum(map(len, pieces)), _MERGED_AT_ONCE), 1)
    firsts = torch.arange(0, rows + step, step, dtype=torch.int32)
    bounds = [torch.searchsorted(piece.row, firsts).tolist() for piece in pieces]
    offsets = list(accumulate(map(len, pieces), initial=0))
    found, origins = [], []
    for block, first in enumerate(firsts[:-1].tolist()):
        own = [torch.arange(*each[block : block + 2]) for each in bounds]
        some = Candidates.joined([piece.take(at) for piece, at in zip(pieces, own, strict=True)])
        counted, order = some._ranked(rows)
        row, score = some.row.index_select(0, order) - first, some.score.index_select(0, order)
        order = order[_within_noise(row, score, step, keep)]
        found.append(counted.take(order))
        origins.append(torch.cat(list(map(torch.add, own, offsets))).index_select(0, order))
    best, origin = Candidates.joined(found), torch.cat(origins)
    # Ties share one allowance among all the rows, which only a crowded row can pass.
    if _starts(best.row, rows).diff().max() <= 2 * keep:
        return best, origin
    survivors = _survivors(best.row, best.score, rows, keep)
    return best.take(survivors), origin.index_select(0, survivors)


def floors_of(row: Tensor, score: Tensor, rows: int, keep: int) -> Tensor:
    starts = _starts(row, rows)
    if not len(score):
        return score.new_full((rows,), -torch.inf)
    last = score[(starts[:-1] + keep - 1).clamp(max=len(score) - 1)]
    return torch.where(starts.diff() >= keep, less_noise(last), -torch.inf)


def less_noise(score: Tensor) -> Tensor:
    return score - (score.abs() * _RELATIVE_NOISE + _ABSOLUTE_NOISE)


def _order(keys: Tensor, places: Tensor) -> Tensor:
    """Sort by key, and equal keys, which are few, by place."""
    # On a CPU NumPy's vectorised sort is several times faster than torch's.
    order = torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()
    same = keys.index_select(0, order).diff() == 0
    slots = (pad(same, (1, 0)) | pad(same, (0, 1)))[: len(keys)].nonzero()[:, 0]
    tied = order[slots]
    tied = tied[places[tied].argsort()]
    order[slots] = tied[keys[tied].argsort(stable=True)]
    return order


def _rank_keys(row: Tensor, score: Tensor) -> Tensor:
    """Whole numbers that sort by row, and then by falling score."""
    bits = (score + 0.0).view(torch.int32)  # The sum turns −0 into 0.
    return (row.long() << 32) - (bits ^ (bits >> 31 & 0x7FFFFFFF))


def _within_noise(row: Tensor, score: Tensor, rows: int, keep: int) -> Tensor:
    return score >= floors_of(row, score, rows, keep).index_select(0, row)


def _survivors(row: Tensor, score: Tensor, rows: int, keep: int) -> Tensor:
    ranks = _ranks(row, rows)
    close = _within_noise(row, score, rows, keep)
    crowded = (close & (ranks == 2 * keep)).sum().clamp_min(1)
    return (close & (ranks < keep + (_MOST_TIES // crowded).clamp_min(keep))).nonzero()[:, 0]


def _starts(row: Tensor, rows: int) -> Tensor:
    return torch.searchsorted(row, torch.arange(rows + 1, dtype=row.dtype, device=row.device))


def _ranks(row: Tensor, rows: int) -> Tensor:
    return torch.arange(len(row), device=row.device) - _starts(row, rows).index_select(0, row)
