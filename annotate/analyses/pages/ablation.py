"""Which of a trigger's tokens its key depends on."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from annotate.analyses.by_depth import Curve, depth_figure
from annotate.analyses.report import Report
from annotate.figures import Column, Table, theme
from annotate.reports.pages.parts import count_of
from annotate.runs.models import Job
from annotate.stats.estimate import signed
from mining.analyses.memory_results import DELETIONS, AblationResult

SHOWS_KEYS = False
_CURVES = (
    Curve("First token", "first", theme.BLUE, "ablation_first"),
    Curve("Random inner token", "random", theme.GREEN, "ablation_random"),
    Curve("Last token", "last", theme.RED, "ablation_last"),
)


def report(job: Job, result: AblationResult, query: Mapping[str, Any]) -> Report:
    layers, keys, unit = result["layers"], result["keys"], job.unit_name
    figure = depth_figure(
        "ablation",
        "Change in the coefficient when one token is deleted",
        f"(m′ − m) / |m| at the new last token, averaged over each {unit}'s triggers and then "
        f"over the layer's {unit}s. At −100% the {unit} has fallen to zero. Bands are 95% "
        f"intervals over {unit}s.",
        result,
        _CURVES,
        "Relative change",
        more=[
            (count_of(unit), [layer["keys"] for layer in layers]),
            (Column("Triggers", ","), [layer["triggers"] for layer in layers]),
        ],
        rule=0,
        height=340,
    )
    by_key = Table(
        [Column(name) for name in ("layer", "index", "triggers", *DELETIONS)],
        [[k["layer"], k["index"], k["triggers"], *(k[name] for name in DELETIONS)] for k in keys],
    )
    counts = {"keys": len(keys), "triggers": sum(layer["triggers"] for layer in layers)}
    return Report(_finding(result, unit), [figure], counts, {"keys": by_key})


def _finding(result: AblationResult, unit: str) -> str:
    means = {}
    for name in DELETIONS:
        changes = [change for layer in result["layers"] if (change := layer[name]) is not None]
        if not changes:
            return "No trigger had a coefficient large enough for a relative change to be measured."
        means[name] = signed(fmean(changes), "+.0%")
    return (
        f"Averaged over the layers, a {unit}'s coefficient changes by {means['last']} when its "
        f"trigger loses the last token, by {means['random']} for a random inner one and by "
        f"{means['first']} for the first."
    )
