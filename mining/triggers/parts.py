"""What some shards have found. Parts merge in any order and any grouping."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from mining.arrays import Array, Ragged, read_arrays, starts_of, write_arrays
from mining.triggers.activity import Sample
from mining.triggers.candidates import Candidates, merge_ranked
from mining.triggers.fit import Sums, added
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
    anatomy: dict[str, Any] = field(default_factory=dict)
    """What the header says of the model's blocks, which only the loaded model can tell."""
    fit: Sums = field(default_factory=dict)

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
            meta.get("anatomy", {}),
            meta.get("fit", {}),
        )

    def write(self, path: Path) -> None:
        arrays = {
            **vars(self.rows),
            **self.candidates.arrays(),
            **self.trails.arrays("trails"),
            "active": self.active,
            **self.sample.arrays(),
        }
        meta = {"shards": self.shards, "layers": self.layers, "anatomy": self.anatomy}
        write_arrays(path, meta | {"fit": self.fit}, arrays)

    def floors(self, keep: int) -> Tensor:
        """[rows]: the score below which no other shard's prefix matters."""
        return self.candidates.floors(len(self.rows), keep)

    @classmethod
    def merged(cls, parts: Sequence["Part"], keep: int, seed: int) -> Self:
        shards = sorted(number for part in parts for number in part.shards)
        if len(set(shards)) < len(shards):
            raise ValueError("a shard is in two of the parts, and would be counted twice")
        rows = parts[0].rows
        best, chosen = merge_ranked([part.candidates for part in parts], len(rows), keep)
        return cls(
            shards,
            parts[0].layers,
            rows,
            best,
            _trails(parts, chosen.numpy(), rows.traced[best.row.numpy()]),
            np.sum([part.active for part in parts], axis=0),
            Sample.joined([part.sample for part in parts], seed),
            parts[0].anatomy,
            added([part.fit for part in parts]),
        )


def _trails(parts: Sequence[Part], chosen: Array, is_traced: Array) -> Ragged:
    """Those of the `chosen` among all the parts' candidates. Of all keys, few are traced."""
    firsts, wanted = starts_of([len(part.trails) for part in parts]), chosen[is_traced]
    order = np.argsort(wanted)
    own = np.split(wanted[order], np.searchsorted(wanted[order], firsts[1:-1]))
    pieces = [p.trails.take(at - first) for p, at, first in zip(parts, own, firsts, strict=False)]
    found = Ragged.joined(pieces).take(np.argsort(order))
    return Ragged(found.values, found.starts[starts_of(is_traced)])
