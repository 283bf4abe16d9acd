"""From a file's bytes to lines of clean text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mining.corpus import limits
from mining.corpus.sources import NotText, Source
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError

_SAMPLE_BYTES = 1 << 18
# Few files are in these, and chardet takes Windows-1252 with few accents for them.
_RARE = [*(f"iso8859-{part}" for part in (3, 4, 10, 13, 14, 15, 16)), "mac-turkish", "mac-iceland"]
_ASCII_DOCUMENTS = (b"%PDF-", b"{\\rtf")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]"
)
_CONTROL_BUT_BREAKS = re.compile(f"(?![\r\v\f\x85\u2028\u2029])(?:{_CONTROL.pattern})")


def read_lines(source: Source, summary: CorpusSummary, encoding: str = "") -> Iterator[str]:
    """Each line with its ending as `\\n`, whatever the file's encoding and line endings."""
    with open_text(source, summary, encoding) as text:
        number = 0
        while line := text.readline(limits.MAX_LINE_CHARACTERS + 1):
            number += 1
            if len(line) > limits.MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{source.name}, line {number:,} is longer than the limit of "
                    f"{limits.MAX_LINE_CHARACTERS:,} characters."
                )
            yield line if line.isascii() else mend(line, f"{source.name}, line {number}", summary)


def clean_lines(source: Source, summary: CorpusSummary, encoding: str = "") -> Iterator[str]:
    for number, line in enumerate(read_lines(source, summary, encoding), 1):
        yield clean(line, f"{source.name}, line {number}", summary)


@contextmanager
def open_text(source: Source, summary: CorpusSummary, encoding: str) -> Iterator[io.TextIOWrapper]:
    """The decoded file. Pass what is read from it through `mend`."""
    encoding = _known(encoding) if encoding else _detect(source)
    summary.encodings.add(encoding)
    # Stray bytes in UTF-8 are kept as surrogates for `mend`.
    codec, errors = (
        ("utf-8-sig", "surrogateescape") if encoding == "utf-8" else (encoding, "replace")
    )
    with source.open() as stream, io.TextIOWrapper(stream, codec, errors) as text:
        try:
            yield text
        except UnicodeError as error:
            raise UserError(f"{source.name} cannot be read as {encoding}: {error}.") from error


def mend(text: str, where: str, summary: CorpusSummary) -> str:
    """Read the bytes that are not UTF-8 as Windows-1252, their usual origin."""
    text, stray = _STRAY_BYTE.subn(
        lambda byte: bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", "replace"), text
    )
    if stray := stray or text.count("\ufffd"):
        summary.count("undecodable_bytes", where, stray)
    return text


def clean(text: str, where: str, summary: CorpusSummary, as_written: bool = False) -> str:
    """Remove colour codes and control characters but tab and newline.

    Any other break becomes a space, unless whitespace is kept `as_written`.
    """
    if text.replace("\n", "").isprintable():
        return text
    control = _CONTROL_BUT_BREAKS if as_written else _CONTROL
    text, removed = control.subn(lambda match: " " if match[0].isspace() else "", text)
    if removed:
        summary.count("control_characters", where, removed)
    return text


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        raise UserError(f"There is no text encoding “{encoding}”. Try utf-8 or cp1252.") from error
    return codecs.lookup(encoding).name


def _detect(source: Source) -> str:
    """UTF-8 is told here, since it may hold stray bytes and must need no library."""
    sample = source.head(_SAMPLE_BYTES)
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    stray = len(_STRAY_BYTE.findall(text))
    sound = len(text) - len(text.encode("ascii", "ignore")) - stray
    controls = len(_CONTROL_BYTE.findall(sample))
    encoding: str | None = "utf-8"
    if sound < stray or controls > max(8, len(sample) / 12):
        import chardet

        found = chardet.detect(sample, prefer_superset=True, exclude_encodings=_RARE)
        # An accent or two say nothing of their code page.
        unknown = found["confidence"] < (0.9 if stray < 3 else 0.15) and stray < len(sample) / 20
        encoding = "cp1252" if unknown else found["encoding"]
    if not encoding or sample.startswith(_ASCII_DOCUMENTS):
        raise NotText(f"{source.name} is not a text file. Save it as plain text or CSV first.")
    return codecs.lookup(encoding).name.removesuffix("-sig")
