"""WikiText (Merity et al. 2016): a paragraph a line, `= headings =`, and spaced punctuation."""

import re
from collections.abc import Iterator, Sequence

_HEADING = re.compile(r"\s*((?:= )+)(\S.*?)((?: =)+)\s*")
_JOINER = re.compile(r" @[-.,]@ ")
_SPACED_STOP = re.compile(r" [.,] ")
_TIGHT_STOP = re.compile(r"[a-z]{3}[.,] ")
# An abbreviation keeps its full stop (“U.S.”), so one that stands alone ends a sentence.
_END = re.compile(r"(?<= )[.!?](?: [.!?)\]”’])*(?= )")
_NUMBERED = re.compile(r"\b(?:nos?|pp?|c|ca|vol|op) \. \d", re.IGNORECASE)
_STARTS = re.compile(r" (?![,;:])[^\w]{0,12}(\w)")


def is_wikitext(lines: Sequence[str]) -> bool:
    text = " ".join(line[:2000] for line in lines)
    marked = _JOINER.search(text) or any(heading(line) for line in lines)
    return bool(marked) and len(_SPACED_STOP.findall(f"{text} ")) >= len(_TIGHT_STOP.findall(text))


def heading(line: str) -> tuple[int, str] | None:
    """A heading's level and title. Level 1 starts an article."""
    match = _HEADING.fullmatch(line) if len(line) < 500 else None
    if match and len(match[1]) == len(match[3]):
        return len(match[1]) // 2, match[2]
    return None


def split_paragraphs(lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield from _split_paragraph(line.strip())


def _split_paragraph(text: str) -> Iterator[str]:
    start = quotes = counted = 0
    for match in _END.finditer(text):
        end = match.end()
        quotes += text.count('"', counted, end)
        counted = end
        if quotes % 2 and text.startswith(' "', end):
            end += 4 if text.startswith(' " )', end) else 2
        following = _STARTS.match(text, end)
        numbered = _NUMBERED.search(text, max(0, end - 6), end + 2)
        if following and not following[1].islower() and not numbered:
            yield text[start:end]
            start = end
    yield text[start:]
