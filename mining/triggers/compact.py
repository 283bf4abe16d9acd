"""The `.keylore` run file: tables of sentences, keys and triggers, which hold each sentence once.

It is checked as JSON Lines is in `schema`, but a column at a time.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from mining.arrays import Array, Ragged, spans, starts_of
from mining.errors import UserError
from mining.models.spec import DTYPES
from mining.triggers.columns import (
    NAME,
    TEXT,
    Table,
    lists,
    names,
    optional,
    read_table,
    texts,
    write_tables,
)
from mining.triggers.container import Container
from mining.triggers.schema import MOST_LAYERS, MOST_LOWER, MOST_RESERVE, RunHeader
from mining.triggers.sentences import TEMPLATE, SentenceTable
from mining.triggers.store import TriggerStore
from mining.triggers.storing import FLAGS, KINDS, MISSING, KeyTable

GROUPS = ("triggers", "reserve", "lower")
DECOYS = tuple(str(kind) for kind in KINDS[1:])
MAX_CELLS = 2**28
"""Keys times the longest key's triggers, reserve and lower examples."""

_WHOLES, _FLOATS = pa.large_list(pa.int32()), pa.large_list(pa.float32())
SENTENCES = pa.schema(
    {
        "text": TEXT,
        "sentence_index": pa.uint32(),
        "document": TEXT,
        "document_index": pa.uint32(),
        "token_ids": _WHOLES,
        "starts": _WHOLES,
        "ends": _WHOLES,
    }
).append(optional("roles", pa.large_list(pa.uint8())))
KEYS = pa.schema(
    {
        "layer": pa.int32(),
        "index": pa.int32(),
        "decoy": NAME,
        "flags": pa.large_list(TEXT),
        "active_share": pa.float64(),
        "sampled": pa.uint32(),
        "edges": _FLOATS,
        "counts": pa.large_list(pa.uint32()),
    }
)
PREFIXES = pa.schema(
    {
        "key": pa.int32(),
        "sentence": pa.int32(),
        "length": pa.int32(),
        "coefficient": pa.float32(),
        "coefficients": _FLOATS,
        "count": pa.uint32(),
    }
)
TRIGGERS = pa.unify_schemas(
    [PREFIXES, pa.schema({"rank": pa.int16(), "group": NAME, "scored_in": NAME})]
)
_KEYS_AT_ONCE = 2**14


def write_compact(store: TriggerStore, out: Path, tick: Callable[[int, int], None]) -> None:
    """`tick` is told the keys and decoys done, and their total."""
    sentences, keys, keep = store.tables()

    def triggers() -> Iterator[pa.Table]:
        total = len(keys.layer)
        rows = np.repeat(np.arange(len(sentences), dtype=np.int32), sentences.tokens.lengths)
        for first in range(0, max(total, 1), _KEYS_AT_ONCE):
            bounds = [store.header["top"], keep]
            yield _trigger_columns(keys, first, bounds, rows, sentences.tokens.starts)
            tick(min(first + _KEYS_AT_ONCE, total), total)

    tables = {"sentences": [sentence_columns(sentences)], "keys": [_key_columns(keys)]}
    write_tables(out, store.header, {**tables, "triggers": triggers()})


def sentence_columns(sentences: SentenceTable) -> pa.Table:
    starts, ends = (lists(Ragged(each, sentences.tokens.starts)) for each in sentences.offsets.T)
    index, document_index = sentences.indexes.T
    columns = [texts(sentences.texts), index, texts(sentences.documents), document_index]
    lengths = sentences.tokens.lengths * sentences.roles.any()
    roles = lists(Ragged(sentences.roles[: lengths.sum()], starts_of(lengths)), lengths > 0)
    return pa.table([*columns, lists(sentences.tokens), starts, ends, roles], schema=SENTENCES)


def _key_columns(keys: KeyTable) -> pa.Table:
    row, bit = np.nonzero(keys.flags[:, None] >> np.arange(len(FLAGS)) & 1)
    flags = Ragged(np.array(FLAGS)[bit], starts_of(np.bincount(row, minlength=len(keys.flags))))
    is_decoy, has_activity = keys.kind > 0, keys.sampled > 0

    def of_activity(ragged: Ragged) -> pa.Array:
        lengths = ragged.lengths * has_activity
        values = ragged.values[spans(ragged.starts[:-1], lengths)]
        return lists(Ragged(values, starts_of(lengths)), has_activity)

    columns = [
        keys.layer,
        pa.array(keys.index, mask=is_decoy),
        names(keys.kind - is_decoy, DECOYS, is_decoy),
        lists(flags),
        pa.array(keys.active_share, mask=~has_activity),
        keys.sampled,
        of_activity(keys.edges),
        of_activity(keys.histogram),
    ]
    return pa.table(columns, schema=KEYS)


