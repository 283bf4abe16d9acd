"""What some shards have found. Parts merge in any order and any grouping."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mining.arrays import Array, Ragged, read_arrays, write_arrays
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
        meta, arrays = read_arrays(path)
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

    @classmethod
    def merged(cls, parts: Sequence["Part"], keep: int, seed: int) -> Self:
        shards = sorted(number for part in parts for number in part.shards)
        if len(set(shards)) < len(shards):
            raise ValueError("a shard is in two of the parts, and would be counted twice")
        rows = parts[0].rows
        best, chosen = Candidates.joined([part.candidates for part in parts]).best(len(rows), keep)
        return cls(
            shards,
            parts[0].layers,
            rows,
            best,
            Ragged.joined([part.trails for part in parts]).take(chosen.numpy()),
            np.sum([part.active for part in parts], axis=0),
            Sample.joined([part.sample for part in parts], seed),
        )
