"""SubRip and WebVTT: what is said, without the cues' numbers, times and styles."""

import html
import re
from collections.abc import Iterable, Iterator

TIMING = re.compile(r"\s*(\d+:)?\d\d?:\d\d[.,]\d+ *--> *(\d+:)?\d\d?:\d\d[.,]\d+")
_STYLE = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|<[\d:.]+>|\{\\[^{}]{0,200}\}")
_ENDED = re.compile(r"[.!?…。！？\])♪][\"'”’»]*$")
_NEW_SPEAKER = re.compile(r"[-–—] ?|>> ?")
# Automatic captions have no full stops.
_LONGEST_JOIN = 400


def spoken_lines(lines: Iterable[str]) -> Iterator[str]:
    in_cue, held, last = False, "", ""
    for line in map(str.strip, lines):
        timing = TIMING.match(line)
        # A line is held until the next shows that it was not a cue's number.
        if held and not (timing and held.isdecimal()):
            yield held
        held = ""
        if timing or not line:
            in_cue = bool(timing)
        elif in_cue and (said := html.unescape(_STYLE.sub("", line)).strip()):
            # Rolling captions show each line again in the next cue.
            held = "" if said == last and not _ENDED.search(said[-8:]) else said
            last = said
    if held:
        yield held


def utterances(lines: Iterable[str]) -> Iterator[str]:
    """Spoken lines, joined where a sentence runs on."""
    said = ""
    for line in lines:
        turn = _NEW_SPEAKER.match(line)
        if said and (turn or _ENDED.search(said[-8:]) or len(said) > _LONGEST_JOIN):
            yield said
            said = ""
        said = f"{said} {line[turn.end() :] if turn else line}".strip()
    if said:
        yield said
