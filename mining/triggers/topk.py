"""One shard's running top-k, on the model's device."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from mining.triggers.candidates import Candidates, less_noise

_MOST_WAITING = 2**25
_FEWEST_TO_PRUNE = 2**20


class Nominations(NamedTuple):
    """[sentences, some rows] each."""

    score: Tensor
    at: Tensor
    """The nominated prefix's last token, counted within the shard."""


class TopK:
    """Nominations wait in dense blocks. Only those that reach their row's floor are ever sorted."""

    def __init__(self, rows: int, keep: int, hashes: Tensor, floors: Tensor | None) -> None:
        """`hashes` name the shard's prefixes. `floors` are those that other shards have set."""
        self._rows, self._keep, self._hashes = rows, keep, hashes
        _, which, counts = hashes.unique(return_inverse=True, return_counts=True)
        self._repeated = counts[which] > 1
        floors = torch.full((rows,), -torch.inf) if floors is None else floors
        self._floors = floors.to(hashes.device)
        self._waiting: dict[int, list[Nominations]] = defaultdict(list)
        self._found: list[Candidates] = []
        self._size = 0

    def add(self, first_row: int, nominations: Nominations) -> None:
        self._waiting[first_row].append(nominations)
        self._size += nominations.score.numel()

    @property
    def is_full(self) -> bool:
        return self._size >= _MOST_WAITING

    def sift(self) -> None:
        while self._waiting:
            first, blocks = self._waiting.popitem()
            self._found.append(self._reaching(first, *map(torch.cat, zip(*blocks, strict=True))))
        self._size = 0
        if sum(map(len, self._found)) > max(2 * self._keep * self._rows, _FEWEST_TO_PRUNE):
            self._prune()

    def best(self) -> Candidates:
        """Their places count within the shard."""
        self.sift()
        self._prune()
        return self._found[0]

    def _reaching(self, first: int, score: Tensor, at: Tensor) -> Candidates:
        floors = self._floors[first : first + score.shape[1]]
        reaches = score >= floors
        if reaches.count_nonzero() > self._keep * len(floors):
            # A repeated prefix could fill several ranks, so it has no say in the floor.
            repeated = self._repeated.index_select(0, at.flatten()).view_as(at)
            distinct = score.masked_fill(repeated, -torch.inf).T.contiguous()
            last = distinct.topk(self._keep, sorted=False).values.amin(dim=1)
            floors.clamp_(min=less_noise(last.float()))
            reaches = score >= floors
        cells = reaches.flatten().nonzero()[:, 0]
        row, place = (cells % len(floors) + first).int(), at.take(cells).long()
        hashes = self._hashes.take(place)
        return Candidates(row, score.take(cells).float(), hashes, place, torch.ones_like(row))

    def _prune(self) -> None:
        joined = Candidates.joined(self._found)
        self._found.clear()
        self._found.append(joined.best(self._rows, self._keep)[0])
        self._floors.clamp_(min=self._found[0].floors(self._rows, self._keep))
