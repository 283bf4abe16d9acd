"""The Parquet tables of a `.keylore` file: arrays as columns, and columns as checked arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mining.arrays import Array, Ragged, starts_of
from mining.errors import UserError
from mining.triggers.container import Container, write_container

MAX_VALUES = 2**31 - 1
"""In one column, counting every item of its lists."""

TEXT = pa.large_string()
NAME = pa.dictionary(pa.int8(), pa.string())
"""One of a few names."""


def write_tables(
    path: Path, header: Mapping[str, Any], tables: Mapping[str, Iterable[pa.Table]]
) -> None:
    """Each table comes in pieces, at least one."""
    members = {f"{name}.parquet": partial(_write_parquet, each) for name, each in tables.items()}
    write_container(path, header, members)


def _write_parquet(pieces: Iterable[pa.Table], file: IO[bytes]) -> None:
    first = next(pieces := iter(pieces))
    floats = [field.name for field in first.schema if pa.types.is_floating(field.type)]
    others = [
        f"{field.name}.list.element" if pa.types.is_large_list(field.type) else field.name
        for field in first.schema
        if field.name not in floats
    ]
    settings = {"compression": "zstd", "use_byte_stream_split": floats, "use_dictionary": others}
    with pq.ParquetWriter(file, first.schema, **settings) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


def lists(ragged: Ragged, present: Array | None = None) -> pa.Array:
    mask = None if present is None else pa.array(~present)
    return pa.LargeListArray.from_arrays(ragged.starts, ragged.values, mask=mask)


def texts(ragged: Ragged) -> pa.Array:
    buffers = [pa.py_buffer(np.ascontiguousarray(each)) for each in (ragged.starts, ragged.values)]
    return pa.LargeStringArray.from_buffers(len(ragged), *buffers)


def names(codes: Array, choices: Iterable[str], present: Array | None = None) -> pa.Array:
    mask = None if present is None else ~present
    return pa.DictionaryArray.from_arrays(codes.astype(np.int8), list(choices), mask=mask)


@dataclass(frozen=True)
class Table:
    """A table whose columns have their types. Its methods check a column as they give it."""

    name: str
    columns: pa.Table

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def require(self, sound: Array, column: str, reason: str, starts: Array | None = None) -> None:
        """`sound` has an entry a row, or with `starts`, one for each item of the rows' lists."""
        if not sound.all():
            row = int(sound.argmin())
            row = row if starts is None else int(np.searchsorted(starts, row, side="right")) - 1
            raise UserError(f"{self.name}.parquet, row {row}, {column}: {reason}.")

    def require_rows(self, sound: bool | np.bool_, reason: str) -> None:
        if not sound:
            raise UserError(f"{self.name}.parquet: {reason}.")

    def present(self, column: str) -> Array:
        present: Array = self.columns[column].is_valid().to_numpy(zero_copy_only=False)
        return present

    def numbers(
        self, column: str, low: float = 0, high: float = np.inf, empty: float | None = None
    ) -> Array:
        """With `empty`, a null is allowed, and gives that."""
        present = self.present(column)
        self.require(present | (empty is not None), column, "it is empty")
        found: Array = self.columns[column].fill_null(empty or 0).to_numpy()
        self.require(_within(found, low, high) | ~present, column, _range(low, high))
        return found

    def truths(self, column: str) -> Array:
        self.require(self.present(column), column, "it is empty")
        found: Array = self.columns[column].to_numpy()
        return found

    def lists(self, column: str, low: float = 0) -> Ragged:
        """A null gives an empty row."""
        items, starts = self._items(column)
        self.require(items.is_valid().to_numpy(False), column, "an item is empty", starts)
        values = items.to_numpy()
        self.require(_within(values, low, np.inf), column, _range(low, np.inf), starts)
        return Ragged(values, starts)

    def texts(self, column: str) -> Ragged:
        self.require(self.present(column), column, "it is empty")
        found = self.columns[column].combine_chunks()
        starts = np.frombuffer(found.buffers()[1], np.int64)[found.offset :][: len(found) + 1]
        values = np.frombuffer(found.buffers()[2] or b"", np.uint8)[starts[0] : starts[-1]]
        self.require(values != 0, column, "the text holds a NUL", starts - starts[0])
        return Ragged(values, starts - starts[0])

    def codes(self, column: str, choices: Iterable[str], empty: int | None = None) -> Array:
        """Each name's place among the `choices`. With `empty`, a null is allowed, and gives it."""
        present = self.present(column)
        self.require(present | (empty is not None), column, "it is empty")
        codes = _codes(self.columns[column], choices)
        self.require((codes >= 0) | ~present, column, f"it is none of {', '.join(choices)}")
        return np.where(present, codes, np.int8(empty or 0))

    def lists_of_codes(self, column: str, choices: Iterable[str]) -> Ragged:
        items, starts = self._items(column)
        codes = _codes(items, choices)
        self.require(codes >= 0, column, f"an item is none of {', '.join(choices)}", starts)
        return Ragged(codes, starts)

    def _items(self, column: str) -> tuple[pa.Array, Array]:
        found = self.columns[column].combine_chunks()
        return found.flatten(), starts_of(found.value_lengths().fill_null(0).to_numpy())


