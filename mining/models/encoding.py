"""From text to token ids, with no need of torch or transformers."""

from typing import Any

Encoded = tuple[list[int], list[tuple[int, int]]]
"""Token ids, without the start token, and each token's span of characters."""


def encode_all(backend: Any, texts: list[str]) -> list[Encoded]:
    """`backend` is a `tokenizers.Tokenizer`. Text that spells a special token is ordinary text."""
    # Set on every call, because calling transformers' wrapper resets them.
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True
    return [(e.ids, e.offsets) for e in backend.encode_batch(texts, add_special_tokens=False)]
