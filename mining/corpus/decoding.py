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
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LEGACY = [
    *(f"cp{page}" for page in (874, 932, 950, *range(1250, 1258))),
    "gb18030",
    "euc_kr",
    "euc_jp",
    "koi8_r",
]
_BINARY = re.compile(rb"%PDF-\d|\x89PNG|\xff\xd8\xff|GIF8[79]a|\xd0\xcf\x11\xe0|\{\\rtf|7z\xbc\xaf")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]"
)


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


def clean(text: str, where: str, summary: CorpusSummary) -> str:
    """Remove colour codes and control characters but tab and newline. A break becomes a space."""
    if text.replace("\n", "").isprintable():
        return text
    text, removed = _CONTROL.subn(lambda match: " " if match[0].isspace() else "", text)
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
    sample = source.head(_SAMPLE_BYTES)
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    not_text = NotText(f"{source.name} is not a text file. Save it as plain text or CSV first.")
    if _BINARY.match(sample):
        raise not_text
    controls = len(_CONTROL_BYTE.findall(sample))
    if controls > 8 and controls > len(sample) / 12:
        if wide := _guess(sample, ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]):
            return wide
        raise not_text
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    stray = len(_STRAY_BYTE.findall(text))
    sound = len(text) - len(text.encode("ascii", "ignore")) - stray
    if sound >= stray:
        return "utf-8"
    # Detectors confuse the Latin code pages, so scattered accents are taken as the commonest.
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample))) < stray / 4:
        return "cp1252"
    return _guess(sample[: sample.rfind(b"\n") + 1] or sample, _LEGACY) or "cp1252"


def _guess(sample: bytes, among: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=among).best()
    return codecs.lookup(best.encoding).name if best else None
