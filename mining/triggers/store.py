"""Reading a run's triggers from its one compact file, a key at a time. Free of torch."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mining.arrays import Array, read_arrays, starts_of
from mining.errors import UserError
from mining.models.spec import DTYPES
from mining.records import Activity, DecoyKind, KeyFlag, KeyRecord, Trigger
from mining.triggers.sentences import SentenceTable
from mining.triggers.storing import FLAGS, FORMAT, KINDS, MISSING, VERSION, KeyTable, precision_of

SENTENCE_END = -1
NO_TRIGGER = -2


@dataclass(slots=True)
class KeySummary:
    layer: int
    index: int | None
    """None for a decoy."""
    decoy: DecoyKind | None
    flags: list[KeyFlag]
    triggers: int
    top_coefficient: float | None
    active_share: float | None
    last_token_baseline: float | None
    """The share of its triggers whose last token ends at least 3 of them."""
    scored_in: str = "float32"
    """The precision that scored its triggers: the lowest, if they differ."""
    inactive: int = 0
    """How many of its triggers are at 0 or beyond it. A study does not count those."""


class TriggerStore:
    """Opening one is cheap: the file is mapped, and only the parts asked for are read."""

    def __init__(self, path: Path | str) -> None:
        try:
            meta, arrays = read_arrays(Path(path))
            self.header: dict[str, Any] = meta["header"]
            if (self.header["format"], self.header["version"]) != (FORMAT, VERSION):
                raise ValueError("it was written by a newer Keylore")
            self._sentences = SentenceTable.from_arrays(arrays)
            usual = np.uint8(DTYPES.index(precision_of(self.header)))
            arrays.setdefault("scored_in", np.broadcast_to(usual, arrays["at"].shape))
            self._keys = KeyTable.from_arrays(arrays)
        except (ValueError, KeyError, EOFError) as error:
            raise UserError(f"{Path(path).name} is not a sound trigger store: {error}.") from error
        self._top: int = self.header["top"]
        self._keep: int = meta["keep"]
        self._baseline = arrays["baseline"]

    def tables(self) -> tuple[SentenceTable, KeyTable, int]:
        """Its arrays, and the column at which the reserve ends."""
        return self._sentences, self._keys, self._keep

    def summaries(self) -> list[KeySummary]:
        """Every key, in the order of `keys()`, without building any trigger."""
        return self._summaries(np.flatnonzero(self._keys.kind == 0))

    def decoy_summaries(self) -> list[KeySummary]:
        """Every decoy, in the order of `decoys()`."""
        return self._summaries(np.flatnonzero(self._keys.kind))

    def key(self, layer: int, index: int, *, top_only: bool = False) -> KeyRecord:
        """Raises KeyError for a key that was not mined. `top_only` leaves out the later ranks."""
        rows = np.flatnonzero((self._keys.index == index) & (self._keys.layer == layer))
        if index < 0 or not len(rows):
            raise KeyError((layer, index))
        return self._record(int(rows[0]), top_only)

    def decoy(self, number: int) -> KeyRecord:
        return self._record(int(np.flatnonzero(self._keys.kind)[number]))

    def keys(self, *, top_only: bool = False) -> Iterator[KeyRecord]:
        rows = np.flatnonzero(self._keys.kind == 0).tolist()
        return (self._record(row, top_only) for row in rows)

    def decoys(self) -> Iterator[KeyRecord]:
        return map(self._record, np.flatnonzero(self._keys.kind).tolist())

    def next_token_ids(self, layer: int) -> tuple[Array, Array]:
        """A layer's key indexes [keys], and the token after each trigger [keys, ranks].

        Ranks include the reserve. Where there is no such token, SENTENCE_END or NO_TRIGGER.
        """
        rows = np.flatnonzero((self._keys.layer == layer) & (self._keys.kind == 0))
        at = self._keys.at[rows, : self._keep]
        return self._keys.index[rows], np.where(at == MISSING, NO_TRIGGER, self._following[at])

    def search(self, text: str) -> list[tuple[int, int]]:
        """(layer, index) of the keys with a trigger that contains `text`, in any case.

        The keys with the most such triggers come first.
        """
        ends = np.repeat(self._match_ends(text), self._sentences.tokens.lengths)
        contains = np.append(self._sentences.offsets[:, 1] >= ends, False)
        hits = contains[self._keys.at[:, : self._top]].sum(axis=1) * (self._keys.kind == 0)
        rows = np.argsort(-hits, kind="stable")[: np.count_nonzero(hits)]
        layers, indexes = self._keys.layer[rows].tolist(), self._keys.index[rows].tolist()
        return list(zip(layers, indexes, strict=True))

    def _match_ends(self, text: str) -> Array:
        """The character where each sentence's first match ends."""
        whole, starts = self._characters
        ends = np.full(len(self._sentences), np.iinfo(np.int32).max)
        pattern, position = re.compile(re.escape(text), re.IGNORECASE), 0
        while position < len(whole) and (match := pattern.search(whole, position)):
            row = bisect_right(starts, match.start()) - 1
            ends[row] = match.end() - starts[row]
            position = starts[row + 1]
        return ends

    @cached_property
    def _characters(self) -> tuple[str, list[int]]:
        """All sentences end to end, and the character at which each starts."""
        texts = self._sentences.texts
        continuations = np.flatnonzero(texts.values & 0xC0 == 0x80)
        starts = texts.starts - np.searchsorted(continuations, texts.starts)
        return texts.values.tobytes().decode(), starts.tolist()

    @cached_property
    def _following(self) -> Array:
        tokens = self._sentences.tokens
        following = np.append(tokens.values[1:], [SENTENCE_END, SENTENCE_END])
        following[tokens.starts[1:] - 1] = SENTENCE_END
        return following

    def _summaries(self, rows: Array) -> list[KeySummary]:
        keys = self._keys
        found = keys.at[rows, : self._top] != MISSING
        columns = (
            keys.layer[rows].tolist(),
            keys.index[rows].tolist(),
            keys.kind[rows].tolist(),
            keys.flags[rows].tolist(),
            found.sum(axis=1).tolist(),
            _floats(keys.coefficient[rows, 0]),
            keys.sampled[rows].tolist(),
            keys.active_share[rows].tolist(),
            self._baseline[rows].tolist(),
            (keys.scored_in[rows, : self._top] * found).max(axis=1, initial=0).tolist(),
        )
        shown = keys.coefficient[rows, : self._top]
        inactive = (found & (shown * np.sign(shown[:, :1]) <= 0)).sum(axis=1).tolist()
        return [
            KeySummary(
                layer,
                None if kind else index,
                KINDS[kind],
                _flags(flags),
                triggers,
                top if triggers else None,
                share if sampled else None,
                baseline if triggers else None,
                DTYPES[dtype],
                idle,
            )
            for (
                layer,
                index,
                kind,
                flags,
                triggers,
                top,
                sampled,
                share,
                baseline,
                dtype,
            ), idle in zip(zip(*columns, strict=True), inactive, strict=True)
        ]

    def _record(self, row: int, top_only: bool = False) -> KeyRecord:
        keys = self._keys
        columns = np.flatnonzero(keys.at[row, : self._top if top_only else None] != MISSING)
        at = keys.at[row, columns]
        trails = _floats(keys.trails[row])
        bounds = starts_of(self._sentences.lengths_at(at)).tolist()
        coefficients = _floats(keys.coefficient[row, columns])
        groups: tuple[list[Trigger], ...] = ([], [], [])
        for n, column in enumerate(columns.tolist()):
            trail = trails[bounds[n] : bounds[n + 1]]
            kept = trail if trail and not np.isnan(trail[0]) else None
            count, dtype = int(keys.count[row, column]), DTYPES[keys.scored_in[row, column]]
            trigger = self._sentences.trigger(int(at[n]), coefficients[n], kept, count, dtype)
            groups[(column >= self._top) + (column >= self._keep)].append(trigger)
        activity = Activity(
            float(keys.active_share[row]),
            keys.edges[row].tolist(),
            keys.histogram[row].tolist(),
            int(keys.sampled[row]),
        )
        return KeyRecord(
            layer=int(keys.layer[row]),
            index=None if keys.kind[row] else int(keys.index[row]),
            triggers=groups[0],
            reserve=groups[1],
            decoy=KINDS[keys.kind[row]],
            flags=_flags(int(keys.flags[row])),
            activity=activity if activity.sampled else None,
            lower=groups[2],
        )


def _flags(bits: int) -> list[KeyFlag]:
    return [flag for number, flag in enumerate(FLAGS) if bits >> number & 1] if bits else []


def _floats(values: Array) -> list[float]:
    """The shortest decimals that give these float32 numbers back: 3.07, not 3.069999933."""
    return [float(text) for text in values.astype(str).tolist()]
