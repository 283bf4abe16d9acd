"""Whether assisted estimates hold the truth, and what they gain, with good and bad predictions.

Each trial has 12 layers of 300 predicted keys, of which people label 10. The keys are drawn from a
skewed population whose mean moves with depth, and go through the code that reports use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from annotate.stats.assisted import assisted_mean, parts_of_one, regression, rise
from annotate.stats.intervals import Floats
from benchmarks import harness

LAYERS, LABELLED, PREDICTED = 12, 10, 300
POPULATIONS = {
    "falling": (0.7, 0.3, 1.0),
    "all_or_nothing": (0.6, 0.3, 0.4),
    "rare": (0.08, 0.2, 2.0),
    "common": (0.85, 0.7, 1.5),
    "narrow": (0.25, 0.5, 6.0),
}
"""The first and the last layer's mean share, and the beta distribution's concentration."""

Model = Callable[[Floats, np.random.Generator], Floats]
"""From what people would say [layers, keys] to the predictions."""


def _correlated(truth: Floats, rng: np.random.Generator) -> Floats:
    noise = truth.std(axis=1, keepdims=True) * np.sqrt(1 / 0.9**2 - 1)
    return truth + noise * rng.standard_normal(truth.shape)


def _biased(truth: Floats, rng: np.random.Generator) -> Floats:
    """It overstates the share, more so with depth, and so has a trend of its own."""
    shifted: Floats = 0.6 * _correlated(truth, rng) + np.linspace(0, 0.4, len(truth))[:, None]
    return np.clip(shifted, 0, 1)


MODELS: dict[str, Model] = {
    "good": _correlated,
    "biased": _biased,
    "useless": lambda truth, rng: rng.random(truth.shape),
    "seldom_above_zero": lambda truth, rng: (
        rng.random(truth.shape) * (rng.random(truth.shape) < 0.02)
    ),
}


def simulate(
    population: tuple[float, float, float], model: Model, trials: int, seed: int = 0
) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    first, last, concentration = population
    means = np.linspace(first, last, LAYERS)
    layer = np.repeat(np.arange(LAYERS, dtype=np.float64), PREDICTED)
    a, b = (concentration * side[:, None] for side in (means, 1 - means))
    held = rises_held = 0
    error = own_error = 0.0
    for _ in range(trials):
        truth = rng.binomial(25, rng.beta(a, b, (LAYERS, PREDICTED))) / 25
        human = np.where(np.arange(PREDICTED) < LABELLED, truth, np.nan).ravel()
        predicted = model(truth, rng).ravel()
        found = assisted_mean(layer, human, predicted)
        value, low, high = np.array([(one.value, one.low, one.high) for one in found]).T
        held += int(((low <= means) & (means <= high)).sum())
        error += float(((value - means) ** 2).sum())
        own_error += float(((truth[:, :LABELLED].mean(axis=1) - means) ** 2).sum())
        trend: Any = rise(regression(layer, human, predicted)).size
        rises_held += trend.low <= last - first <= trend.high
    return {
        "covered": held / (trials * LAYERS),
        "squared_error_against_people": error / own_error,
        "rise_covered": rises_held / trials,
    }


def simulate_four(model: Model, trials: int, seed: int = 0) -> dict[str, float]:
    """A key's four shares together, which a report scales to sum to 1."""
    rng = np.random.default_rng(seed)
    means = np.linspace([0.55, 0.05, 0.1, 0.3], [0.2, 0.15, 0.4, 0.25], LAYERS)
    layer = np.repeat(np.arange(LAYERS, dtype=np.float64), PREDICTED)
    held, pooled_held = np.zeros(4), np.zeros(4)
    for _ in range(trials):
        # [shares, layers, keys]
        truth = np.array([rng.multinomial(25, rng.dirichlet(1.5 * m, PREDICTED)) for m in means])
        truth = truth.transpose(2, 0, 1) / 25
        human = np.where(np.arange(PREDICTED) < LABELLED, truth, np.nan)
        pairs = zip(human, truth, strict=True)
        fits = [regression(layer, y.ravel(), model(true, rng).ravel()) for y, true in pairs]
        by_layer, overall = parts_of_one(fits)
        ends = np.array([[(one.low, one.high) for one in four] for four in [*by_layer, overall]])
        wanted = np.vstack([means, means.mean(axis=0)])
        inside = (ends[..., 0] <= wanted) & (wanted <= ends[..., 1])
        held += inside[:-1].mean(axis=0) / trials
        pooled_held += inside[-1] / trials
    return {
        "least_covered": float(held.min()),
        "most_covered": float(held.max()),
        "least_covered_over_all_layers": float(pooled_held.min()),
    }


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    trials = 20 if args.quick else 1000
    found = {
        name: {which: simulate(one, model, trials) for which, one in POPULATIONS.items()}
        for name, model in MODELS.items()
    }
    summary = {
        name: {
            figure: harness.spread([one[figure] for one in each.values()])
            for figure in each["falling"]
        }
        for name, each in found.items()
    }
    four = {name: simulate_four(model, trials) for name, model in MODELS.items()}
    figures = {"trials": trials, "models": found, "summary": summary, "four_shares": four}
    harness.report(figures, args.json)


if __name__ == "__main__":
    main()
