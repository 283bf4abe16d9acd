"""Writing a trigger store, from the miner's arrays or from records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from mining.arrays import Array, Ragged, starts_of, write_arrays
from mining.corpus import Sentence
from mining.models.spec import DTYPES
from mining.records import ROLES, DecoyKind, KeyFlag, KeyRecord, Trigger
from mining.triggers.sentences import SentenceTable, Span

FORMAT = "keylore.triggers"
VERSION = 1
KINDS: tuple[DecoyKind | None, ...] = (None, *get_args(DecoyKind))
FLAGS: tuple[KeyFlag, ...] = get_args(KeyFlag)
MISSING = -1
_REPEATS = 3


@dataclass(frozen=True)
class KeyTable:
    """A row for each key and each decoy. Columns hold triggers, then reserve, then lower ones."""

    layer: Array
    index: Array
    """MISSING for a decoy."""
    kind: Array
    """An index into KINDS."""
    flags: Array
    """A bit for each of FLAGS."""
    at: Array
    """[rows, columns]: a prefix of the sentence table, or MISSING."""
    coefficient: Array
    count: Array
    scored_in: Array
    """[rows, columns]: an index into DTYPES."""
    trails: Ragged
    """Each row's per-token coefficients, column after column. Empty or NaN where not kept."""
    active_share: Array
    sampled: Array
    """0 for a row with no activity."""
    edges: Ragged
    histogram: Ragged

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        found: dict[str, Any] = {
            f.name: Ragged.named(f.name, arrays) if f.type is Ragged else arrays[f.name]
            for f in fields(cls)
        }
        return cls(**found)

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, value in vars(self).items():
            arrays |= value.arrays(name) if isinstance(value, Ragged) else {name: value}
        return arrays


def precision_of(header: Mapping[str, Any]) -> str:
    """What scored the triggers of a run that does not say so for each of them."""
    stated = (header.get("scored_in"), header.get("dtype"), "float32")
    return next(str(name) for name in stated if name in DTYPES)


def save_store(
    path: Path,
    header: Mapping[str, Any],
    sentences: SentenceTable,
    keys: KeyTable,
    top: int,
    keep: int,
) -> None:
    """Columns before `top` are triggers, and those from there to `keep` the reserve."""
    decoys = int(np.count_nonzero(keys.kind))
    counts = {"key_count": len(keys.kind) - decoys, "decoy_count": decoys}
    whole = {"format": FORMAT, "version": VERSION, **header, "top": top, **counts}
    baseline = _last_token_baseline(sentences, keys.at[:, :top])
    arrays = {**sentences.arrays(), **keys.arrays(), "baseline": baseline}
    write_arrays(path, {"header": whole, "keep": keep}, arrays)


def _last_token_baseline(sentences: SentenceTable, at: Array) -> Array:
    """The share of each row's triggers whose last token ends at least 3 of them."""
    found = at != MISSING
    last = np.append(sentences.tokens.values, MISSING)[at]
    last.sort(axis=1)
    repeated = np.zeros_like(found)
    runs = max(at.shape[1] - _REPEATS + 1, 0)
    begins_run = (last[:, :runs] == last[:, _REPEATS - 1 :]) & (last[:, :runs] != MISSING)
    for step in range(_REPEATS):
        repeated[:, step : step + runs] |= begins_run
    shares: Array = repeated.sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    return shares


def write_store(path: Path, header: Mapping[str, Any], records: Iterable[KeyRecord]) -> None:
    """Write records as a store. They are read once and kept only as arrays."""
    sources = _Sources()
    rows = [_Row.of(record, sources) for record in records]
    sentences = sources.table()
    sizes = np.array([row.sizes for row in rows], np.int64).reshape(-1, 3)
    top, reserve, lower = sizes.max(axis=0, initial=0).tolist()
    top = max(top, header.get("top", 1))
    firsts = np.array([0, top, top + reserve])

    shape = (len(rows), top + reserve + lower)
    at = np.full(shape, MISSING, np.int32)
    coefficient, count = np.zeros(shape, np.float32), np.zeros(shape, np.uint32)
    scored_in = np.zeros(shape, np.uint8)
    for number, row in enumerate(rows):
        columns = np.concatenate([f + np.arange(n) for f, n in zip(firsts, row.sizes, strict=True)])
        at[number, columns] = sentences.tokens.starts[row.sources] + row.lengths - 1
        coefficient[number, columns], count[number, columns] = row.coefficients, row.counts
        scored_in[number, columns] = row.scored_in

    bare = [row.bare for row in rows]
    activities = [record.activity for record in bare]
    trails = [np.zeros(0, np.float32), *(row.trails for row in rows)]
    keys = KeyTable(
        layer=np.array([record.layer for record in bare], np.int32),
        index=np.array([MISSING if r.index is None else r.index for r in bare], np.int32),
        kind=np.array([KINDS.index(record.decoy) for record in bare], np.uint8),
        flags=np.array([sum(1 << FLAGS.index(f) for f in set(r.flags)) for r in bare], np.uint8),
        at=at,
        coefficient=coefficient,
        count=count,
        scored_in=scored_in,
        trails=Ragged(np.concatenate(trails), starts_of([len(row.trails) for row in rows])),
        active_share=np.array([a.active_share if a else 0 for a in activities], np.float64),
        sampled=np.array([a.sampled if a else 0 for a in activities], np.int64),
        edges=Ragged.of([a.edges if a else [] for a in activities], np.float32),
        histogram=Ragged.of([a.counts if a else [] for a in activities], np.uint32),
    )
    save_store(path, header, sentences, keys, top, top + reserve)


