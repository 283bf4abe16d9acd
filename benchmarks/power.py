"""The planner's power against how often the report's own trend test finds a simulated trend."""

from itertools import product

import numpy as np

from annotate.stats.power import LEVEL, Sample, trend_power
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


def simulated_power(sample: Sample, effect: float, trials: int, seed: int = 0) -> float:
    layer = np.repeat(list(sample), list(sample.values()))
    means = effect * (layer - layer.min()) / np.ptp(layer)
    scores = np.random.default_rng(seed).normal(means, SPREAD, (trials, len(layer)))
    p_values = (depth_trend(layer, each).p_value for each in scores)
    return sum(p is not None and p < LEVEL for p in p_values) / trials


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
    harness.report({"trials": trials, "cases": found, "gap": harness.spread(gaps)}, args.json)


if __name__ == "__main__":
    main()
