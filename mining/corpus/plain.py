"""Files of plain text: prose, WikiText, books, marked documents, subtitles and numbered lines."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby

from mining.corpus import limits, subtitles, wikitext
from mining.corpus.decoding import clean, clean_lines, mend, open_text
from mining.corpus.options import CorpusOptions
from mining.corpus.passages import Document, Items, Passage
from mining.corpus.sampling import sample_of
from mining.corpus.sources import Source
from mining.corpus.splitting import prose_blocks, split_prose
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError

SAMPLE_LINES = 400
LINE_ID = re.compile(r"[\w.:/#-]{0,40}\d[\w.:/#-]{0,40}[\t|]|[a-zA-Z]{0,9}\d{2,9}([-_]\d{1,9}){2} ")
"""As Leipzig's corpora, LJSpeech and LibriSpeech write one."""

_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF (THE|THIS) PROJECT GUTENBERG", re.IGNORECASE)
_MARK = re.compile(
    r"\s*(<\|(end|start|begin)_?of_?(text|document|doc)\|>|</s>|<(eos|eod)>|</?doc( [^\n]*)?>)\s*",
    re.IGNORECASE,
)
_TITLE = re.compile(r' title="(.{1,500}?)"(?=>| \w+=)')


def passage(lines: list[str], options: CorpusOptions) -> Passage:
    return Passage(partial(split_prose, language=options.language, mend=options.mends), lines)


def is_mark(line: str) -> bool:
    """Whether a line only divides documents."""
    return line[:8].lstrip()[:1] == "<" and len(line) < 2000 and bool(_MARK.fullmatch(line))


def read_whole(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    with open_text(source, summary, options.encoding) as file:
        text = file.read(limits.MAX_LINE_CHARACTERS + 1)
    if len(text) > limits.MAX_LINE_CHARACTERS:
        raise UserError(
            f"{source.name} is longer than a record's limit of {limits.MAX_LINE_CHARACTERS:,} "
            "characters. Divide it into files, or split it by sentences or lines (--split)."
        )
    text = clean(mend(text, source.name, summary), source.name, summary, as_written=True)
    if not text.strip():
        summary.count("skipped_files", f"{source.name} is empty")
    yield Document(source.name)
    yield text


def read_text(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    if options.split == "records":
        yield from read_whole(source, options, summary)
        return
    lines = clean_lines(source, summary, options.encoding)
    if options.split == "lines":
        for number, line in enumerate(lines, 1):
            yield Document(f"{source.name}, line {number}")
            yield line
        return
    sample = sample_of(lines, SAMPLE_LINES)
    yield Document(source.name)
    if wikitext.is_wikitext(sample):
        yield from read_wikitext(chain(sample, lines), summary)
        return
    start = next((n for n, line in enumerate(sample, 1) if _gutenberg_mark(line) == "START"), 0)
    lines = chain(sample[start:], lines)
    if start:
        summary.count("boilerplate_lines", source.name, start)
        lines = _book(lines, source.name, summary)
    first = summary.counts["document_marks"]
    for are_marks, run in groupby(lines, is_mark) if options.mends else [(False, lines)]:
        if not are_marks:
            yield from (passage(block, options) for block in prose_blocks(run))
            continue
        for mark in run:
            summary.count("document_marks", source.name)
            title, number = _TITLE.search(mark), summary.counts["document_marks"] - first
            yield Document(
                html.unescape(title[1]) if title else f"{source.name}, part {number + 1}"
            )


def read_numbered(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    for number, line in enumerate(clean_lines(source, summary, options.encoding), 1):
        if found := LINE_ID.match(line):
            summary.count("line_ids", source.name)
            line = line[found.end() :]
        yield Document(f"{source.name}, line {number}")
        yield passage([line], options) if options.split == "sentences" else line.removesuffix("\n")


def read_subtitles(source: Source, options: CorpusOptions, summary: CorpusSummary) -> Items:
    yield Document(source.name)
    spoken = subtitles.spoken_lines(clean_lines(source, summary, options.encoding))
    if options.split == "lines":
        yield from spoken
    else:
        yield from (passage([said], options) for said in subtitles.utterances(spoken))


def read_wikitext(lines: Iterable[str], summary: CorpusSummary) -> Items:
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
