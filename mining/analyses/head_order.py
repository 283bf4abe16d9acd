"""The order in which a result lists attention heads, which its pages rely on. Free of torch."""

from typing import Any


def whole_grid(heads: list[Any]) -> list[Any]:
    width = max(1, sum(head["layer"] == 0 for head in heads))
    places = [(head["layer"], head["head"]) for head in heads]
    if len(heads) % width or places != [divmod(n, width) for n in range(len(heads))]:
        raise ValueError("every head of every layer must be listed once, in order")
    return heads
