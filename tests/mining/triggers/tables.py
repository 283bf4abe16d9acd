"""Editing a `.keylore` file with nothing but a zip reader and a Parquet reader."""

import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq


def edited(source, out, **edits):
    """An edit takes the header or a table, and gives what takes its place: None for nothing."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            name, data = member.partition(".")[0], old.read(member)
            if name in edits:
                read = json.loads if name == "header" else lambda d: pq.read_table(io.BytesIO(d))
                data = _bytes(edits[name](read(data)))
            if data is not None:
                new.writestr(member, data)
    return out


def _bytes(content):
    if isinstance(content, pa.Table):
        pq.write_table(content, file := io.BytesIO())
        return file.getvalue()
    return json.dumps(content) if isinstance(content, dict) else content


def put(column, row, value):
    def edit(table):
        values = table[column].to_pylist()
        values[row] = value(values) if callable(value) else value
        return table.set_column(table.column_names.index(column), column, pa.array(values))

    return edit
