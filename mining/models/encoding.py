"""From text to token ids, with no need of torch or transformers."""

from typing import Any

Encoded = tuple[list[int], list[tuple[int, int]]]
"""Token ids, without the start token, and each token's span of characters."""

_PIECE_CHARACTERS = 100_000


def encode_all(backend: Any, texts: list[str]) -> list[Encoded]:
    """`backend` is a `tokenizers.Tokenizer`. Text that spells a special token is ordinary text."""
    # Set on every call, because calling transformers' wrapper resets them.
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True
    return [(e.ids, e.offsets) for e in backend.encode_batch(texts, add_special_tokens=False)]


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