def _trigger_columns(
    keys: KeyTable, first: int, bounds: list[int], sentence_of: Array, starts: Array
) -> pa.Table:
    """Of some keys from the `first`. `bounds` are the columns where the later groups begin."""
    some = slice(first, first + _KEYS_AT_ONCE)
    found = keys.at[some] != MISSING
    row, column = np.nonzero(found)
    at = keys.at[some][found]
    sentence = sentence_of[at]
    length = at - starts[sentence] + 1

    trail_starts = keys.trails.starts[first : first + _KEYS_AT_ONCE + 1]
    stored = length * (np.diff(trail_starts) > 0)[row]
    firsts, known = trail_starts[0] + starts_of(stored)[:-1], stored > 0
    known[known] = ~np.isnan(keys.trails.values[firsts[known]])
    trails = Ragged(keys.trails.values[spans(firsts, length * known)], starts_of(length * known))
    columns = [
        *(first + row, sentence, length, keys.coefficient[some][found]),
        *(lists(trails, known), keys.count[some][found], found.cumsum(axis=1)[found] - 1),
        names(np.searchsorted(bounds, column, side="right"), GROUPS),
        names(keys.scored_in[some][found], DTYPES),
    ]
    return pa.table(columns, schema=TRIGGERS)


def read_compact(file: Container, header: RunHeader) -> tuple[SentenceTable, KeyTable, int]:
    """A store's tables, and the column at which its reserve ends."""
    sentences = read_sentences(read_table(file, "sentences", SENTENCES))
    keys, triggers = read_table(file, "keys", KEYS), read_table(file, "triggers", TRIGGERS)
    layer, index, kind = _read_names(keys, header)
    key, at, coefficient, trails, count = read_prefixes(triggers, len(keys), sentences)
    column, keep, columns = _columns(triggers, key, len(keys), header.top)
    if len(keys) * columns > MAX_CELLS:
        raise UserError(f"its keys times their most triggers come to over {MAX_CELLS:,}.")

    def spread(values: Array, empty: int = 0) -> Array:
        """→ [keys, columns]"""
        table = np.full((len(keys), columns), empty, values.dtype)
        table[key, column] = values
        return table

    flags, bits = keys.lists_of_codes("flags", FLAGS), np.zeros(len(keys), np.uint8)
    flagged = np.repeat(np.arange(len(keys)), flags.lengths)
    np.bitwise_or.at(bits, flagged, 1 << flags.values.astype(np.uint8))
    sampled, edges, counts = (
        keys.numbers("sampled"),
        keys.lists("edges", -np.inf),
        keys.lists("counts"),
    )
    has_edges = (edges.lengths == counts.lengths + 1) | (sampled == 0)
    keys.require(has_edges, "edges", "a histogram needs one more edge than it has counts")
    keys.require(keys.present("active_share") | (sampled == 0), "active_share", "it is empty")
    table = KeyTable(
        layer=layer,
        index=index,
        kind=kind,
        flags=bits,
        at=spread(at.astype(np.int32), MISSING),
        coefficient=spread(coefficient),
        count=spread(count),
        scored_in=spread(triggers.codes("scored_in", DTYPES).astype(np.uint8)),
        trails=_by_key(trails, key, triggers.numbers("length"), len(keys)),
        active_share=keys.numbers("active_share", high=1, empty=0),
        sampled=sampled.astype(np.int64),
        edges=edges,
        histogram=counts,
    )
    return sentences, table, keep


