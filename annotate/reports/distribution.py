"""What share of each layer's prefixes lies in shallow patterns, semantic ones, both or neither."""

from dataclasses import dataclass

from annotate.figures import relative_depth
from annotate.reports.labels import Labels, StudyData
from annotate.reports.selection import Selection
from annotate.stats.categories import NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.estimate import FEW_KEYS, Estimate
from annotate.stats.intervals import mean_estimate, share_estimate
from annotate.stats.ratings import Integers
from annotate.stats.trend import Trend, depth_trend
from annotate.studies.models import Study
from mining.key_space import KEY


@dataclass(frozen=True)
class Shares:
    """Averaged over a key's raters and then over keys. Intervals are over keys."""

    keys: int
    answers: int
    shallow: Estimate
    both: Estimate
    semantic: Estimate
    not_covered: Estimate
    coverage: Estimate
    any_pattern: Estimate
    """How often a rater found at least one pattern."""
    patterns_per_key: Estimate

    def of(self, category: str) -> Estimate:
        estimate: Estimate = getattr(self, category.replace("-", "_"))
        return estimate


@dataclass(frozen=True)
class LayerShares(Shares):
    layer: int
    depth: float


@dataclass(frozen=True)
class Distribution:
    layers: list[LayerShares]
    """Every layer of the model. One with no labelled key reads "no data"."""
    overall: Shares
    trend: Trend
    trend_sentence: str
    unit: str
    """What the keys are called: `key` or `feature`."""


def study_distribution(study: Study, selection: Selection | None = None) -> Distribution:
    """It does not check blinding: the caller does. A mixed study gives one source's."""
    run = (selection and selection.run) or study.run_id
    return distribution(StudyData(study, run=run).select(selection))


def distribution(labels: Labels) -> Distribution:
    data, keys = labels.data, labels.labelled
    layer_of = data.layer[keys]
    balances = labels.shares[keys, SEMANTIC] - labels.shares[keys, SHALLOW]
    trend = depth_trend(layer_of, balances, interval=True)
    layers = [
        LayerShares(
            **vars(shares_of(labels, keys[layer_of == layer])),
            layer=layer,
            depth=relative_depth(layer, data.layers),
        )
        for layer in range(data.layers)
    ]
    unit = data.run.unit_name
    return Distribution(layers, shares_of(labels, keys), trend, trend_sentence(trend, unit), unit)


def shares_of(labels: Labels, keys: Integers) -> Shares:
    prefixes, answers = int(labels.data.size[keys].sum()), int(labels.answers[keys].sum())
    shares = labels.shares[keys]
    shallow, both, semantic, not_covered = (share_estimate(share, prefixes) for share in shares.T)
    return Shares(
        keys=len(keys),
        answers=answers,
        shallow=shallow,
        both=both,
        semantic=semantic,
        not_covered=not_covered,
        coverage=share_estimate(1 - shares[:, NOT_COVERED], prefixes),
        any_pattern=share_estimate(labels.any_pattern[keys], answers),
        patterns_per_key=mean_estimate(labels.patterns_per_answer[keys]),
    )


def trend_sentence(trend: Trend, unit: str = KEY) -> str:
    rho = trend.rho.value
    if rho is None or trend.p_value is None:
        if trend.keys < 3 or trend.layers < 2:
            return f"A trend with depth needs at least 3 labelled {unit}s in at least 2 layers."
        return (
            f"Every {unit} has the same balance of semantic and shallow, so the trend is undefined."
        )
    about = "approximate " if trend.rho.approximate else ""
    interval = f"{about}95% interval {ends}, " if (ends := trend.rho.interval_text()) else ""
    evidence = (
        f"(Spearman’s ρ = {trend.rho.text()}, {interval}permutation {p_text(trend.p_value)}; "
        f"{trend.keys:,} {unit}s in {trend.layers} layers)"
    )
    if trend.p_value >= 0.05:
        return (
            f"These {unit}s show no clear trend with depth {evidence}. "
            "That does not show that there is none."
        )
    more, less = ("semantic", "shallow") if rho > 0 else ("shallow", "semantic")
    weak = "slightly " if abs(rho) < 0.2 else ""
    caution = f" So few {unit}s give only a rough idea of its size." * (trend.keys < FEW_KEYS)
    return (
        f"Among these {unit}s, those in deeper layers tend to be {weak}more {more} and less "
        f"{less} {evidence}.{caution}"
    )


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
