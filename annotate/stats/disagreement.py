"""How far a key's raters differ: the share of its prefixes that two of them put in different
categories, averaged over every pair of raters."""

from collections.abc import Sequence

import numpy as np

from annotate.stats.categories import CATEGORIES, Pattern, category_codes
from annotate.stats.ratings import Integers, cross_count


def disagreement_by_key(codes: Integers, key: Integers, sizes: Integers) -> dict[int, float]:
    """A place in `sizes` → its disagreement, for the keys that have two answers or more.

    `codes` is [answers, width], from `category_codes`. `key` is [answers], places in `sizes`,
    which is [keys]. Columns past a key's size are uncovered in every answer, so none differs.
    """
    width = codes.shape[1]
    prefix = key[:, None] * width + np.arange(width)  # [answers, width]
    votes = cross_count(prefix.ravel(), codes.ravel(), (len(sizes) * width, len(CATEGORIES)))
    alike = (votes * (votes - 1)).reshape(len(sizes), width * len(CATEGORIES)).sum(axis=1)  # [keys]
    answers = np.bincount(key, minlength=len(sizes))
    pairs = answers * (answers - 1)  # [keys], each pair in both orders, as in `alike`
    shared = np.flatnonzero(pairs * sizes)
    shares = (pairs * width - alike)[shared] / (pairs * sizes)[shared]
    return dict(zip(shared.tolist(), shares.tolist(), strict=True))


def disagreement(answers: Sequence[Sequence[Pattern]], size: int) -> float | None:
    """Of one key with `size` prefixes. None with fewer than two answers."""
    if len(answers) < 2:
        return None
    key = np.zeros(len(answers), dtype=np.int64)
    return disagreement_by_key(category_codes(answers, size), key, np.array([size])).get(0)
