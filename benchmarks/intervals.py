"""How often the 95% intervals hold the truth, at 10 and at 50 keys a layer.

Each scenario is a large population of made-up keys with two annotators. Its true shares and α are
counted directly. Layers are then drawn from it, and go through the code that reports use.
"""

from typing import Any, NamedTuple

import numpy as np

from annotate.stats.agreement import agreement
from annotate.stats.categories import BOTH, CATEGORIES, NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import share_estimate
from annotate.stats.ratings import Integers, Ratings
from benchmarks import harness

PREFIXES = 25
SIZES = (10, 50)
TARGET = (0.92, 0.98)
_SLOTS = 6
_RATERS = ("one", "other")


class Scenario(NamedTuple):
    patterns: float
    """For a key, on average."""
    reach: tuple[float, float]
    """The least and most that a pattern covers, as a share of the prefixes."""
    semantic: float
    """The chance that a pattern is semantic."""
    slips: float
    """The chance that an annotator misses a pattern. Half as often, they mistake its kind."""


SCENARIOS = {
    "mixed": Scenario(3.6, (0.12, 0.5), 0.5, 0.1),
    "mostly_shallow": Scenario(3.6, (0.12, 0.5), 0.04, 0.04),
    "few_large_patterns": Scenario(1.5, (0.5, 1.0), 0.3, 0.1),
    "sparse": Scenario(0.6, (0.12, 0.3), 0.3, 0.1),
    "careless": Scenario(3.6, (0.12, 0.5), 0.5, 0.35),
}


def population(scenario: Scenario, keys: int, rng: np.random.Generator) -> Integers:
    """[keys, annotators, prefixes]: each prefix's category. Errors come a pattern at a time."""
    shape = (keys, 1, _SLOTS, 1)
    each = (keys, len(_RATERS), _SLOTS, 1)
    covers = rng.random((*shape[:3], PREFIXES)) < rng.uniform(*scenario.reach, shape)
    present = rng.random(shape) < scenario.patterns / _SLOTS
    semantic = (rng.random(shape) < scenario.semantic) ^ (rng.random(each) < scenario.slips / 2)
    ticked = covers & (rng.random((*each[:3], PREFIXES)) > 0.05)
    ticked &= present & (rng.random(each) > scenario.slips)
    ticked &= ticked.sum(axis=3, keepdims=True) >= 3
    in_shallow, in_semantic = (ticked & ~semantic).any(axis=2), (ticked & semantic).any(axis=2)
    cases = [in_shallow & in_semantic, in_shallow, in_semantic]
    return np.select(cases, [BOTH, SHALLOW, SEMANTIC], NOT_COVERED)


def coverage(labels: Integers, keys: int, trials: int, rng: np.random.Generator) -> dict[str, Any]:
    shares = (labels[..., None] == np.arange(len(CATEGORIES))).mean(axis=(1, 2))
    true_shares = shares.mean(axis=0)
    true_alpha = 1 - (labels[:, 0] != labels[:, 1]).mean() / (1 - (true_shares**2).sum())
    truth = dict(zip([*CATEGORIES, "alpha"], [*true_shares.tolist(), true_alpha], strict=True))
    key, rater, prefix = np.indices((keys, len(_RATERS), PREFIXES)).reshape(3, -1)
    held = dict.fromkeys(truth, 0)
    for _ in range(trials):
        drawn = rng.integers(len(labels), size=keys)
        estimates: list[Estimate] = [share_estimate(s, keys * PREFIXES) for s in shares[drawn].T]
        ratings = Ratings(
            key * PREFIXES + prefix, key, rater, labels[drawn].ravel(), _RATERS, CATEGORIES
        )
        estimates.append(agreement(ratings).krippendorff_alpha)
        for (name, true), estimate in zip(truth.items(), estimates, strict=True):
            # A layer that gives no interval counts as a miss.
            if estimate.low is not None and estimate.high is not None:
                held[name] += bool(estimate.low <= true <= estimate.high)
    return {name: {"truth": float(truth[name]), "covered": held[name] / trials} for name in truth}


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    keys, trials = (5_000, 100) if args.quick else (50_000, 4_000)
    rng = np.random.default_rng(0)
    found = {}
    for name, scenario in SCENARIOS.items():
        labels = population(scenario, keys, rng)
        found[name] = {f"{size}_keys": coverage(labels, size, trials, rng) for size in SIZES}
    summary = {}
    for size in (f"{size}_keys" for size in SIZES):
        of_shares = [found[name][size][c]["covered"] for name in found for c in CATEGORIES]
        summary[size] = {
            "shares": harness.spread(of_shares),
            "shares_below_target": sum(covered < TARGET[0] for covered in of_shares),
            "shares_above_target": sum(covered > TARGET[1] for covered in of_shares),
            "alpha": harness.spread([found[name][size]["alpha"]["covered"] for name in found]),
        }
    harness.report({"trials": trials, "scenarios": found, "summary": summary}, args.json)


if __name__ == "__main__":
    main()
