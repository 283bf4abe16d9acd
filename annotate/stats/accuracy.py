"""The score of a verification: how well someone sorted real triggers from random prefixes."""

from collections.abc import Sequence


def balanced_accuracy(real: Sequence[bool], chosen: Sequence[bool]) -> float | None:
    """The mean of the hit rates on real and on random prefixes. Chance is 0.5.

    None when the prefixes are all of one sort.
    """
    rates = []
    for sort in (True, False):
        right = [
            choice == sort for truth, choice in zip(real, chosen, strict=True) if truth == sort
        ]
        if not right:
            return None
        rates.append(sum(right) / len(right))
    return sum(rates) / 2
