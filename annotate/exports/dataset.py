"""A study as a data set: Parquet tables, a Hugging Face card and Croissant metadata."""

import hashlib
import shutil
import tempfile
from functools import partial

from annotate.exports.card import dataset_card
from annotate.exports.contents import Contents
from annotate.exports.croissant import croissant
from annotate.exports.folders import Files, holding, table_file
from annotate.exports.tables import TABLES
from annotate.exports.writers import write_parquet


def filled_tables(contents: Contents) -> list[str]:
    return [name for name, table in TABLES.items() if next(table.rows(contents), None)]


def dataset_files(contents: Contents, tables: list[str] | None = None) -> Files:
    # `datasets` refuses a configuration that has no rows.
    tables = tables or filled_tables(contents)
    yield "README.md", holding(dataset_card(contents, tables))
    written = {}
    for name in tables:
        path = f"data/{name}.parquet"
        with tempfile.TemporaryFile() as file:
            table_file(contents, name, write_parquet)(file)
            file.seek(0)
            written[name] = path, hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            yield path, partial(shutil.copyfileobj, file)
    yield "croissant.json", holding(croissant(contents.study, written))