def _codes(column: Any, choices: Iterable[str]) -> Array:
    found = pc.index_in(column, pa.array(list(choices))).fill_null(-1)
    codes: Array = found.to_numpy().astype(np.int8)
    return codes


def _within(values: Array, low: float, high: float) -> Array:
    within: Array = np.isfinite(values) & (values >= low) & (values <= high)
    return within


def _range(low: float, high: float) -> str:
    if high < np.inf:
        return f"it must be from {low:,} to {high:,}"
    return f"it must be {low:,} or more" if low > -np.inf else "it must be a finite number"


def optional(name: str, kind: pa.DataType) -> pa.Field:
    """A column that a file may lack, and which then reads as nulls."""
    return pa.field(name, kind, metadata={"optional": "true"})


def read_table(container: Container, name: str, schema: pa.Schema) -> Table:
    """Other columns are ignored, since columns may be added."""
    member = f"{name}.parquet"
    data = container.read(member)
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        absent = [field for field in schema if field.name not in file.schema_arrow.names]
        for field in absent:
            if not field.metadata:
                raise UserError(f"{member} has no column “{field.name}”.")
        if _most_values(file.metadata) > MAX_VALUES:
            raise UserError(f"{member} has over {MAX_VALUES:,} values in a column.")
        found = file.read([field.name for field in schema if field not in absent])
        found.validate(full=True)
        for field in absent:
            found = found.append_column(field.name, pa.nulls(len(found)))
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        raise UserError(f"{member} is not a sound Parquet table.") from error
    return Table(name, pa.table({f.name: _cast(member, found[f.name], f) for f in schema}))


def _most_values(metadata: pq.FileMetaData) -> int:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    columns = range(metadata.num_columns)
    return max((sum(group.column(n).num_values for group in groups) for n in columns), default=0)


def _cast(member: str, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Other programs write the same values in wider types. Text never passes for a number."""
    wrong = UserError(f"{member}, {field.name}: its values do not fit {field.type}.")
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), field.type)])
    if not _is_like(column.type, field.type):
        raise wrong
    try:
        return column.cast(field.type)
    except pa.ArrowInvalid as error:
        raise wrong from error


def _is_like(found: pa.DataType, wanted: pa.DataType) -> bool:
    kinds = pa.types
    found = found.value_type if kinds.is_dictionary(found) else found
    if kinds.is_large_list(wanted):
        is_list = kinds.is_list(found) or kinds.is_large_list(found)
        return is_list and _is_like(found.value_type, wanted.value_type)
    if wanted in (TEXT, NAME):
        return found in (pa.string(), TEXT, pa.null())
    if wanted == pa.bool_():
        return bool(found == wanted)
    return bool(kinds.is_integer(found) or kinds.is_floating(found) or kinds.is_null(found))
