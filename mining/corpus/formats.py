"""Telling a file's format, and the reader of each."""

import json
import re
from collections.abc import Callable
from functools import partial
from itertools import chain

from mining.corpus import plain, records, subtitles, wikitext
from mining.corpus.columns import TEXT_NAMES
from mining.corpus.conllu import parse_conllu
from mining.corpus.conversations import Conversation
from mining.corpus.decoding import clean, clean_lines
from mining.corpus.json_values import JSON_OPENING, JSON_SUFFIXES
from mining.corpus.options import CorpusOptions
from mining.corpus.passages import Document, Items
from mining.corpus.sampling import sample_of
from mining.corpus.sources import Source
from mining.corpus.summary import CorpusSummary
from mining.corpus.tables import fold

Reader = Callable[[Source, CorpusOptions, CorpusSummary], Items]

ALSO_PLAIN = ("JSON", "JSON Lines", "a table")
"""Formats that a repository of code holds for other reasons than to store a corpus."""

_HEAD_BYTES = 1 << 16
_CONLLU_WORD = re.compile(r"^1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE)
_BY_SUFFIX = {
    ".csv": "a table",
    ".tsv": "a table",
    ".tab": "a table",
    ".conllu": "CoNLL-U",
    ".parquet": "Parquet",
    ".arrow": "Arrow",
    ".feather": "Arrow",
}
# What `save_to_disk` writes beside its Arrow files, by name, and a field that each has.
_BOOKKEEPING = {
    "state.json": b'"_data_files"',
    "dataset_info.json": b'"features"',
    "dataset_dict.json": b'"splits"',
}


def is_bookkeeping(source: Source) -> bool:
    field = _BOOKKEEPING.get(source.name.rpartition("/")[2])
    return bool(field and field in source.head(_HEAD_BYTES))


def format_of(source: Source, options: CorpusOptions) -> str:
    """A key of `READERS`, by the file's content where its name does not settle it."""
    head = source.head(_HEAD_BYTES)
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and b"\0" in head):
        return "Parquet"
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "Arrow"
    if options.plain:
        return "plain text"
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    # Only ASCII marks matter here, so dropping NULs serves for UTF-16 too.
    text = head.replace(b"\0", b"").decode("ascii", "ignore").strip()
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    if source.suffix in JSON_SUFFIXES or JSON_OPENING.match(text):
        if len(lines) > 1 and _is_json(lines[0]):
            return "JSON Lines"
        spread = lines[0] == "{" or lines[0].startswith("[")
        return "JSON Lines" if source.suffix in (".jsonl", ".ndjson") and not spread else "JSON"
    if _CONLLU_WORD.search("\n".join(lines)) and re.match(r"#|1[-\t]", text):
        return "CoNLL-U"
    names = {fold(cell) for cell in re.split(r"[\t,;]" if options.column else r"\t", lines[0])}
    wanted = {fold(options.column)} if options.column else set(TEXT_NAMES)
    if len(names) > 1 and (names & wanted or options.column.isdecimal()):
        return "a table"
    return _kind_of_text(head) if options.mends and options.split != "records" else "plain text"


def _kind_of_text(head: bytes) -> str:
    # Latin-1 keeps a character for each byte, so that no cell of another script comes out empty.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    lines = lines[:-1] if len(head) == _HEAD_BYTES else lines
    if text.startswith("WEBVTT") or any(map(subtitles.TIMING.match, lines[:2])):
        return "subtitles"
    if len(lines) < 2:
        return "plain text"
    tabs = {line.strip().count("\t") for line in lines}
    ids = {found[0] for line in lines if (found := plain.LINE_ID.match(line))}
    if len(ids) == len(lines) and min(tabs) < 2:
        return "numbered lines"
    tagged = all(re.match(r"[^ \t]{1,40}\t", line) for line in lines)
    return "a table" if tagged and len(tabs) == 1 and (ids or len(lines) >= 5) else "plain text"


def _is_json(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _rows(read: Callable[[Source, CorpusOptions, CorpusSummary], records.Records]) -> Reader:
    """A reader that makes each row a document, unless the rows are WikiText's lines."""

    def reader(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
        def cleaned() -> records.Records:
            for place, text in read(source, options, summary):
                name = f"{source.name}, {place}"
                as_written = partial(clean, where=name, summary=summary, as_written=True)
                if isinstance(text, Conversation):
                    yield name, text.changed(as_written)
                elif options.split == "records":
                    yield name, as_written(text)
                else:
                    yield name, clean(re.sub(r"\r\n?", "\n", text), name, summary)

        rows = cleaned()
        sample = sample_of(rows, plain.SAMPLE_LINES // 4, lambda row: len(row[1]))
        prose = (text for _, text in sample if not isinstance(text, Conversation))
        texts = [line for text in prose for line in text[:5000].split("\n")]
        split_as_wikitext = options.split == "sentences" and wikitext.is_wikitext(texts)
        if split_as_wikitext and any(map(wikitext.heading, texts)):
            yield Document(source.name)
            lines = (line for _, text in chain(sample, rows) for line in text.rstrip().split("\n"))
            yield from plain.read_wikitext(lines, summary)
            return
        for name, text in chain(sample, rows):
            yield Document(name)
            if text.is_silent if isinstance(text, Conversation) else not text.strip():
                summary.count("empty_rows", name)
            elif options.split == "records" or isinstance(text, Conversation):
                yield text
            elif options.split == "lines":
                yield from text.split("\n")
            elif options.mends and plain.is_mark(text):
                summary.count("document_marks", source.name)
            else:
                yield plain.passage(text.split("\n"), options)

    return reader


def _conllu(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    yield Document(source.name)
    document = ""
    lines = clean_lines(source, summary, options.encoding)
    for parsed in parse_conllu(lines, source.name, partial(summary.count, "malformed_rows")):
        if parsed.document != document:
            yield Document(document := parsed.document)
        yield parsed


READERS: dict[str, Reader] = {
    "plain text": plain.read_text,
    "numbered lines": plain.read_numbered,
    "subtitles": plain.read_subtitles,
    "a table": _rows(records.table_records),
    "JSON Lines": _rows(records.json_lines_records),
    "JSON": _rows(records.json_records),
    "Parquet": _rows(records.parquet_records),
    "Arrow": _rows(records.arrow_records),
    "CoNLL-U": _conllu,
}
"""By the words that follow “read as”."""
