"""Single tokens of the vocabulary: the highest-scoring ones, and their text."""

import re

import torch
from torch import Tensor
from transformers.convert_slow_tokenizer import bytes_to_unicode

from mining.models.loading import LoadedTokenizer

_BYTE_OF = {letter: byte for byte, letter in bytes_to_unicode().items()}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_GROUP = 128


def token_text(words: LoadedTokenizer, token: int) -> str:
    r"""A token as it reads inside a sentence. Part of a character shows as bytes: `\xe4`."""
    backend = words.tokenizer.backend_tokenizer
    spelling: str | None = backend.id_to_token(token)
    if spelling is None:
        # Many heads are padded beyond their tokenizer, to a round size.
        return f"<unused {token}>"
    # Some decoders drop the space before a text's first token, so another token goes first.
    before = backend.encode("a", add_special_tokens=False).ids
    text: str = backend.decode([*before, token], skip_special_tokens=False)
    text = text[len(backend.decode(before, skip_special_tokens=False)) :]
    if "\ufffd" in text:
        text = spelling
        if set(spelling) <= _BYTE_OF.keys():
            text = bytes(_BYTE_OF[letter] for letter in spelling).decode(errors="backslashreplace")
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def top_tokens(scores: Tensor, count: int = 1) -> Tensor:
    """Each row's highest tokens, highest first. [rows, vocabulary] → [rows, count]

    On a CPU `amax` is many times faster than `argmax` or `topk`, so it first finds the few groups
    of tokens that can hold the answer.
    """
    rows, size = scores.shape
    whole = size // _GROUP * _GROUP
    if whole <= count * _GROUP:
        return scores.topk(min(count, size)).indices
    groups = scores[:, :whole].unflatten(1, (-1, _GROUP)).amax(-1).topk(count).indices
    grouped = groups[..., None] * _GROUP + torch.arange(_GROUP, device=scores.device)
    rest = torch.arange(whole, size, device=scores.device).expand(rows, -1)
    candidates = torch.cat([grouped.flatten(1), rest], dim=1)
    return candidates.gather(1, scores.gather(1, candidates).topk(count).indices)
