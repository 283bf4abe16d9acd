"""Laying token sequences out for the model: packed as a tree, or padded in rows."""

from dataclasses import dataclass

import numpy as np

from mining.arrays import Array, Ragged, prefix_hashes, spans, starts_of

CHUNK = 64
# Attention kernels are much faster on a whole number of vectors of keys.
_LANES = 16


@dataclass(frozen=True)
class Tree:
    """Who attends to whom in a pack.

    Positions are in depth-first order, so whatever a run of CHUNK of them attends to lies in
    that run or among the ancestors of its first. Attention then costs what it does in a sentence,
    however large the pack.
    """

    queries: Array
    """[chunks, CHUNK]"""
    keys: Array
    """[chunks, ancestors + CHUNK]"""
    reach: Array
    """Like `keys`: the last position that descends from each, or −1 for filler."""


@dataclass(frozen=True)
class Batch:
    """One forward pass. A position indexes a hooked tensor once it is [batch × length, …]."""

    sequences: Array
    """Which of the caller's sequences it holds."""
    positions: Ragged
    """Each of those sequences' positions, without the start token's."""
    ids: Array
    """[batch, length]"""
    depths: Array
    """Like `ids`: each token's place in its sequence, counting the start token."""
    tree: Tree | None
    """None for padded rows."""

    @property
    def last(self) -> Array:
        """The position of each sequence's last token."""
        last: Array = self.positions.values[self.positions.starts[1:] - 1]
        return last


class Packer:
    """Cuts sequences into batches. Their size may change from one batch to the next."""

    def __init__(self, sequences: Ragged, start: list[int], longest_packed: int) -> None:
        self._skip = len(start)
        lengths = sequences.lengths + self._skip
        values = np.insert(
            sequences.values, np.repeat(sequences.starts[:-1], self._skip), start or 0
        )
        whole = Ragged(values, starts_of(lengths))
        rows = np.flatnonzero(sequences.lengths)
        short, long = rows[lengths[rows] <= longest_packed], rows[lengths[rows] > longest_packed]
        # In dictionary order, sequences that share an opening are neighbours.
        data, bounds = values.astype(">u4").tobytes(), (4 * whole.starts).tolist()
        alphabetical = sorted(short.tolist(), key=lambda row: data[bounds[row] : bounds[row + 1]])
        longest_first = long[np.argsort(-lengths[long], kind="stable")]
        self._order = np.concatenate([np.array(alphabetical, np.int64), longest_first])
        self._sorted = whole.take(self._order)
        self._packed = len(short)
        self._hashes = prefix_hashes(self._sorted)
        self._costs = starts_of(self._unshared())

    def __len__(self) -> int:
        return len(self._order)

    def _unshared(self) -> Array:
        """How many tokens each sequence adds to the one before it."""
        lengths = self._sorted.lengths
        above = np.arange(len(self._hashes)) - np.repeat(np.roll(lengths, 1), lengths)
        differs = self._hashes != self._hashes[above.clip(0)]
        return np.diff(starts_of(differs)[self._sorted.starts])

    def batch(self, first: int, tokens: int) -> Batch:
        """Sequences from the `first` in this packer's order: at least one, in about `tokens`."""
        if first >= self._packed:
            length = int(self._sorted.starts[first + 1] - self._sorted.starts[first])
            return self._padded(np.arange(first, min(first + max(tokens // length, 1), len(self))))
        beyond = int(np.searchsorted(self._costs, self._costs[first] + tokens, side="right")) - 1
        return self._tree(np.arange(first, min(max(beyond, first + 1), self._packed)))

    def _padded(self, rows: Array) -> Batch:
        """Padding goes on the right, where no real token of a causal model can see it."""
        taken = self._sorted.take(rows)
        length = int(taken.lengths.max())
        positions = spans(np.arange(len(rows)) * length, taken.lengths)
        ids = np.zeros((len(rows), length), np.int64)
        ids.flat[positions] = taken.values
        depths = np.tile(np.arange(length), (len(rows), 1))
        return Batch(self._order[rows], self._without_start(positions, taken), ids, depths, None)

    def _tree(self, rows: Array) -> Batch:
        taken = self._sorted.take(rows)
        hashes = self._hashes[self._sorted.starts[rows[0]] : self._sorted.starts[rows[-1] + 1]]
        _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
        tokens = np.sort(firsts)
        positions = np.searchsorted(tokens, firsts)[which]
        depths, size = taken.depths[tokens], len(tokens)
        reach = np.zeros(size, np.int64)
        np.maximum.at(reach, positions, np.repeat(positions[taken.starts[1:] - 1], taken.lengths))

        own = np.arange(-(-size // CHUNK) * CHUNK).reshape(-1, CHUNK)
        heads = own[:, :1]
        steps = np.arange(-(-depths[heads].max() // _LANES) * _LANES)
        ancestors = positions[np.minimum(tokens[heads] - depths[heads] + steps, len(positions) - 1)]
        queries = np.minimum(own, size - 1)
        keys = np.concatenate([ancestors, queries], axis=1)
        real = np.concatenate([steps < depths[heads], own < size], axis=1)
        return Batch(
            self._order[rows],
            self._without_start(positions, taken),
            taken.values[tokens][None].astype(np.int64),
            depths[None],
            Tree(queries, keys, np.where(real, reach[keys], -1)),
        )

    def _without_start(self, positions: Array, taken: Ragged) -> Ragged:
        return Ragged(positions[taken.depths >= self._skip], starts_of(taken.lengths - self._skip))
