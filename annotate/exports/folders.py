"""An export of several files, as a stream that a folder and a zip can both take."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from annotate.exports.contents import Contents
from annotate.exports.tables import TABLES
from annotate.exports.writers import Writer

Write = Callable[[IO[bytes]], object]
Files = Iterator[tuple[str, Write]]
"""Each file's name, and what writes it. One is written before the next is asked for."""


def holding(content: str | bytes) -> Write:
    return lambda out: out.write(content.encode() if isinstance(content, str) else content)


def table_file(contents: Contents, name: str, writer: Writer) -> Write:
    return partial(writer, TABLES[name].columns, contents.meter.rows(TABLES[name].rows(contents)))
