"""What some shards have found. Parts merge in any order and any grouping."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, Ragged, read_arrays, starts_of, write_arrays
from mining.triggers.activity import Sample
from mining.triggers.candidates import Candidates
from mining.triggers.keys import Rows


@dataclass(frozen=True)
class Part:
    shards: list[int]
    layers: int
    rows: Rows
    candidates: Candidates
    trails: Ragged
    """Each candidate's per-token scores. Empty where its row is not traced."""
    active: Array
    """[rows]: how many prefixes scored above 0."""
    sample: Sample

    @classmethod
    def read(cls, path: Path) -> Self:
        meta, arrays = read_arrays(path, writable=True)  # As torch wants its arrays to be.
        return cls(
            meta["shards"],
            meta["layers"],
            Rows.from_arrays(arrays),
            Candidates.from_arrays(arrays),
            Ragged.named("trails", arrays),
            arrays["active"],
            Sample.from_arrays(arrays),
        )

    def write(self, path: Path) -> None:
        arrays = {
            **vars(self.rows),
            **self.candidates.arrays(),
            **self.trails.arrays("trails"),
            "active": self.active,
            **self.sample.arrays(),
        }
        write_arrays(path, {"shards": self.shards, "layers": self.layers}, arrays)

    def floors(self, keep: int) -> Tensor:
        """[rows]: the score below which no other shard's prefix matters."""
        return self.candidates.floors(len(self.rows), keep)

    @classmethod
    def merged(
        cls, parts: Sequence["Part"], keep: int, seed: int, device: torch.device | str = "cpu"
    ) -> Self:
        """Candidates are sorted on `device`, if it has room for them."""
        shards = sorted(number for part in parts for number in part.shards)
        if len(set(shards)) < len(shards):
            raise ValueError("a shard is in two of the parts, and would be counted twice")
        rows = parts[0].rows
        try:
            best, chosen = _best(parts, keep, device)
        except torch.OutOfMemoryError:
            best, chosen = _best(parts, keep, "cpu")
        return cls(
            shards,
            parts[0].layers,
            rows,
            best,
            _trails(parts, chosen, rows.traced[best.row.numpy()]),
            np.sum([part.active for part in parts], axis=0),
            Sample.joined([part.sample for part in parts], seed),
        )


def _best(parts: Sequence[Part], keep: int, device: torch.device | str) -> tuple[Candidates, Array]:
    with (
        torch.cuda.stream(_stream(device)) if torch.device(device).type == "cuda" else nullcontext()
    ):
        joined = Candidates.joined([part.candidates.to(device) for part in parts])
        best, chosen = joined.best(len(parts[0].rows), keep)
        return best.to("cpu"), chosen.cpu().numpy()


@cache
def _stream(device: torch.device | str) -> torch.cuda.Stream:
    """In a stream of its own, a merge does not queue behind the next shard's batches."""
    return torch.cuda.Stream(device)


def _trails(parts: Sequence[Part], chosen: Array, is_traced: Array) -> Ragged:
    """Those of the `chosen` among all the parts' candidates. Of all keys, few are traced."""
    firsts, wanted = starts_of([len(part.trails) for part in parts]), chosen[is_traced]
    order = np.argsort(wanted)
    own = np.split(wanted[order], np.searchsorted(wanted[order], firsts[1:-1]))
    pieces = [p.trails.take(at - first) for p, at, first in zip(parts, own, firsts, strict=False)]
    found = Ragged.joined(pieces).take(np.argsort(order))
    return Ragged(found.values, found.starts[starts_of(is_traced)])
