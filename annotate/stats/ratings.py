"""A table of nominal ratings, in which any rating may be missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mining.errors import UserError

Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Ratings:
    """Each array has one entry a rating. A rater rates an item at most once."""

    item: Integers
    key: Integers
    """The group that the item belongs to, and is resampled with."""
    rater: Integers
    """A place in `raters`."""
    label: Integers
    """A place in `categories`."""
    raters: Sequence[str]
    categories: Sequence[str]

    @classmethod
    def from_rows(
        cls, rows: Iterable[tuple[str, str, str]], categories: Sequence[str] | None = None
    ) -> Self:
        """From (item, annotator, label) rows. Each item is its own group.

        The categories are the labels present, unless they are given.
        """
        labels: dict[tuple[str, str], str] = {}
        for item, rater, label in rows:
            if labels.setdefault((item, rater), label) != label:
                raise UserError(
                    f"{rater} rated item {item} twice, as {labels[item, rater]!r} and {label!r}."
                )
        present = sorted(set(labels.values()))
        categories = present if categories is None else list(dict.fromkeys(categories))
        if unknown := sorted(set(present) - set(categories)):
            raise UserError(
                f"The label {unknown[0]!r} is not one of the categories: {', '.join(categories)}."
            )
        raters = sorted({rater for _, rater in labels})
        items = _places((item for item, _ in labels), sorted({item for item, _ in labels}))
        return cls(
            item=items,
            key=items,
            rater=_places((rater for _, rater in labels), raters),
            label=_places(labels.values(), categories),
            raters=raters,
            categories=categories,
        )

    def where(self, chosen: NDArray[np.bool_] | Integers) -> Self:
        return replace(
            self,
            item=self.item[chosen],
            key=self.key[chosen],
            rater=self.rater[chosen],
            label=self.label[chosen],
        )

    def pairs(self) -> tuple[Integers, Integers]:
        """The places of every two ratings of one item, the lower-numbered rater first."""
        order = np.lexsort((self.rater, self.item))
        item = self.item[order]
        firsts, seconds = [order[:0]], [order[:0]]
        starts = np.arange(len(item))
        for gap in range(1, len(item)):
            starts = starts[starts + gap < len(item)]
            starts = starts[item[starts] == item[starts + gap]]
            if not len(starts):
                break
            firsts.append(order[starts])
            seconds.append(order[starts + gap])
        return np.concatenate(firsts), np.concatenate(seconds)


def cross_count(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Integers:
    """How often each (row, column) occurs."""
    flat = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1])
    return flat.reshape(shape)


def groups(codes: Integers) -> dict[int, Integers]:
    """The places of each distinct code, lowest code first."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))


def _places(names: Iterable[str], among: Sequence[str]) -> Integers:
    place = {name: number for number, name in enumerate(among)}
    return np.fromiter((place[name] for name in names), dtype=np.int64)
