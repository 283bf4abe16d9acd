"""Making the tasks of a mixed study look alike, whatever their source.

A feature is silent on most tokens and a key on none, so a heat map keeps only the order of its
tokens. Two models cut text differently, so their tasks are cut into words instead.
"""

import random
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

from annotate.labelling.cues import Cell, Cues, repeats_of
from annotate.runs.models import Trigger

WORD = r"(?:[^\W\u0e00-\u0e7f\u3040-\u9fff]['’]?)+"
"""Chinese, Japanese and Thai put no spaces between words, so there a word is one character."""
_PIECE = re.compile(rf"\s*(?:{WORD}|\S)|\s+")
_SHADED = {"repeat": 0.7, "first": 0.05, "last but one": 0.3, "other": 0.1}
"""The share of each kind of token that is shaded. Sources differ in which kinds they favour."""
_WARMEST = 0.9


def cut_into_words(trigger: Trigger) -> None:
    """Put words in place of its tokens, unsaved. A word has its last token's coefficient."""
    words = list(_PIECE.finditer(trigger.prefix))
    if not words:
        return
    if "coefficients" not in trigger.get_deferred_fields() and trigger.coefficients:
        starts = [start for start, _ in trigger.offsets]
        ends = (max(bisect_left(starts, word.end()) - 1, 0) for word in words[:-1])
        trigger.coefficients = [trigger.coefficients[token] for token in (*ends, -1)]
    trigger.offsets = [list(word.span()) for word in words]
    trigger.token_ids = [crc32(word[0].encode()) for word in words]
    trigger.partial = False
    if trigger.next_token is not None:
        in_sentence = trigger.sentence.startswith(trigger.prefix)
        rest = trigger.sentence[len(trigger.prefix) :] if in_sentence else trigger.next_token
        following = _PIECE.match(rest)
        trigger.next_token = following[0] if following else None


def levelled(cues: Cues, triggers: Sequence[Trigger], seed: int) -> Cues:
    """No row shares a document, and every heat map has the same shades."""
    heats = cues.heats and _levelled_heats(cues.heats, triggers, random.Random(seed))
    return Cues(list(range(len(triggers))), cues.next_tokens, heats)


def _levelled_heats(
    heats: list[list[float]], triggers: Sequence[Trigger], rng: random.Random
) -> list[list[float]]:
    """Within each kind of token, the warmest take the shades. Ties fall at random."""
    repeats = set(repeats_of(triggers))
    kinds: dict[str, list[Cell]] = defaultdict(list)
    for row, each in enumerate(heats):
        ends = {len(each) - 2: "last but one", 0: "first"}
        for place in range(len(each) - 1):
            kind = "repeat" if (row, place) in repeats else ends.get(place, "other")
            kinds[kind].append((row, place))
    shown = [[0.0] * (len(each) - 1) + [1.0] for each in heats]
    for kind, cells in kinds.items():
        rng.shuffle(cells)
        cells.sort(key=lambda cell: -heats[cell[0]][cell[1]])
        shaded = round(_SHADED[kind] * len(cells))
        for rank, (row, place) in enumerate(cells[:shaded]):
            shown[row][place] = _WARMEST * (1 - rank / shaded) ** 2
    return shown
