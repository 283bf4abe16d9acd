"""The planner's power against how often the report's own trend test finds a simulated trend."""

from itertools import product

import numpy as np

from annotate.stats.differences import share_difference
from annotate.stats.intervals import Floats
from annotate.stats.power import LEVEL, Sample, smallest_difference, trend_power
from annotate.stats.trend import depth_trend
from benchmarks import harness

SPREAD = 0.5
SIZES = [
    *product((2, 3), (1, 2, 3, 4, 5, 10, 25)),
    *product((4, 6), (1, 2, 5, 10)),
    *product((12,), (1, 4, 5, 10, 30)),
    *product((32,), (1, 10)),
]
"""Layers, and keys in each."""
UNEVEN = [{0: 2, 1: 9, 11: 3}, {0: 40, 1: 5, 2: 5, 11: 10}]
EFFECTS = (0.0, 0.25, 0.5, 1.0, 2.0)
SOURCES = [(6, 6), (15, 15), (10, 40), (60, 60)]
"""Keys in each of a mixed study's two sources."""


def simulated_power(sample: Sample, effect: float, trials: int, seed: int = 0) -> float:
    layer = np.repeat(list(sample), list(sample.values()))
    means = effect * (layer - layer.min()) / np.ptp(layer)
    scores = np.random.default_rng(seed).normal(means, SPREAD, (trials, len(layer)))
    p_values = (depth_trend(layer, each).p_value for each in scores)
    return sum(p is not None and p < LEVEL for p in p_values) / trials


def difference_found(sizes: tuple[int, int], trials: int, seed: int = 0) -> float:
    """How often the gap in coverage that is promised 80% is called clear. Shares are beta."""
    rng, spread = np.random.default_rng(seed), 0.2
    pilots = (rng.standard_normal(size) for size in sizes)
    first, second = (spread * pilot / pilot.std(ddof=1) for pilot in pilots)
    gap = smallest_difference(first, second, 0.8)
    assert gap

    def shares(mean: float, size: int) -> Floats:
        concentration = mean * (1 - mean) / spread**2 - 1
        return rng.beta(mean * concentration, (1 - mean) * concentration, size)

    def found() -> int:
        sides = shares(0.6 + gap / 2, sizes[0]), shares(0.6 - gap / 2, sizes[1])
        return share_difference(*sides, (25 * sizes[0], 25 * sizes[1])).sign

    return sum(found() == 1 for _ in range(trials)) / trials


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    trials = 20 if args.quick else 1500
    samples = {f"{layers}x{keys}": dict.fromkeys(range(layers), keys) for layers, keys in SIZES}
    samples |= {f"uneven_{sum(one.values())}": one for one in UNEVEN}
    found = {
        f"{name} effect {effect}": {
            "planned": trend_power(sample, effect, SPREAD),
            "simulated": simulated_power(sample, effect, trials),
        }
        for (name, sample), effect in product(samples.items(), EFFECTS)
    }
    gaps = [abs(one["planned"] - one["simulated"]) for one in found.values()]
    differences = {f"{a} against {b}": difference_found((a, b), trials) for a, b in SOURCES}
    figures = {"cases": found, "gap": harness.spread(gaps), "differences_found": differences}
    harness.report({"trials": trials, **figures}, args.json)


if __name__ == "__main__":
    main()
