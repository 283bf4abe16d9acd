"""Rows of unequal length, and a file of named arrays that is mapped instead of read."""

import json
import math
import mmap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from mining.files import atomic_path
from mining.json_depth import parse_json

Array = NDArray[Any]
MAGIC = b"keylore.arrays\n"
_ALIGNMENT = 64


def starts_of(lengths: Array | Sequence[int]) -> Array:
    """Where each row begins when rows lie end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Array, lengths: Array) -> Array:
    """start, start + 1, … start + length − 1 for each row, end to end."""
    ends = starts_of(lengths)
    indexes: Array = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
    return indexes


@dataclass(frozen=True)
class Ragged:
    values: Array
    starts: Array
    """One more than there are rows."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]], dtype: DTypeLike) -> Self:
        starts = starts_of([len(row) for row in rows])
        return cls(np.fromiter(chain.from_iterable(rows), dtype, starts[-1]), starts)

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> Self:
        rows = [text.encode() for text in texts]
        return cls(np.frombuffer(b"".join(rows), np.uint8), starts_of([len(row) for row in rows]))

    @classmethod
    def joined(cls, pieces: Sequence["Ragged"]) -> Self:
        lengths = np.concatenate([piece.lengths for piece in pieces])
        return cls(np.concatenate([piece.values for piece in pieces]), starts_of(lengths))

    @classmethod
    def named(cls, name: str, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays[name], arrays[f"{name}_starts"])

    def arrays(self, name: str) -> dict[str, Array]:
        return {name: self.values, f"{name}_starts": self.starts}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def text(self, row: int) -> str:
        return self[row].tobytes().decode()

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def depths(self) -> Array:
        """Each value's place in its row."""
        return spans(np.zeros(len(self), np.int64), self.lengths)

    def between(self, first: int, beyond: int) -> "Ragged":
        """These rows, with no copy of their values."""
        starts = self.starts[first : beyond + 1]
        return Ragged(self.values[starts[0] : starts[-1]], starts - starts[0])

    def take(self, rows: Array, longest: int | None = None) -> "Ragged":
        lengths = self.starts[rows + 1] - self.starts[rows]
        lengths = lengths if longest is None else np.minimum(lengths, longest)
        return Ragged(self.values[spans(self.starts[rows], lengths)], starts_of(lengths))


def scramble(numbers: Array) -> Array:
    """SplitMix64's finaliser: a one-to-one map of 64-bit numbers that looks random."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    scrambled: Array = (bits ^ (bits >> np.uint64(31))).view(np.int64)
    return scrambled


def prefix_hashes(tokens: Ragged) -> Array:
    """[tokens]: 64 bits that name the token ids of the prefix ending at each token."""
    sums = np.concatenate([[0], scramble(tokens.depths << 32 | tokens.values).cumsum()])
    hashes: Array = sums[1:] - np.repeat(sums[tokens.starts[:-1]], tokens.lengths)
    return hashes


def write_arrays(path: Path, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """A line of JSON, then each array in NumPy's own format."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(MAGIC + json.dumps({"meta": meta, "arrays": list(arrays)}).encode() + b"\n")
        for array in map(np.ascontiguousarray, arrays.values()):
            file.write(bytes(-file.tell() % _ALIGNMENT))
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            # Not `np.save`, whose error on a full disk does not say that the disk is full.
            file.write(array.reshape(-1).data)


def read_arrays(path: Path, writable: bool = False) -> tuple[dict[str, Any], dict[str, Array]]:
    """Views of the file, which no write to them reaches. Raises ValueError if it is not whole."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise ValueError("it does not start as a Keylore file does")
        contents = parse_json(file.readline(), "its header")
        mapped = mmap.mmap(
            file.fileno(), 0, access=mmap.ACCESS_COPY if writable else mmap.ACCESS_READ
        )
        arrays = {}
        for name in contents["arrays"]:
            file.seek(-file.tell() % _ALIGNMENT, 1)
            npy.read_magic(file)
            shape, _, dtype = npy.read_array_header_1_0(file)
            array = np.frombuffer(mapped, dtype, math.prod(shape), file.tell())
            arrays[name] = array.reshape(shape)
            file.seek(array.nbytes, 1)
    return contents["meta"], arrays
