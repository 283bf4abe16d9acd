"""Telling a file's format, and reading each format as documents of sentences."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from mining.corpus import records, wikitext
from mining.corpus.columns import TEXT_NAMES
from mining.corpus.conllu import parse_conllu
from mining.corpus.decoding import clean, read_lines
from mining.corpus.options import CorpusOptions
from mining.corpus.passages import Document, Items, Passage
from mining.corpus.sources import Source
from mining.corpus.splitting import prose_blocks, split_prose
from mining.corpus.summary import CorpusSummary
from mining.corpus.tables import fold

Reader = Callable[[Source, CorpusOptions, CorpusSummary], Items]

_SAMPLE_LINES = 400
_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF (THE|THIS) PROJECT GUTENBERG", re.IGNORECASE)
_CONLLU_WORD = re.compile(r"^1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE)
_BY_SUFFIX = {
    ".csv": "table",
    ".tsv": "table",
    ".tab": "table",
    ".conllu": "conllu",
    ".parquet": "parquet",
}


def format_of(source: Source, options: CorpusOptions) -> str:
    """A key of `READERS`, by the file's content where its name does not settle it."""
    head = source.head(1 << 16)
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and b"\0" in head):
        return "parquet"
    if source.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[source.suffix]
    # Only ASCII marks matter here, so dropping NULs serves for UTF-16 too.
    text = head.replace(b"\0", b"").decode("ascii", "ignore").strip()
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    if source.suffix in (".json", ".jsonl", ".ndjson") or re.match(r'(\[\s*)?\{\s*"', text):
        if len(lines) > 1 and _is_json(lines[0]):
            return "jsonl"
        spread = lines[0] == "{" or lines[0].startswith("[")
        return "jsonl" if source.suffix in (".jsonl", ".ndjson") and not spread else "json"
    if _CONLLU_WORD.search("\n".join(lines)) and re.match(r"#|1[-\t]", text):
        return "conllu"
    names = {fold(cell) for cell in re.split(r"[\t,;]" if options.column else r"\t", lines[0])}
    wanted = {fold(options.column)} if options.column else set(TEXT_NAMES)
    if len(names) > 1 and (names & wanted or options.column.isdecimal()):
        return "table"
    return "text"


def _is_json(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _clean_lines(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Iterator[str]:
    for number, line in enumerate(read_lines(source, summary, options.encoding), 1):
        yield clean(line, f"{source.name}, line {number}", summary)


def _text(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    lines = _clean_lines(source, options, summary)
    if options.split == "lines":
        for number, line in enumerate(lines, 1):
            yield Document(f"{source.name}, line {number}")
            yield line
        return
    sample = list(islice(lines, _SAMPLE_LINES))
    yield Document(source.name)
    if wikitext.is_wikitext(sample):
        yield from _wikitext(chain(sample, lines), summary)
        return
    start = next((n for n, line in enumerate(sample, 1) if _gutenberg_mark(line) == "START"), 0)
    if start:
        summary.count("boilerplate_lines", source.name, start)
        lines = _book(chain(sample[start:], lines), source.name, summary)
    split = partial(split_prose, language=options.language)
    for block in prose_blocks(lines if start else chain(sample, lines)):
        yield Passage(split, block)


def _gutenberg_mark(line: str) -> str:
    match = _GUTENBERG.match(line)
    return match[1].upper() if match else ""


def _book(lines: Iterable[str], name: str, summary: CorpusSummary) -> Iterator[str]:
    """The lines between Project Gutenberg's marks, of each book if several were joined."""
    inside = True
    for line in lines:
        mark = _gutenberg_mark(line)
        if inside and not mark:
            yield line
        else:
            summary.count("boilerplate_lines", name)
            inside = mark == "START"
            yield ""


def _wikitext(lines: Iterable[str], summary: CorpusSummary) -> Items:
    after_gap = True
    for line in lines:
        heading = wikitext.heading(line)
        # A table's legend can look like a title (“= Wins ; L =”), but has no blank line above.
        if heading and (after_gap or " ; " not in line):
            summary.count("headings")
            if heading[0] == 1:
                yield Document(heading[1])
        elif line.strip():
            yield Passage(wikitext.split_paragraphs, [line])
        after_gap = not line.strip()


def _rows(read: Callable[[Source, CorpusOptions, CorpusSummary], records.Records]) -> Reader:
    """A reader that makes each row a document, unless the rows are WikiText's lines."""

    def reader(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
        def cleaned() -> records.Records:
            for place, text in read(source, options, summary):
                name = f"{source.name}, {place}"
                yield name, clean(re.sub(r"\r\n?", "\n", text), name, summary)

        rows, split = cleaned(), partial(split_prose, language=options.language)
        sample = list(islice(rows, _SAMPLE_LINES // 4))
        texts = [line for _, text in sample for line in text[:5000].split("\n")]
        split_as_wikitext = options.split == "sentences" and wikitext.is_wikitext(texts)
        if split_as_wikitext and any(map(wikitext.heading, texts)):
            yield Document(source.name)
            lines = (line for _, text in chain(sample, rows) for line in text.rstrip().split("\n"))
            yield from _wikitext(lines, summary)
            return
        for name, text in chain(sample, rows):
            yield Document(name)
            if not text.strip():
                summary.count("empty_rows", name)
            elif options.split == "lines":
                yield from text.split("\n")
            else:
                yield Passage(split, text.split("\n"))

    return reader


def _conllu(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    yield Document(source.name)
    document = ""
    lines = _clean_lines(source, options, summary)
    for parsed in parse_conllu(lines, source.name, partial(summary.count, "malformed_rows")):
        if parsed.document != document:
            yield Document(document := parsed.document)
        yield parsed


READERS: dict[str, Reader] = {
    "text": _text,
    "table": _rows(records.table_records),
    "jsonl": _rows(records.json_lines_records),
    "json": _rows(records.json_records),
    "parquet": _rows(records.parquet_records),
    "conllu": _conllu,
}
