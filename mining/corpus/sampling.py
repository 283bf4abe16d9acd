"""Looking at the start of a stream, to tell what it holds."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_CHARACTERS = 4_000_000


def sample_of(items: Iterator[T], most: int, characters: Callable[[Any], int] = len) -> list[T]:
    """Takes the first `most` items, or fewer if they are very long."""
    sample, size = [], 0
    for item in islice(items, most):
        sample.append(item)
        if (size := size + characters(item)) > _MOST_CHARACTERS:
            break
    return sample
