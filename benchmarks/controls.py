"""How often the controls' and comparisons' intervals hold the truth, and their tests err.

Keys come from the simulated populations of `benchmarks.intervals`, whose true values are counted
directly. `false_positives` is the share of p below 0.05 where there is no difference.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from annotate.stats.accuracy import accuracy
from annotate.stats.categories import NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.differences import (
    Difference,
    mean_difference,
    paired_difference,
    share_difference,
    stratified_difference,
)
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import Floats
from annotate.stats.trend import depth_trend
from benchmarks import harness
from benchmarks.intervals import PREFIXES, SCENARIOS, Scenario, population

Trial = Iterator[tuple[str, bool | None]]
"""What is counted, and whether it happened. None where there was no interval."""
Rng = np.random.Generator
_KEYS, _LAYERS = 5_000, 12


def _holds(estimate: Estimate, truth: float) -> bool | None:
    if estimate.low is None or estimate.high is None:
        return None
    return bool(estimate.low <= truth <= estimate.high)


def _under_no_difference(name: str, found: Difference) -> Trial:
    assert found.p_value is not None
    yield f"{name}: covered", _holds(found.difference, 0)
    yield f"{name}: false_positives", found.p_value < 0.05


def _balances(scenario: Scenario, rng: Rng) -> Floats:
    """[keys, annotators]"""
    labels = population(scenario, _KEYS, rng)
    balances: Floats = (labels == SEMANTIC).mean(axis=2) - (labels == SHALLOW).mean(axis=2)
    return balances


def decoys(scenario: Scenario, rng: Rng) -> Callable[[], Trial]:
    """120 keys against the 7 decoys of one kind that a study of them has."""
    keys, noise = (
        (population(each, _KEYS, rng) != NOT_COVERED).mean(axis=(1, 2))
        for each in (scenario, SCENARIOS["sparse"])
    )

    def gap(others: Floats) -> Difference:
        prefixes = 120 * PREFIXES, 7 * PREFIXES
        return share_difference(rng.choice(keys, 120), rng.choice(others, 7), prefixes)

    def trial() -> Trial:
        yield "poorer decoys: covered", _holds(gap(noise).difference, keys.mean() - noise.mean())
        yield from _under_no_difference("decoys like keys", gap(keys))

    return trial


def trend(scenario: Scenario, rng: Rng) -> Callable[[], Trial]:
    chances = np.linspace(0.2, 0.6, _LAYERS)
    layers = np.array([_balances(scenario._replace(semantic=c), rng).mean(axis=1) for c in chances])
    truth = spearmanr(np.repeat(range(_LAYERS), _KEYS), layers.round(10).ravel()).statistic

    def trial() -> Trial:
        for size in (3, 10):
            layer = np.repeat(range(_LAYERS), size)
            found = depth_trend(
                layer, layers[layer, rng.integers(_KEYS, size=len(layer))], interval=True
            )
            yield f"{size} keys a layer: covered", _holds(found.rho, truth)

    return trial


def comparisons(scenario: Scenario, rng: Rng) -> Callable[[], Trial]:
    """One annotator stands for each study."""
    balances = _balances(scenario, rng)
    # Mirrored, so that the population's two annotators differ by exactly nothing.
    gaps = np.concatenate([np.diff(balances), -np.diff(balances)]).ravel()

    def sample() -> Floats:
        return rng.choice(balances[:, 0], 10)

    def trial() -> Trial:
        for size in (10, 120):
            yield from _under_no_difference(
                f"{size} pairs", paired_difference(rng.choice(gaps, size))
            )
        yield from _under_no_difference("one depth", mean_difference(sample(), sample()))
        strata = [(sample() + 0.05 * n, sample() + 0.05 * n) for n in range(6)]
        yield from _under_no_difference("6 depths", stratified_difference(strata))

    return trial


def verification(scenario: Scenario, rng: Rng) -> Callable[[], Trial]:
    """Own prefixes are ticked as often as a key's are covered, and others a third as often."""
    hits = (population(scenario, _KEYS, rng) != NOT_COVERED).mean(axis=(1, 2))
    false, own = rng.permutation(hits) / 3, [True] * 10 + [False] * 10
    h, f = hits.mean(), false.mean()
    truths = {
        "balanced_accuracy": (h + 1 - f) / 2,
        "precision": h / (h + f),
        "recall": h,
        "f1": 2 * h / (1 + h + f),
    }

    def trial() -> Trial:
        for size in (10, 50):
            keys = rng.integers(_KEYS, size=size)
            ticks = rng.random((size, 20)) < np.where(own, hits[keys, None], false[keys, None])
            found = accuracy([[(own, each)] for each in ticks.tolist()])
            for name, truth in truths.items():
                yield f"{name} at {size} keys: covered", _holds(getattr(found, name), truth)

    return trial


PARTS = {part.__name__: part for part in (decoys, trend, comparisons, verification)}


def rates(part: str, scenario: str, trials: int) -> dict[str, float]:
    trial, seen = PARTS[part](SCENARIOS[scenario], np.random.default_rng(0)), defaultdict(list)
    for _ in range(trials):
        for name, happened in trial():
            if happened is not None:
                seen[name].append(happened)
    return {name: round(float(np.mean(each)), 3) for name, each in seen.items()}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    args = parser.parse_args()
    trials, found = 20 if args.quick else 1000, dict[str, Any]()
    for part in args.only:
        by_scenario = {scenario: rates(part, scenario, trials) for scenario in SCENARIOS}
        names = by_scenario["mixed"]
        found[part] = {name: [each.get(name) for each in by_scenario.values()] for name in names}
    harness.report({"trials": trials, "scenarios": list(SCENARIOS), **found}, args.json)


if __name__ == "__main__":
    main()
