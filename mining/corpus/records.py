"""The text of each row of a table, a JSON or JSON Lines file, or a Parquet file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from mining.corpus import conversations
from mining.corpus.columns import TEXT_NAMES, choose_column
from mining.corpus.conversations import conversation_column, conversation_in
from mining.corpus.decoding import mend, open_text, read_lines
from mining.corpus.options import CorpusOptions
from mining.corpus.sampling import sample_of
from mining.corpus.sources import Source
from mining.corpus.summary import CorpusSummary
from mining.corpus.tables import fold, parse_table
from mining.errors import UserError
from mining.json_depth import DepthGauge, TooDeep, parse_json

Records = Iterator[tuple[str, str]]
"""Each row's place, such as `line 12`, and its text."""

_SAMPLE_ROWS = 200


def table_records(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Records:
    asked = [] if options.column.isdecimal() or not options.column else [options.column]
    talk = conversations.NAMES if options.mends else ()
    table = parse_table(source, summary, [*TEXT_NAMES, *talk, *asked], options.encoding)
    sample = sample_of(table.rows, _SAMPLE_ROWS, lambda row: sum(map(len, row.cells)))
    if not sample:
        return
    names: list[str] = []
    for number, name in enumerate(table.header or [""] * table.width, 1):
        names.append(name if name and name not in names else f"#{number}")
    may_talk = [fold(name) in talk for name in names]

    def text(cells: Sequence[str], place: int) -> str:
        row = dict(zip(names, cells, strict=False)) if may_talk[place] else None
        return (row and conversation_in(cells[place], names[place], row)) or cells[place]

    columns = {name: [text(row.cells, n) for row in sample] for n, name in enumerate(names)}
    place = names.index(_choose(source, columns, options, summary))
    for row in chain(sample, table.rows):
        if problem := row.problem or ("it has too few cells" if row.found <= place else ""):
            summary.count("malformed_rows", f"{source.name}, line {row.line}: {problem}")
        else:
            yield f"line {row.line}", text(row.cells, place)


def json_lines_records(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Records:
    def values() -> Iterator[tuple[str, Any]]:
        for number, line in enumerate(read_lines(source, summary, options.encoding), 1):
            if text := line.strip().strip("\ufeff").removesuffix(","):
                try:
                    yield f"line {number}", parse_json(text, "it", strict=False)
                except TooDeep as error:
                    reason = str(error).removesuffix(".")
                    summary.count("malformed_rows", f"{source.name}, line {number}: {reason}")
                except ValueError:
                    summary.count("malformed_rows", f"{source.name}, line {number}: it is not JSON")

    return _texts(source, values(), options, summary)


def json_records(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Records:
    import ijson

    def values() -> Iterator[tuple[str, Any]]:
        try:
            with open_text(source, CorpusSummary(), options.encoding) as text:
                events = ijson.parse(
                    _Utf8(text, source.name, CorpusSummary()), multiple_values=True
                )
                path = _rows_path(islice(events, 100_000), options)
            with open_text(source, summary, options.encoding) as text:
                items = ijson.items(_Utf8(text, source.name, summary), path, multiple_values=True)
                named = fold(path.removesuffix(".item")) == fold(options.column) != ""
                for number, item in enumerate(items, 1):
                    whole = named and isinstance(item, str)
                    yield f"item {number}", {options.column: item} if whole else item
        except (ijson.JSONError, UnicodeError) as error:
            reason = " ".join(str(error).replace("\\n", "\n").splitlines()[:2]).removeprefix("b'")
            raise UserError(
                f"{source.name} is not valid JSON: {' '.join(reason.split())}"
            ) from error

    return _texts(source, values(), options, summary)


class _Utf8:
    """A decoded file as the UTF-8 that ijson wants. Nesting that is too deep never reaches it."""

    def __init__(self, text: Any, name: str, summary: CorpusSummary) -> None:
        self._text, self._name, self._summary = text, name, summary
        self._gauge = DepthGauge(name)

    def read(self, size: int) -> bytes:
        piece = mend(self._text.read(size), self._name, self._summary)
        self._gauge.feed(piece)
        return piece.encode()


def _rows_path(events: Iterable[tuple[str, str, Any]], options: CorpusOptions) -> str:
    """Where the rows are: the outermost list with most text, or else the whole value."""
    column = options.column
    # A file that is one conversation has its turns in the outermost list.
    speakers = {f"{a}.item.{b}" for a in conversations.NAMES for b in conversations.SPEAKER_NAMES}
    text_in: dict[str, int] = {}
    for path, event, value in events:
        if event == "string":
            parts = path.split(".")
            if path in speakers and options.mends and fold(column) in ("", parts[0]):
                return ""
            rows = ".".join(parts[: parts.index("item") + 1]) if "item" in parts else ""
            text_in[rows] = text_in.get(rows, 0) + len(value)
    wanted = [fold(column)] if column else TEXT_NAMES
    named = [path for path in text_in if path and fold(path.removesuffix(".item")) in wanted]
    return max(named or text_in, key=text_in.__getitem__, default="item")


def parquet_records(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Records:
    import pyarrow.parquet

    with source.seekable() as stream, _sound(source, "Parquet"):
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)

        def batches(columns: list[str] | None) -> Iterator[Any]:
            size = 1024 if columns else _SAMPLE_ROWS
            yield from (file.iter_batches(size, columns=columns, use_threads=False))

        yield from _batch_texts(source, batches, options, summary)


def arrow_records(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Records:
    """Arrow's streams, which `datasets` saves, and its files, also called Feather."""
    import pyarrow.ipc

    with source.seekable() as stream, _sound(source, "Arrow"):

        def batches(columns: list[str] | None) -> Iterator[Any]:
            stream.seek(0)
            is_file = stream.read(6) == b"ARROW1"
            stream.seek(0)
            reader = (pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream)(stream)
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            ):
                # The format is read unchecked, and a damaged offset would crash the process.
                batch.validate(full=True)
                chosen = batch.select(columns) if columns else batch
                yield from (
                    chosen.slice(n, _SAMPLE_ROWS) for n in range(0, len(batch), _SAMPLE_ROWS)
                )

        yield from _batch_texts(source, batches, options, summary)


def _batch_texts(
    source: Source,
    batches: Callable[[list[str] | None], Iterator[Any]],
    options: CorpusOptions,
    summary: CorpusSummary,
) -> Records:
    """`batches` reads the named columns, or all of them, from the start."""
    if (sample := next(batches(None), None)) is None:
        return
    name = _choose(source, _columns(sample.to_pylist(), options), options, summary)
    outer = name if name in sample.schema.names else name.partition(".")[0]
    beside = (*conversations.SYSTEM_NAMES, *conversations.TOOL_NAMES)
    read = [each for each in sample.schema.names if each == outer or each.casefold() in beside]
    rows = enumerate(chain.from_iterable(batch.to_pylist() for batch in batches(read)), 1)
    yield from _field(source, ((f"row {n}", row) for n, row in rows), name, options, summary)


@contextmanager
def _sound(source: Source, kind: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, ValueError, OverflowError, KeyError, MemoryError) as error:
        raise UserError(f"{source.name} is not a sound {kind} file: {error}") from error


def _texts(
    source: Source, rows: Iterator[tuple[str, Any]], options: CorpusOptions, summary: CorpusSummary
) -> Records:
    sample = sample_of(rows, _SAMPLE_ROWS, lambda row: len(str(row)))
    if sample:
        name = _choose(source, _columns((row for _, row in sample), options), options, summary)
        yield from _field(source, chain(sample, rows), name, options, summary)


def _field(
    source: Source,
    rows: Iterable[tuple[str, Any]],
    name: str,
    options: CorpusOptions,
    summary: CorpusSummary,
) -> Records:
    for place, row in rows:
        fields = _flatten(row, options.mends)
        # Writers of JSON disagree on a key's case even within one file.
        alike = (value for key, value in fields.items() if fold(key) == fold(name))
        text = fields[name] if name in fields else next(alike, None)
        if text is None:
            summary.count("malformed_rows", f"{source.name}, {place}: it has no text in “{name}”")
        else:
            yield place, text


def _columns(rows: Iterable[Any], options: CorpusOptions) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    spelling: dict[str, str] = {}
    for row in rows:
        for name, text in _flatten(row, options.mends).items():
            columns.setdefault(spelling.setdefault(name.casefold(), name), []).append(text or "")
    return columns


def _flatten(row: Any, talks: bool, prefix: str = "", depth: int = 0) -> dict[str, str | None]:
    """A record's fields under dotted names. One that is not text, nor a conversation where
    `talks` allows those, is None."""
    if not isinstance(row, dict):
        return {"text": (talks and conversation_in(row, "", {})) or _as_text(row)}
    fields: dict[str, str | None] = {}
    for key, value in row.items():
        # pandas writes a column as an object of row numbers.
        if isinstance(value, dict) and value and all(str(row).isdecimal() for row in value):
            fields[f"{prefix}{key}"] = _as_text(list(value.values()))
        elif isinstance(value, dict) and depth < 5:
            fields |= _flatten(value, talks, f"{prefix}{key}.", depth + 1)
        else:
            found = talks and conversation_in(value, str(key), row)
            fields[f"{prefix}{key}"] = found or _as_text(value)
    return fields


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return None


def _choose(
    source: Source, columns: dict[str, list[str]], options: CorpusOptions, summary: CorpusSummary
) -> str:
    has_text = any(fold(name) == "text" and any(texts) for name, texts in columns.items())
    talk = "" if options.column or has_text else conversation_column(source.name, columns)
    name = talk or choose_column(source.name, columns, options.column)
    summary.columns.add(name.encode(errors="replace").decode().replace("\0", ""))
    return name