class _Sources:
    """The sentences that triggers come from, each kept once with its longest known tokens."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Sentence, int], int] = {}
        self._sentences: list[Sentence] = []
        self._encoded: list[tuple[list[int], list[Span]]] = []
        self._ended: set[int] = set()
        self._roles: dict[tuple[int, int], int] = {}

    def add(self, trigger: Trigger) -> int:
        row = self._row_of(trigger)
        if trigger.role:
            self._roles[row, len(trigger.token_ids) - 1] = ROLES.index(trigger.role)
        return row

    def _row_of(self, trigger: Trigger) -> int:
        sentence = Sentence(
            trigger.sentence, trigger.sentence_index, trigger.document, trigger.document_index
        )
        ids, offsets = list(trigger.token_ids), list(trigger.offsets)
        if trigger.next_token_id is not None:
            ids.append(trigger.next_token_id)
            offsets.append(next_span(trigger))
        ends = trigger.next_token_id is None
        attempt = 0
        # Records that tokenise one sentence in two ways get a row each, so neither is changed.
        while (row := self._rows.get((sentence, attempt))) is not None:
            if self._extend(row, ids, offsets, ends):
                return row
            attempt += 1
        row = self._rows[sentence, attempt] = len(self._sentences)
        self._sentences.append(sentence)
        self._encoded.append(([], []))
        self._extend(row, ids, offsets, ends)
        return row

    def _extend(self, row: int, ids: list[int], offsets: list[Span], ends: bool) -> bool:
        known_ids, known_offsets = self._encoded[row]
        shared = min(len(ids), len(known_ids))
        if ids[:shared] != known_ids[:shared] or offsets[:shared] != known_offsets[:shared]:
            return False
        if (ends and len(known_ids) > shared) or (row in self._ended and len(ids) > shared):
            return False
        if len(ids) > shared:
            self._encoded[row] = ids, offsets
        if ends:
            self._ended.add(row)
        return True

    def table(self) -> SentenceTable:
        table = SentenceTable.of(self._sentences, self._encoded)
        for (row, depth), role in self._roles.items():
            table.roles[table.tokens.starts[row] + depth] = role
        return table


def next_span(trigger: Trigger) -> Span:
    """Where the next token lies in the sentence. Raises ValueError if it is not there."""
    text, end = trigger.next_token or "", trigger.offsets[-1][1]
    for start in (end - 1, end - 2, end) if trigger.partial else (end, end + 1, end - 1):
        if start >= 0 and trigger.sentence.startswith(text, start):
            return start, start + len(text)
    raise ValueError(f"the next token {text!r:.40} does not follow the prefix in its sentence")


@dataclass(frozen=True, slots=True)
class _Row:
    bare: KeyRecord
    sizes: tuple[int, int, int]
    sources: Array
    lengths: Array
    coefficients: Array
    counts: Array
    scored_in: Array
    trails: Array

    @classmethod
    def of(cls, record: KeyRecord, sources: _Sources) -> Self:
        triggers = [*record.triggers, *record.reserve, *record.lower]
        kept = triggers if any(trigger.coefficients for trigger in triggers) else []
        trails = [t.coefficients or [np.nan] * len(t.token_ids) for t in kept]
        return cls(
            KeyRecord(
                record.layer, record.index, [], [], record.decoy, record.flags, record.activity
            ),
            (len(record.triggers), len(record.reserve), len(record.lower)),
            np.array([sources.add(trigger) for trigger in triggers], np.int32),
            np.array([len(trigger.token_ids) for trigger in triggers], np.int32),
            np.array([trigger.coefficient for trigger in triggers], np.float32),
            np.array([trigger.count for trigger in triggers], np.uint32),
            np.array([DTYPES.index(trigger.scored_in) for trigger in triggers], np.uint8),
            Ragged.of(trails, np.float32).values,
        )
