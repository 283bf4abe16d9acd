"""Looking up keys by the tokens that their values promote. Free of torch."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

Key = tuple[int, int]
"""Layer and index."""


class PromotedTokens:
    """An index over the result of a value analysis. Build it once and keep it."""

    def __init__(self, result: Mapping[str, Any]) -> None:
        self._vocabulary: list[str] = result["promoted"]["vocabulary"]
        self._tokens: dict[Key, list[int]] = {}
        self._promoters: dict[str, list[tuple[int, Key]]] = defaultdict(list)
        folded = [_fold(text) for text in self._vocabulary]
        for layer in result["promoted"]["layers"]:
            keys = [(layer["layer"], index) for index in layer["indices"]]
            self._tokens.update(zip(keys, layer["tokens"], strict=True))
        for key, places in self._tokens.items():
            for rank, place in enumerate(places):
                self._promoters[folded[place]].append((rank, key))

    def of(self, layer: int, index: int) -> list[str]:
        """A key's most promoted tokens, the top one first. Empty for a key that was not read."""
        return [self._vocabulary[place] for place in self._tokens.get((layer, index), [])]

    def search(self, token: str) -> list[Key]:
        """Keys that promote a token, in any case or spacing; those that rank it highest first."""
        return list(dict.fromkeys(key for _, key in sorted(self._promoters.get(_fold(token), []))))


def _fold(text: str) -> str:
    return text.strip().casefold()