def read_sentences(table: Table) -> SentenceTable:
    text, tokens = table.texts("text"), table.lists("token_ids")
    starts, ends = table.lists("starts"), table.lists("ends")
    table.require(text.lengths > 0, "text", "it is empty")
    table.require(tokens.lengths > 0, "token_ids", "it is empty")
    alike = (starts.lengths == tokens.lengths) & (ends.lengths == tokens.lengths)
    table.require(alike, "token_ids", "token_ids, starts and ends differ in length")
    continuations = np.flatnonzero(text.values & 0xC0 == 0x80)
    characters = text.lengths - np.diff(np.searchsorted(continuations, text.starts))
    inside = (starts.values <= ends.values) & (ends.values <= characters.repeat(tokens.lengths))
    table.require(inside, "ends", "a token lies outside the sentence", tokens.starts)
    follows = starts.values - 1 <= np.roll(ends.values, 1)
    follows[tokens.starts[:-1]] = True
    table.require(follows, "starts", "a token does not follow the one before it", tokens.starts)
    indexes = [table.numbers(name) for name in ("sentence_index", "document_index")]
    stated, roles = table.lists("roles"), np.zeros(len(tokens.values), np.uint8)
    whole = (stated.lengths == 0) | (stated.lengths == tokens.lengths)
    table.require(whole, "roles", "there must be one for each token")
    table.require(stated.values <= TEMPLATE, "roles", f"one is over {TEMPLATE}", stated.starts)
    roles[spans(tokens.starts[:-1], stated.lengths)] = stated.values
    return SentenceTable(
        tokens,
        np.stack([starts.values, ends.values], axis=1),
        text,
        table.texts("document"),
        np.stack(indexes, axis=1).astype(np.int64),
        tokens.starts[:-1],
        roles,
    )


def read_places(table: Table, sentences: SentenceTable) -> Array:
    """Each row's `sentence` and `length`, as a prefix of the `sentences`."""
    sentence, length = (
        table.numbers("sentence", high=len(sentences) - 1),
        table.numbers("length", 1),
    )
    table.require(length <= sentences.tokens.lengths[sentence], "length", "its sentence is shorter")
    at: Array = sentences.tokens.starts[sentence] + length - 1
    return at


def read_prefixes(
    table: Table, keys: int, sentences: SentenceTable
) -> tuple[Array, Array, Array, Ragged, Array]:
    """Each one's key, place in the `sentences`, coefficient, coefficients and count."""
    key, at = table.numbers("key", high=keys - 1), read_places(table, sentences)
    table.require(
        np.diff(key, prepend=0) >= 0, "key", "the rows must be in the order of their keys"
    )
    trails = table.lists("coefficients", -np.inf)
    whole = (trails.lengths == 0) | (trails.lengths == table.numbers("length"))
    table.require(whole, "coefficients", "there must be one for each token")
    return key, at, table.numbers("coefficient", -np.inf), trails, table.numbers("count", 1)


def _read_names(keys: Table, header: RunHeader) -> tuple[Array, Array, Array]:
    layer = keys.numbers("layer", high=(header.layers or MOST_LAYERS) - 1)
    index, kind = keys.numbers("index", empty=MISSING), keys.codes("decoy", DECOYS, empty=-1) + 1
    keys.require((index == MISSING) == (kind > 0), "index", "a row needs either “index” or “decoy”")
    is_new = kind > 0
    is_new[np.unique(layer.astype(np.int64) << 32 | index.astype(np.uint32), True)[1]] = True
    keys.require(is_new, "index", "it repeats an earlier key")
    decoys = int(np.count_nonzero(kind))
    header.check_counts(len(keys) - decoys, decoys)
    return layer, index, kind.astype(np.uint8)


def _columns(triggers: Table, key: Array, keys: int, top: int) -> tuple[Array, int, int]:
    """Each trigger's column in a store, the column where the reserve ends, and the width."""
    group = triggers.codes("group", GROUPS)
    block = key.astype(np.int64) * len(GROUPS) + group
    order = ", ".join(GROUPS)
    triggers.require(np.diff(block, prepend=0) >= 0, "group", f"a key's rows must go {order}")
    sizes = np.bincount(block, minlength=keys * len(GROUPS))
    firsts, rows = starts_of(sizes), np.arange(len(key))
    in_turn = triggers.numbers("rank") == rows - firsts[block - group]
    triggers.require(in_turn, "rank", "a key's ranks must count up from 0")
    place = rows - firsts[block]
    most = np.array([top, MOST_RESERVE, MOST_LOWER])
    reason = f"a key has at most {top} triggers, {MOST_RESERVE} in reserve and {MOST_LOWER} lower"
    triggers.require(place < most[group], "group", reason)
    _, reserve, lower = sizes.reshape(keys, -1).max(axis=0).tolist()
    return np.array([0, top, top + reserve])[group] + place, top + reserve, top + reserve + lower


def _by_key(trails: Ragged, key: Array, length: Array, keys: int) -> Ragged:
    """As `KeyTable.trails` holds them."""
    is_traced = np.bincount(key[trails.lengths > 0], minlength=keys) > 0
    starts = starts_of(length * is_traced[key])
    values = np.full(starts[-1], np.nan, np.float32)
    values[spans(starts[:-1], trails.lengths)] = trails.values
    return Ragged(values, starts[np.searchsorted(key, np.arange(keys + 1))])
