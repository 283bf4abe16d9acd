"""Laying token sequences out for the model: packed as a tree, or padded in rows."""

from dataclasses import dataclass

import numpy as np

from mining.arrays import Array, Ragged, spans, starts_of

# Attention kernels are much faster on a whole number of vectors of keys.
_LANES = 16
# Past this, gathering each chunk's ancestors costs more than padding.
_LONGEST_PACKED = 256


@dataclass(frozen=True)
class Tree:
    """Who attends to whom in a pack.

    Positions are in depth-first order, so whatever a chunk of them attends to lies in
    that chunk or among the ancestors of its first. Attention then costs what it does in a sentence,
    however large the pack.
    """

    queries: Array
    """[chunks, chunk]"""
    keys: Array
    """[chunks, ancestors + chunk]"""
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
    own_attention: bool = True
    """Whether Keylore's attention serves it. If not, the model's own does, under its own mask."""

    @property
    def last(self) -> Array:
        """The position of each sequence's last token."""
        last: Array = self.positions.values[self.positions.starts[1:] - 1]
        return last


class Packer:
    """Cuts sequences into batches. Their size may change from one batch to the next.

    Work on every token is left to `batch`, which a GPU's earlier batches overlap.
    """

    def __init__(self, sequences: Ragged, start: list[int], longest_own: int, chunk: int) -> None:
        """Sequences of up to `longest_own` tokens, the start included, get Keylore's attention."""
        self._sequences, self._start, self._chunk = sequences, start, chunk
        lengths = sequences.lengths + len(start)
        rows = np.flatnonzero(lengths > len(start))
        packs = lengths[rows] <= min(longest_own, _LONGEST_PACKED)
        short, long = rows[packs], rows[~packs]
        # In dictionary order, sequences that share an opening are neighbours.
        data, bounds = sequences.values.astype(">u4").tobytes(), (4 * sequences.starts).tolist()
        alphabetical = sorted(short.tolist(), key=lambda row: data[bounds[row] : bounds[row + 1]])
        short = np.array(alphabetical, np.int64)
        long = long[np.lexsort((-lengths[long], lengths[long] > longest_own))]
        self._order = np.concatenate([short, long])
        self._lengths = lengths[self._order]
        self._shared = _shared_openings(sequences, short) + len(start)
        self._shared[:1] = 0
        self._costs = starts_of(lengths[short] - self._shared)
        self._packed, self._own = len(short), int(np.count_nonzero(self._lengths <= longest_own))

    def __len__(self) -> int:
        return len(self._order)

    def cut(self, first: int, tokens: int) -> int:
        """Where the batch from the `first` in this packer's order ends: at least one sequence, in
        about `tokens`."""
        if first >= self._packed:
            rows = max(tokens // int(self._lengths[first]), 1)
            return min(first + rows, self._own if first < self._own else len(self))
        beyond = int(np.searchsorted(self._costs, self._costs[first] + tokens, side="right")) - 1
        return max(beyond, first + 1)

    def even_cuts(self, tokens: int, multiple: int) -> list[int]:
        """Bounds of all batches that get Keylore's attention. Packs are equal, and a `multiple`."""
        total = int(self._costs[-1])
        packs = -(-total // (tokens * multiple)) * multiple if total > tokens else 1
        inner = np.searchsorted(self._costs, np.arange(packs) * total / packs)
        cuts = sorted({*inner.tolist(), self._packed})
        while cuts[-1] < self._own:
            cuts.append(self.cut(cuts[-1], tokens))
        return cuts

    def batch(self, first: int, beyond: int) -> Batch:
        if first < self._packed:
            return self._pack(first, beyond)
        return self._padded(self._order[first:beyond], first < self._own)

    def _pack(self, first: int, beyond: int) -> Batch:
        rows = self._order[first:beyond]
        taken, shared = self._with_start(rows), np.append(0, self._shared[first + 1 : beyond])
        all_depths = taken.depths
        is_new = all_depths >= np.repeat(shared, taken.lengths)
        tokens, positions = np.flatnonzero(is_new), np.cumsum(is_new) - 1
        # A shared token has the position of the latest new one at its depth.
        steps = np.arange(shared.max())
        is_shared = steps < shared[:, None]
        first_new = starts_of(taken.lengths - shared)[:-1]
        latest = np.where(is_shared, 0, (first_new - shared)[:, None] + steps)
        latest *= steps < taken.lengths[:, None]
        positions[~is_new] = np.maximum.accumulate(latest)[is_shared]

        depths, size = all_depths[tokens], len(tokens)
        reach = np.zeros(size, np.int64)
        np.maximum.at(reach, positions, np.repeat(positions[taken.starts[1:] - 1], taken.lengths))
        own = np.arange(-(-size // self._chunk) * self._chunk).reshape(-1, self._chunk)
        heads = own[:, :1]
        steps = np.arange(-(-depths[heads].max() // _LANES) * _LANES)
        ancestors = positions[np.minimum(tokens[heads] - depths[heads] + steps, len(positions) - 1)]
        queries = np.minimum(own, size - 1)
        keys = np.concatenate([ancestors, queries], axis=1)
        real = np.concatenate([steps < depths[heads], own < size], axis=1)
        return Batch(
            rows,
            self._without_start(positions, taken),
            taken.values[tokens][None].astype(np.int64),
            depths[None],
            Tree(queries, keys, np.where(real, reach[keys], -1)),
        )

    def _padded(self, rows: Array, own_attention: bool) -> Batch:
        """Padding goes on the right, where no real token of a causal model can see it."""
        taken = self._with_start(rows)
        length = int(taken.lengths.max())
        positions = spans(np.arange(len(rows)) * length, taken.lengths)
        ids = np.zeros((len(rows), length), np.int64)
        ids.flat[positions] = taken.values
        depths = np.tile(np.arange(length), (len(rows), 1))
        return Batch(rows, self._without_start(positions, taken), ids, depths, None, own_attention)

    def _with_start(self, rows: Array) -> Ragged:
        taken, skip = self._sequences.take(rows), len(self._start)
        values = np.insert(taken.values, np.repeat(taken.starts[:-1], skip), self._start or 0)
        return Ragged(values, starts_of(taken.lengths + skip))

    def _without_start(self, positions: Array, taken: Ragged) -> Ragged:
        skip = len(self._start)
        return Ragged(positions[taken.depths >= skip], starts_of(taken.lengths - skip))


def _shared_openings(sequences: Ragged, rows: Array) -> Array:
    """[rows]: how many first tokens each of these sequences shares with the one before it."""
    starts, lengths = sequences.starts[rows], sequences.lengths[rows]
    shared, alike, depth = np.zeros(len(rows), np.int64), np.arange(1, len(rows)), 0
    while len(alike):
        alike = alike[np.minimum(lengths[alike], lengths[alike - 1]) > depth]
        own, above = (sequences.values[starts[each] + depth] for each in (alike, alike - 1))
        alike, depth = alike[own == above], depth + 1
        shared[alike] = depth
    return shared
