"""The regression estimator, by loops and with the slope fitted again without each key."""

from math import isnan
from statistics import fmean, variance


def plain_assisted(layer, human, predicted):
    """A layer → its estimate, that estimate's variance, and its number of labelled keys."""
    keys = list(enumerate(zip(layer, human, predicted, strict=True)))
    groups = {
        at: {number: (x, y) for number, (where, y, x) in keys if where == at and not isnan(y)}
        for at in sorted(set(layer))
    }

    def slope(without=None):
        sxy = sxx = 0
        for group in groups.values():
            pairs = [pair for number, pair in group.items() if number != without]
            mean_x, mean_y = map(fmean, zip(*pairs, strict=True))
            sxy += sum((x - mean_x) * (y - mean_y) for x, y in pairs)
            sxx += sum((x - mean_x) ** 2 for x, _ in pairs)
        return sxy / sxx if sxx > 1e-12 else 0

    means = {at: [*map(fmean, zip(*group.values(), strict=True))] for at, group in groups.items()}
    squares = {
        at: sum((y - means[at][1] - slope(n) * (x - means[at][0])) ** 2 for n, (x, y) in g.items())
        for at, g in groups.items()
    }
    pooled = sum(squares.values()) / sum(len(group) - 1 for group in groups.values())
    found = {}
    for at, group in groups.items():
        every = [x for _, (where, _, x) in keys if where == at]
        n, total = len(group), len(every)
        error = (squares[at] / (n - 1) + pooled) / 2 * (1 / n - 1 / total)
        error += variance(y for _, y in group.values()) / total
        found[at] = (means[at][1] + slope() * (fmean(every) - means[at][0]), error, n)
    return found
