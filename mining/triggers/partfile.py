"""What `mine --part` writes: one share's candidates, with every sentence that a merge may need."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mining.arrays import Array, Ragged, prefix_hashes, starts_of
from mining.triggers.activity import Sample
from mining.triggers.candidates import Candidates
from mining.triggers.columns import lists, read_table, write_tables
from mining.triggers.compact import (
    PREFIXES,
    SENTENCES,
    read_places,
    read_prefixes,
    read_sentences,
    sentence_columns,
)
from mining.triggers.container import Container
from mining.triggers.keys import Rows
from mining.triggers.parts import Part
from mining.triggers.ranking import Tables, sources
from mining.triggers.sentences import SentenceTable
from mining.triggers.storing import MISSING

_SENTENCES = SENTENCES.append(pa.field("origin", pa.int64()))
_KEYS = pa.schema(
    {
        "layer": pa.int32(),
        "index": pa.int32(),
        "traced": pa.bool_(),
        "matched": pa.bool_(),
        "active": pa.int64(),
    }
)
_SAMPLE = pa.schema([PREFIXES.field(name) for name in ("sentence", "length", "coefficients")])


def write_part_file(
    out: Path, header: Mapping[str, Any], part: Part, tables: Tables, for_decoys: Array
) -> None:
    """`for_decoys` are the places of further prefixes whose sentences must travel."""
    found, rows, sign = part.candidates.arrays(), part.rows, _sign(header)
    sentences, at = sources(np.hstack([found["place"], part.sample.places, for_decoys]), tables)
    sentence = sentences.rows_at(at)
    length = at - sentences.tokens.starts[sentence] + 1
    own = slice(len(part.trails))
    drawn = slice(own.stop, own.stop + len(part.sample.places))

    trails = lists(Ragged(sign * part.trails.values, part.trails.starts), part.trails.lengths > 0)
    candidates = [found["row"], sentence[own], length[own], sign * found["score"], trails]
    index = pa.array(rows.index, mask=rows.index == MISSING)
    lines = np.arange(len(part.sample.places) + 1) * len(rows)
    sampled = lists(Ragged(sign * part.sample.scores.ravel(), lines))
    contents = {
        "sentences": sentence_columns(sentences).append_column("origin", [sentences.origins]),
        "keys": pa.table([rows.layer, index, rows.traced, rows.matched, part.active], schema=_KEYS),
        "candidates": pa.table([*candidates, found["count"]], schema=PREFIXES),
        "sample": pa.table([sentence[drawn], length[drawn], sampled], schema=_SAMPLE),
    }
    write_tables(out, header, {name: [table] for name, table in contents.items()})


def read_part_sentences(file: Container) -> SentenceTable:
    table = read_table(file, "sentences", _SENTENCES)
    found, origins = read_sentences(table), table.numbers("origin")
    in_order = origins >= np.append(0, origins + found.tokens.lengths)[:-1]
    table.require(in_order, "origin", "the sentences must be in the order of the corpus")
    number, parts = file.header["part"], file.header["parts"]
    is_own = found.indexes[:, 0] % parts == number - 1
    table.require(is_own, "sentence_index", f"it is not in part {number} of {parts}")
    return replace(found, origins=origins)


def read_part_rows(file: Container) -> tuple[Rows, Array]:
    """The rows, and how many prefixes each is active on."""
    table = read_table(file, "keys", _KEYS)
    layer, index = (
        table.numbers("layer", high=file.header["layers"] - 1),
        table.numbers("index", empty=MISSING),
    )
    rows = Rows(layer, index, table.truths("traced"), table.truths("matched"))
    order = ((index == MISSING) * 2**20 + layer.astype(np.int64)) << 32 | index.astype(np.uint32)
    step = np.diff(order, prepend=-1)
    # A layer's random directions have no index to tell them apart.
    table.require(step >= (index != MISSING), "index", "the keys are out of order")
    table.require(rows.traced | ~rows.matched, "traced", "a matched key must be traced")
    return rows, table.numbers("active", high=file.header["prefixes"])


def read_part(file: Container, sentences: SentenceTable, floors: Array | None) -> Part:
    """Candidates below their row's floor, which other parts have set, are left out."""
    (rows, active), sign = read_part_rows(file), _sign(file.header)
    table = read_table(file, "candidates", PREFIXES)
    row, at, coefficient, trails, count = read_prefixes(table, len(rows), sentences)
    score = sign * coefficient
    falling = (np.diff(row, prepend=-1) > 0) | (np.diff(score, prepend=score[:1]) <= 0)
    table.require(falling, "coefficient", "a key's candidates must be in the order of their ranks")
    is_whole = (trails.lengths > 0) == rows.traced[row]
    table.require(is_whole, "coefficients", "a key has them only if it is traced")
    has_some = np.bincount(row, minlength=len(rows)) > 0
    table.require_rows((has_some | (active == 0)).all(), "an active key has no candidate")

    kept = np.arange(len(row)) if floors is None else np.flatnonzero(score >= floors[row])
    places, trails = sentences.places, trails.take(kept)
    columns = {
        "row": row[kept],
        "score": score[kept],
        "hash": prefix_hashes(sentences.tokens)[at[kept]],
        "place": places[at[kept]],
        "count": count[kept].astype(np.int32),
    }
    sample = read_table(file, "sample", _SAMPLE)
    lines = sample.lists("coefficients", -np.inf)
    sample.require(lines.lengths == len(rows), "coefficients", "there must be one for each key")
    sample.require_rows(len(sample) > 0, "it has no rows")
    return Part(
        [file.header["part"] - 1],
        file.header["layers"],
        rows,
        Candidates.from_arrays(columns),
        Ragged(sign * trails.values, starts_of(trails.lengths)),
        active,
        Sample(places[read_places(sample, sentences)], sign * lines.values.reshape(-1, len(rows))),
        {name: file.header.get(name, []) for name in ("experts", "dictionaries")},
        file.header.get("fit", {}),
    )


def _sign(header: Mapping[str, Any]) -> np.float32:
    """A coefficient times this is a score."""
    return np.float32(-1 if header["sign"] == "negative" else 1)
