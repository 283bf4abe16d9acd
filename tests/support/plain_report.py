"""A study's figures, computed slowly from their definitions. It imports nothing of the product."""

from fractions import Fraction
from itertools import combinations
from statistics import mean, variance

from scipy import stats

CATEGORIES = ("shallow", "both", "semantic", "not-covered")
_ROWS = "1,1,1,1,1,1,-,1,1,1,1,1,1,1,2,1,-,1,-,1,1+2,1,1+2,1,1+2"
APPENDIX = [
    {
        "description": f"Pattern {mark}",
        "kind": kind,
        "basis": "",
        "ranks": [rank for rank, row in enumerate(_ROWS.split(",")) if mark in row],
    }
    for mark, kind in (("1", "shallow"), ("2", "semantic"))
]
"""The example answer in the appendix of Geva et al. 2021."""


def category(patterns, rank):
    kinds = {pattern["kind"] for pattern in patterns if rank in pattern["ranks"]}
    return "both" if len(kinds) == 2 else kinds.pop() if kinds else "not-covered"


def best_matching(first, second):
    """The most matches, then overlap, then matches of one kind, over every pairing."""
    if not first:
        return 0, 0, 0
    head, options = first[0], [best_matching(first[1:], second)]
    for place, other in enumerate(second):
        one, two = set(head["ranks"]), set(other["ranks"])
        overlap = Fraction(len(one & two), len(one | two))
        if overlap >= 0.5:
            rest = best_matching(first[1:], second[:place] + second[place + 1 :])
            same = head["kind"] == other["kind"]
            options.append((rest[0] + 1, rest[1] + overlap, rest[2] + same))
    return max(options)


def key_share(key, name):
    """A key has a `size`, and `answers` from each rater's name to their patterns."""
    return mean(
        Fraction(sum(category(patterns, rank) == name for rank in range(key["size"])), key["size"])
        for patterns in key["answers"].values()
    )


def share(values, most):
    """Value, low and high. The ends are the roots of Wilson's quadratic."""
    keys = len(values)
    if keys < 2:
        return [float(values[0]) if values else None, None, None]
    p, spread = float(mean(values)), float(variance(values))
    n = min(p * (1 - p) / (spread / keys), most) if spread else keys
    c = stats.t.ppf(0.975, keys - 1) ** 2 / n
    root = ((2 * p + c) ** 2 - 4 * (1 + c) * p * p) ** 0.5
    return [p, *((2 * p + c + side * root) / (2 * (1 + c)) for side in (-1, 1))]


def shares(keys):
    prefixes = sum(key["size"] for key in keys)
    answers = [list(key["answers"].values()) for key in keys]
    found = {
        name.replace("-", "_"): share([key_share(key, name) for key in keys], prefixes)
        for name in CATEGORIES
    }
    found["coverage"] = share([1 - key_share(key, "not-covered") for key in keys], prefixes)
    rates = [Fraction(sum(map(bool, given)), len(given)) for given in answers]
    found["any_pattern"] = share(rates, sum(map(len, answers)))
    return found


def patterns_per_key(keys):
    return mean(mean(map(len, key["answers"].values())) for key in keys) if keys else None


def rho(keys):
    balances = [float(key_share(key, "semantic") - key_share(key, "shallow")) for key in keys]
    return stats.spearmanr([key["layer"] for key in keys], balances).statistic


def items(keys):
    """For each prefix, the categories that it was given."""
    return [
        [category(patterns, rank) for patterns in key["answers"].values()]
        for key in keys
        for rank in range(key["size"])
    ]


def agreement(keys):
    rated = items(keys)
    shared = [item for item in rated if len(item) > 1]
    alike = [mean(a == b for a, b in combinations(item, 2)) for item in shared]
    observed = mean(alike)
    labels = [label for item in shared for label in item]
    n = len(labels)
    within = sum(len(item) * (1 - same) for item, same in zip(shared, alike, strict=True)) / n
    between = sum(labels.count(c) * (n - labels.count(c)) for c in CATEGORIES) / (n * (n - 1))
    chance = sum(mean(item.count(c) / len(item) for item in rated) ** 2 for c in CATEGORIES)
    gwet = (1 - chance) / 3
    return {
        "observed": observed,
        "krippendorff_alpha": 1 - within / between,
        "fleiss_kappa": (observed - chance) / (1 - chance),
        "gwet_ac1": (observed - gwet) / (1 - gwet),
    }


def cohen(keys):
    """Each key has the same two raters, in the same order."""
    first, second = zip(*items(keys), strict=True)
    observed = mean(a == b for a, b in zip(first, second, strict=True))
    chance = sum(first.count(c) * second.count(c) for c in CATEGORIES) / len(first) ** 2
    return (observed - chance) / (1 - chance)


def pattern_agreement(keys):
    pairs = [pair for key in keys for pair in combinations(key["answers"].values(), 2)]
    best = [best_matching(*pair) for pair in pairs]
    matches, patterns = sum(one[0] for one in best), sum(len(a) + len(b) for a, b in pairs)
    return {
        "f1": 2 * matches / patterns if patterns else None,
        "kind_agreement": sum(one[2] for one in best) / matches if matches else None,
    }
