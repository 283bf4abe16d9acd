"""One shard's running top-k, on the model's device."""

from typing import NamedTuple

import torch
from torch import Tensor

from mining.arrays import Ragged, prefix_hashes
from mining.forward.transfers import send
from mining.triggers.candidates import Candidates, less_noise

_MOST_WAITING = 2**24
# A sift makes the host wait for the GPU, which has the memory to let it be rare.
_GPU_WAITING_FACTOR = 16
_FEWEST_TO_PRUNE = 2**20
_CELLS_AT_ONCE = 2**21
_TINY = torch.finfo(torch.float32).tiny


class Nominations(NamedTuple):
    sentences: Tensor
    """[sentences]: their numbers in the shard."""
    score: Tensor
    """[sentences, rows]"""
    depth: Tensor
    """Like `score`: the place in its sentence of the nominated prefix's last token."""


class TopK:
    """Nominations wait in dense blocks. Only those that reach their row's floor are ever sorted."""

    def __init__(
        self,
        rows: int,
        keep: int,
        tokens: Ragged,
        floors: Tensor | None,
        device: torch.device,
        active_only: bool,
    ) -> None:
        """`floors` [rows] are those that other shards have set."""
        self._rows, self._keep = rows, keep
        self._hashes, starts = send(prefix_hashes(tokens), device), send(tokens.starts, device)
        self._firsts = starts[:-1]
        _, which, counts = self._hashes.unique(return_inverse=True, return_counts=True)
        self._repeated = counts[which] > 1
        repeated = torch.nn.functional.pad(self._repeated.cumsum(0), (1, 0))
        self._shared = repeated[starts].diff().int()
        """[sentences]: how long an opening each shares with some other sentence."""
        lowest = torch.full((rows,), _TINY if active_only else -torch.inf)
        self._floors = (lowest if floors is None else floors.maximum(lowest)).to(device)
        self._settled = floors is not None and bool(floors.isfinite().any())
        self._factor = _GPU_WAITING_FACTOR if device.type == "cuda" else 1
        self._waiting: list[Nominations] = []
        self._found: list[Candidates] = []
        self._size = 0

    def add(self, nominations: Nominations) -> None:
        self._waiting.append(nominations)
        self._size += nominations.score.numel()

    @property
    def is_full(self) -> bool:
        return self._size >= _MOST_WAITING * self._factor

    def sift(self) -> None:
        if not self._waiting:
            return
        blocks, self._waiting, self._size = self._waiting, [], 0
        joined = blocks[0] if len(blocks) == 1 else map(torch.cat, zip(*blocks, strict=True))
        sentences, score, depth = joined
        del blocks
        reaches = score >= self._floors
        if not self._settled or reaches.count_nonzero() > self._keep * self._rows:
            self._raise_floors(sentences, score, depth)
            torch.ge(score, self._floors, out=reaches)
        cells = reaches.flatten().nonzero()[:, 0]
        line = cells // self._rows
        row = (cells - line * self._rows).int()
        score, depth = (each.flatten().index_select(0, cells) for each in (score, depth))
        place = self._firsts[sentences].index_select(0, line) + depth
        hashes = self._hashes.index_select(0, place)
        self._found.append(Candidates(row, score.float(), hashes, place, torch.ones_like(row)))
        if sum(map(len, self._found)) > max(2 * self._keep * self._rows, _FEWEST_TO_PRUNE):
            self._prune()

    def best(self) -> Candidates:
        """Their places count within the shard."""
        self.sift()
        self._prune()
        return self._found[0]

    def _raise_floors(self, sentences: Tensor, score: Tensor, depth: Tensor) -> None:
        if len(sentences) < self._keep:
            return
        self._settled, shared = True, self._shared[sentences, None]
        width = max(_CELLS_AT_ONCE * self._factor**2 // len(sentences), 1)
        for first in range(0, self._rows, width):
            some = slice(first, first + width)
            # A repeated prefix could fill several ranks, so it has no say in the floor.
            distinct = score[:, some].masked_fill(depth[:, some] < shared, -torch.inf)
            self._floors[some].clamp_(min=less_noise(_kth_highest(distinct, self._keep)))

    def _prune(self) -> None:
        joined = Candidates.joined(self._found)
        self._found.clear()
        repeats = self._repeated.index_select(0, joined.place)
        self._found.append(joined.best(self._rows, self._keep, repeats)[0])
        self._floors.clamp_(min=self._found[0].floors(self._rows, self._keep))


def _kth_highest(score: Tensor, k: int) -> Tensor:
    """[sentences, rows] → [rows], in float32."""
    lines = score.T.contiguous()
    if not lines.is_cpu:
        return lines.topk(k, sorted=False).values.amin(dim=1).float()
    # NumPy's vectorised selection is several times faster than torch's.
    values = lines.float().numpy()
    values.partition(-k)
    return torch.from_numpy(values[:, -k])
