"""From text to token ids, with no need of torch or transformers."""

from typing import Any

import numpy as np

from mining.arrays import Array

Encoded = tuple[list[int], list[tuple[int, int]]]
"""Token ids, without the start token, and each token's span of characters."""

_PIECE_CHARACTERS = 100_000
_OVERLAP = 1_000


def encode_all(backend: Any, texts: list[str], specials: bool = False) -> list[Encoded]:
    """`backend` is a `tokenizers.Tokenizer`. Without `specials`, text that spells a special token
    is ordinary text."""
    # Set on every call, because calling transformers' wrapper resets them.
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = not specials
    return [(e.ids, e.offsets) for e in backend.encode_batch(texts, add_special_tokens=False)]


def encode_whole(backend: Any, text: str, specials: bool = False) -> tuple[Array, Array]:
    """Ids [tokens] and spans [tokens, 2] of a text of any length, with no character between spans.

    A long text goes in pieces that overlap, and they are joined where both have a token start.
    """

    def piece(start: int) -> tuple[Array, Array]:
        # All that it does here is to trim whitespace off the spans.
        processor, backend.post_processor = backend.post_processor, None
        try:
            ids, spans = encode_all(backend, [text[start : start + _PIECE_CHARACTERS]], specials)[0]
        finally:
            backend.post_processor = processor
        return np.array(ids, np.int32), np.array(spans, np.int32).reshape(-1, 2) + start

    start, done = 0, []
    ids, offsets = piece(start)
    while start + _PIECE_CHARACTERS < len(text):
        start += _PIECE_CHARACTERS - 2 * _OVERLAP
        joints = offsets[offsets[:, 0] >= start + _OVERLAP, 0]
        joint = int(joints[0]) if len(joints) else start + 2 * _OVERLAP
        before = offsets[:, 0] < joint
        done.append((ids[before], offsets[before]))
        ids, offsets = piece(start)
        if joint not in offsets[:, 0]:
            ids, offsets = piece(start := joint)
        after = offsets[:, 0] >= joint
        ids, offsets = ids[after], offsets[after]
    ids, offsets = map(np.concatenate, zip(*done, (ids, offsets), strict=True))
    offsets[1:, 0] = offsets[1:, 0].clip(max=offsets[:-1, 1])
    offsets[:1, 0] = 0
    return ids, offsets


def head_of(backend: Any, text: str, tokens: int) -> str:
    """A start of the text that has more than `tokens` tokens, or else all of it.

    A tokenizer takes about 170 bytes a character, so a very long text is never given to it whole.
    """
    size = _PIECE_CHARACTERS
    while size < len(text):
        head = text[: _cut(text, 0, size)]
        # The last few tokens may differ from those of the whole text.
        if len(encode_all(backend, [head])[0][0]) > tokens + 16:
            return head
        size *= 2
    return text


def count_tokens(backend: Any, text: str, start: int) -> int:
    """From `start` on, in pieces. A piece that has to end inside a word may add a token."""
    count = 0
    while start < len(text):
        end = _cut(text, start, start + _PIECE_CHARACTERS)
        count += len(encode_all(backend, [text[start:end]])[0][0])
        start = end
    return count


def _cut(text: str, start: int, end: int) -> int:
    """Before the last space, where there is one near the end."""
    space = text.rfind(" ", (start + end) // 2, end)
    return space if space > start and end < len(text) else min(end, len(text))
