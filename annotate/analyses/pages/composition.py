"""How memories combine within a layer, and how layers refine the prediction."""

from collections.abc import Mapping
from typing import Any, Final

from annotate.analyses.by_depth import HALF_WIDTH, Curve, depth_figure
from annotate.analyses.report import Report
from annotate.figures import Column, Figure, Table, theme
from annotate.runs.models import Job
from mining.analyses.memory_results import CompositionResult

SHOWS_KEYS = False
_CASES = (
    Curve("Residual", "residual", theme.BLUE, "case_residual"),
    Curve("Composition", "composition", theme.ORANGE, "case_composition"),
    Curve("Agreement", "agreement", theme.GREEN, "case_agreement"),
    Curve("Feed-forward", "ffn", theme.PINK, "case_ffn"),
)
_PREFIXES = "Share of prefixes"


def report(job: Job, result: CompositionResult, query: Mapping[str, Any]) -> Report:
    def shares(name: str, title: str, caption: str, curve: Curve, y_title: str) -> Figure:
        return depth_figure(
            name, title, caption, result, [curve], y_title, domain=(0, 1), width=HALF_WIDTH
        )

    figures = [
        shares(
            "refinement",
            "The residual already has the prediction",
            "How often the top token of the residual, before the layer's feed-forward block adds "
            "to it, is the token that the model goes on to predict.",
            Curve("Matches", "residual_matches_output", theme.BLUE, "residual_matches_output"),
            _PREFIXES,
        ),
        _probability(result),
        shares(
            "active",
            "Active keys",
            "The mean share of a layer's keys whose activation is above zero; in a gated block, "
            "the gate's. The paper's curve is a median.",
            Curve("Active", "active", theme.BLUE, "active"),
            "Share of keys",
        ),
        shares(
            "zero_agreement",
            "The block predicts what none of its values does",
            "How often the top token of a block's output is not the top token of any value of "
            "that layer, active or not.",
            Curve("Zero agreement", "zero_agreement", theme.BLUE, "zero_agreement"),
            _PREFIXES,
        ),
        depth_figure(
            "cases",
            "Where a layer's prediction comes from",
            "The layer's top token is the residual's alone (residual), the feed-forward block's "
            "alone (feed-forward), that of both (agreement) or that of neither (composition).",
            result,
            _CASES,
            _PREFIXES,
            domain=(0, 1),
            height=320,
        ),
    ]
    fields: Final = ("prefix", "residual_token", "ffn_token", "output_token", "next_token")
    examples = Table(
        [Column(name) for name in fields],
        [[example[name] for name in fields] for example in result["examples"]],
    )
    asked = result["options"].get("prefixes")
    context = {
        "fewer": isinstance(asked, int) and result["prefixes"] < asked,
        "changed": 1 - result["layers"][-1]["residual_matches_output"],
    }
    return Report(_finding(result), figures, context, {"examples": examples})


def _probability(result: CompositionResult) -> Figure:
    layers = [
        {**layer, "median_probability": layer["output_probability_quartiles"][1]}
        for layer in result["layers"]
    ]
    quartiles = [layer["output_probability_quartiles"] for layer in result["layers"]]
    return depth_figure(
        "probability",
        "Probability of the prediction in the residual",
        "The median probability that the same residual gives to the model's final prediction. "
        "The table has the quartiles.",
        {**result, "layers": layers},
        [Curve("Median", "median_probability", theme.BLUE, "output_probability")],
        "Probability",
        ".3f",
        more=[
            (Column(label, ".3f"), [three[place] for three in quartiles])
            for label, place in (("Lower quartile", 0), ("Upper quartile", 2))
        ],
        width=HALF_WIDTH,
    )


def _finding(result: CompositionResult) -> str:
    layers = result["layers"]
    first, last = (layers[n]["residual_matches_output"] for n in (0, -1))
    novel = [layer["zero_agreement"] for layer in layers]
    return (
        f"The residual already holds the model's prediction for {first:.0%} of prefixes in the "
        f"first layer and {last:.0%} in the last, and for {min(novel):.0%} to {max(novel):.0%}, "
        "depending on the layer, a block's top token is that of none of its values."
    )
