"""From lines of prose to sentences: undo hard wrapping, then find where sentences end."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mining.corpus.boundaries import mended

_BLOCK_LINES = 2000
_PIECE_CHARACTERS = 20_000
_WIDEST_WRAP = 200
_THAI_SENTENCE = 40
_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_UNSPACED_PAIR = re.compile(f"[{_UNSPACED}]{{2}}")
_FIRST_WORD = re.compile(rf"[^\s{_UNSPACED}]{{0,30}}")
_STOP = re.compile(r"[.!?…。！？।؟][\"'”’»)\]」』]*(?=\s|$)|[。！？]")
_FINISHED = re.compile(r"[.!?…。！？।؟][\"'”’»)\]」』]*$")
_BULLET = re.compile(r"[-*•#]+ |\d{1,2}[.)] ")
_THAI_GAP = re.compile(r"(?<=[\u0e01-\u0e4e]) +(?=[\u0e01-\u0e2e\u0e40-\u0e44])")


def split_prose(lines: Iterable[str], language: str, mend: bool) -> Iterator[str]:
    for block in prose_blocks(lines):
        for paragraph in _unwrap(block):
            yield from _split_paragraph(paragraph, language, mend)


def prose_blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    """Runs of lines that no sentence crosses."""
    block: list[str] = []
    for line in lines:
        if line := line.strip():
            block.append(line)
        # A file with no blank lines is cut where a sentence ends, to keep memory flat.
        full = len(block) >= _BLOCK_LINES and (
            _FINISHED.search(line) or len(block) >= 2 * _BLOCK_LINES
        )
        if block and (not line or full or len(line) > _PIECE_CHARACTERS):
            yield block
            block = []
    if block:
        yield block


def _unwrap(lines: list[str]) -> Iterator[str]:
    """Join the lines that were broken only to fit a width. Titles and lists stay apart."""
    if len(lines) < 2:
        yield from lines
        return
    width = sorted(map(len, lines))[int(len(lines) * 0.9)]
    full = [
        15 <= width <= _WIDEST_WRAP and len(line) + 1 + _first_word(following) > 0.8 * width
        for line, following in pairwise(lines)
    ]
    if not _is_wrapped(lines, sum(full) / len(full)):
        yield from lines
        return
    parts = [lines[0]]
    for (line, following), is_full in zip(pairwise(lines), full, strict=True):
        runs_on = following[0].islower() or line.endswith((",", "，"))
        listed = _BULLET.match(following) and (_BULLET.match(parts[0]) or line.endswith(":"))
        if (is_full or runs_on) and not listed:
            tight = _UNSPACED_PAIR.fullmatch(line[-1] + following[0]) or (
                line.endswith("-") and len(line) > 1 and line[-2].isalpha()
            )
            parts += ["" if tight else " ", following]
        else:
            yield "".join(parts)
            parts = [following]
    yield "".join(parts)


def _first_word(line: str) -> int:
    match = _FIRST_WORD.match(line)
    return match.end() if match else 0


def _is_wrapped(lines: list[str], full_share: float) -> bool:
    """Wrapped prose has full stops, but few of its lines end at one."""
    stops = sum(len(_STOP.findall(line)) for line in lines)
    closed = not lines[-1][-1].isalnum() and len(lines) <= 30
    if not closed and stops * 600 < sum(map(len, lines)):
        return False
    open_share = sum(not _FINISHED.search(line[-8:]) for line in lines[:-1]) / (len(lines) - 1)
    if len(lines) > 30:
        return full_share >= 0.6 and open_share >= 0.2
    return open_share >= 0.5 or (full_share >= 0.7 and (open_share >= 0.2 or len(lines) <= 3))


def _split_paragraph(text: str, language: str, mend: bool) -> Iterator[str]:
    import sentencex

    start = 0
    while start < len(text):
        piece = text[start : start + _PIECE_CHARACTERS]
        # WikiText's decimal point is hidden from the splitter, wherever it turns up.
        spans = sentencex.get_sentence_boundaries(language, piece.replace("@.@", "@-@"))
        ends = [span["end_index"] for span in spans[:-1]]
        ends = list(mended(piece, ends, language)) if mend else ends
        if start + len(piece) == len(text):
            ends.append(len(piece))
        elif not ends:
            ends.append(piece.rfind(" ") + 1 or len(piece))
        for begin, end in pairwise([0, *ends]):
            yield from _split_thai(piece[begin:end])
        start += ends[-1] or len(piece)


def _split_thai(text: str) -> Iterator[str]:
    """Thai has no full stop. A space ends a sentence or a clause, so short pieces are joined."""
    start = 0
    for gap in _THAI_GAP.finditer(text):
        if gap.start() - start >= _THAI_SENTENCE and len(text) - gap.end() >= _THAI_SENTENCE // 4:
            yield text[start : gap.start()]
            start = gap.end()
    yield text[start:]
