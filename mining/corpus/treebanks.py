"""The sentences of a CoNLL-U file, as its makers split them."""

import re
from collections.abc import Iterable, Iterator

_WORD_ID = re.compile(r"(\d{1,6})(?:-(\d{1,6})|(\.\d+))?")
_COMMENT = re.compile(r"#\s*(text|newdoc)(?: id)?\s*(?:=(.*))?")


def sentence_blocks(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each sentence's lines, after the number of the first."""
    block: list[str] = []
    number = 0
    for number, line in enumerate(lines, 1):
        if line.strip():
            block.append(line.strip())
        elif block:
            yield number - len(block), block
            block = []
    if block:
        yield number + 1 - len(block), block


def comments(block: list[str]) -> dict[str, str]:
    """The block's `text` and `newdoc` comments."""
    matches = (_COMMENT.fullmatch(line) for line in block if line.startswith("#"))
    return {match[1]: (match[2] or "").strip() for match in matches if match}


def text_from_words(block: list[str]) -> str | None:
    """The text that the word lines spell, or None if one of them is malformed."""
    text, covered = "", 0
    for cells in (line.split("\t") for line in block if not line.startswith("#")):
        match = _WORD_ID.fullmatch(cells[0])
        if not match or len(cells) != 10:
            return None
        # Empty nodes are not written, and nor are the parts of a multiword token.
        if not match[3] and int(match[1]) > covered:
            text += cells[1] + ("" if "SpaceAfter=No" in cells[9].split("|") else " ")
            covered = int(match[2] or match[1])
    return text
