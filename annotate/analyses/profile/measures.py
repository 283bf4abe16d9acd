"""What the profile draws, and how each measure is read from a study or an analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from annotate.analyses.attention.statistics import ALIGNMENT, DISTANCE, Statistic
from annotate.analyses.by_depth import estimate
from annotate.analyses.recall.figures import BLOCKS_COLOUR, HEADS_COLOUR
from annotate.figures import theme
from annotate.stats.estimate import Estimate
from mining.analyses.intervals import mean, mean_interval

LABELS = "labels"
PARTS = {
    LABELS: "People's labels",
    "values": "Values",
    "composition": "Composition",
    "attention": "Attention",
    "recall": "Factual recall",
}
"""All but the labels are kinds of job."""

Reader = Callable[[Any], list[Estimate]]
"""From a study's distribution or an analysis's result to a figure for each layer."""


@dataclass(frozen=True)
class Measure:
    name: str
    part: str
    title: str
    about: str
    style: str
    colour: str
    read: Reader
    scale: str = ""
    """Measures that name the same scale are drawn on the same range."""


def _share(category: str) -> Reader:
    return lambda distribution: [layer.of(category) for layer in distribution.layers]


def _field(name: str) -> Reader:
    def read(result: Any) -> list[Estimate]:
        known = {
            row["layer"]: estimate(row[name], row["intervals"].get(name))
            for row in result["layers"]
        }
        return [known.get(layer, estimate(None)) for layer in range(result["layer_count"])]

    return read


def _mean_of_heads(statistic: Statistic) -> Reader:
    return lambda result: [estimate(value) for value in statistic.layer_means(result)]


def _attribution(component: str) -> Reader:
    """Each kept fact counts once, whichever relation it is of."""

    def read(result: Any) -> list[Estimate]:
        facts = (fact for relation in result["relations"] for fact in relation["facts"])
        kept = [fact["waterfall"][component] for fact in facts if fact["waterfall"]]
        return [estimate(mean(layer), mean_interval(layer)) for layer in zip(*kept, strict=True)]

    return read


MEASURES = (
    Measure(
        "shallow",
        LABELS,
        "Shallow patterns",
        "Triggers in shallow patterns only",
        ".0%",
        theme.CATEGORY_COLOURS["shallow"],
        _share("shallow"),
        scale="labels",
    ),
    Measure(
        "semantic",
        LABELS,
        "Semantic patterns",
        "Triggers in semantic patterns only",
        ".0%",
        theme.CATEGORY_COLOURS["semantic"],
        _share("semantic"),
        scale="labels",
    ),
    Measure(
        "value_agreement",
        "values",
        "Value agreement",
        "Values that predict the next token",
        ".1%",
        theme.GREEN,
        _field("agreement"),
    ),
    Measure(
        "refinement",
        "composition",
        "Residual refinement",
        "The residual already has the prediction",
        ".0%",
        theme.GREEN,
        _field("residual_matches_output"),
    ),
    Measure(
        "dependency_alignment",
        "attention",
        "Dependency alignment",
        "Attention between related words",
        ".1%",
        theme.PINK,
        _mean_of_heads(ALIGNMENT),
    ),
    Measure(
        "distance",
        "attention",
        "Attention distance",
        "Tokens back, on average",
        ".1f",
        theme.PINK,
        _mean_of_heads(DISTANCE),
    ),
    Measure(
        "recall_heads",
        "recall",
        "Recall by attention",
        "Logit that heads add to a fact's answer",
        ".2f",
        HEADS_COLOUR,
        _attribution("attention"),
        scale="logits",
    ),
    Measure(
        "recall_blocks",
        "recall",
        "Recall by feed-forward",
        "Logit that the block adds to it",
        ".2f",
        BLOCKS_COLOUR,
        _attribution("mlps"),
        scale="logits",
    ),
)
