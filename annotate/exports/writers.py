"""One table as CSV, JSON Lines or Parquet. None of them holds more than a batch of rows."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import islice
from typing import IO, Any

from annotate.exports.packages import json_line
from annotate.exports.tables import Columns
from annotate.web.spreadsheet import csv_chunks

Writer = Callable[[Columns, Iterable[tuple[Any, ...]], IO[bytes]], None]

_ROWS_AT_ONCE = 5000


def write_csv(columns: Columns, rows: Iterable[tuple[Any, ...]], out: IO[bytes]) -> None:
    """Lists are written as JSON, and a missing value as an empty cell."""
    as_json = json.JSONEncoder(ensure_ascii=False).encode
    scalar = ("text", "int", "float", "bool", "value")
    spelt: list[tuple[int, Callable[[Any], str]]] = [
        (place, datetime.isoformat if kind == "time" else as_json)
        for place, kind in enumerate(columns.values())
        if kind not in scalar
    ]

    def cells(row: tuple[Any, ...]) -> list[Any]:
        values = list(row)
        for place, spell in spelt:
            if values[place] is not None:
                values[place] = spell(values[place])
        return values

    out.writelines(csv_chunks(list(columns), map(cells, rows)))


def write_json_lines(columns: Columns, rows: Iterable[tuple[Any, ...]], out: IO[bytes]) -> None:
    out.writelines(json_line(dict(zip(columns, row, strict=True))) for row in rows)


def write_parquet(columns: Columns, rows: Iterable[tuple[Any, ...]], out: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = {
        "text": pa.string(),
        "value": pa.string(),
        "int": pa.int64(),
        "float": pa.float64(),
        "bool": pa.bool_(),
        "time": pa.timestamp("us", "UTC"),
        "texts": pa.list_(pa.string()),
        "ints": pa.list_(pa.int64()),
        "floats": pa.list_(pa.float64()),
        "spans": pa.list_(pa.list_(pa.int64())),
    }
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    mixed = [place for place, kind in enumerate(columns.values()) if kind == "value"]
    rows = map(partial(_as_text, mixed), rows) if mixed else iter(rows)
    # Arrow's own allocator keeps what it has freed, and that is most of an export's memory.
    pool = pa.system_memory_pool()
    with pyarrow.parquet.ParquetWriter(out, schema, memory_pool=pool) as writer:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            values = zip(zip(*batch, strict=True), schema.types, strict=True)
            arrays = [pa.array(column, kind, memory_pool=pool) for column, kind in values]
            writer.write_batch(pa.record_batch(arrays, schema=schema))
            # Let go of it before the next is read, so that two are never held at once.
            del batch, values, arrays


def _as_text(places: list[int], row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(str(cell) if place in places else cell for place, cell in enumerate(row))
