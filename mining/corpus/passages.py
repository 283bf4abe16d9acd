"""What readers give. Splitting is most of reading's cost, so they leave it to be done anywhere."""

from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from typing import Any, NamedTuple, TypeVar

from mining.corpus.conllu import ParsedText

T = TypeVar("T")
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like `map`. It may read ahead, and may call the function in other processes."""

_CHARACTERS_AT_ONCE = 200_000


class Document(str):
    """A document's name. In a reader's stream, the sentences after it are that document's."""


class Passage(NamedTuple):
    """Lines whose sentences `split` finds with no need of the lines around them."""

    split: Callable[[list[str]], Iterable[str]]
    lines: list[str]


Item = Document | str | ParsedText
Items = Iterator[Item | Passage]


def split_passages(items: Items, spread: Map | None = None) -> Iterator[Item]:
    """Each passage is replaced by its sentences. With no `spread`, no item is read early."""
    if spread is None:
        for item in items:
            yield from item.split(item.lines) if isinstance(item, Passage) else [item]
        return
    groups, again = tee(grouped(items, _characters))
    passages = ([item for item in group if isinstance(item, Passage)] for group in again)
    for found, group in zip(map(iter, spread(_split_all, passages)), groups, strict=True):
        for item in group:
            yield from next(found) if isinstance(item, Passage) else [item]


def grouped(items: Iterable[T], characters: Callable[[T], int]) -> Iterator[list[T]]:
    """Groups that are worth sending to another process. The last may be empty."""
    group: list[T] = []
    size = 0
    for item in items:
        group.append(item)
        size += characters(item)
        if size >= _CHARACTERS_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _characters(item: Item | Passage) -> int:
    if isinstance(item, Passage):
        return sum(map(len, item.lines))
    return 1 + len(item if isinstance(item, str) else item.text)


def _split_all(passages: list[Passage]) -> list[list[str]]:
    return [list(split(lines)) for split, lines in passages]
