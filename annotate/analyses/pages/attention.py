"""Where each attention head looks, set against parts of speech and dependencies."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from annotate.analyses.attention import figures
from annotate.analyses.attention.statistics import (
    ALIGNMENT,
    DISTANCE,
    NULL_SHARE,
    TAG_GROUPS,
    available,
    chosen_statistic,
    general,
    of_tags,
)
from annotate.analyses.report import Report
from annotate.figures import Column, Link, Table
from annotate.figures.table import Cell
from annotate.runs.models import Job
from mining.analyses.attention.shape import AttentionResult

SHOWS_KEYS = False


def report(job: Job, result: AttentionResult, query: Mapping[str, Any]) -> Report:
    """`statistic` chooses what the heat map shows, and its kind of tag the other figure's."""
    statistic = chosen_statistic(result, query.get("statistic", ""))
    drawn = [figures.heads_figure(job, result, statistic), figures.curve_figure(result, statistic)]
    if plain := general(result):
        drawn.append(figures.layers_figure(result, plain))
    tables = {"all_heads": _all_heads(result)}
    tagged = {group: tags for group in TAG_GROUPS if (tags := of_tags(result, group))}
    if tagged:
        asked = statistic.name.partition("/")[0]
        group = asked if asked in tagged else next(iter(tagged))
        drawn.append(figures.tags_figure(result, group))
        tables["specialists"] = _specialists(job, result, group)
    nulls = [share for head in result["heads"] if (share := NULL_SHARE.of(head)) is not None]
    context = {
        "statistic": statistic,
        "choices": [
            ("Any token", plain),
            *((TAG_GROUPS[g], t.values()) for g, t in tagged.items()),
        ],
        "null_share": fmean(nulls) if nulls else None,
        "specialists": tables.get("specialists"),
    }
    return Report(_finding(result), drawn, context, tables)


def _finding(result: AttentionResult) -> str:
    def peak(means: list[float | None]) -> tuple[int, float]:
        return max(enumerate(mean or 0 for mean in means), key=lambda pair: pair[1])

    layer, tokens = peak(DISTANCE.layer_means(result))
    reach = f"reaches farthest in layer {layer}, {tokens:.1f} tokens back on average"
    baseline = ALIGNMENT.of(result["baseline"])
    if baseline is None:
        return f"Attention {reach}."
    layer, share = peak(ALIGNMENT.layer_means(result))
    return (
        f"Attention follows dependencies most in layer {layer}, with {share:.0%} of its weight on "
        f"the {baseline:.0%} of token pairs that are so related, and {reach}."
    )


def _all_heads(result: AttentionResult) -> Table:
    statistics = available(result)
    return Table(
        [Column(name) for name in ("layer", "head", *(one.name for one in statistics))],
        [[h["layer"], h["head"], *(one.of(h) for one in statistics)] for h in result["heads"]],
    )


def _specialists(job: Job, result: AttentionResult, group: str) -> Table:
    rows: list[list[Cell]] = []
    for tag, one in of_tags(result, group).items():
        best = one.highest(result)
        layer, head = best["layer"], best["head"]
        link = Link(f"Layer {layer}, head {head}", figures.head_address(job, layer, head))
        mean = fmean(one.of(each) or 0 for each in result["heads"])
        rows.append([tag, link, one.of(best), mean, one.of(result["baseline"])])
    shares = (Column(label, ".1%") for label in ("Its share", "Mean of all heads", "Baseline"))
    return Table([Column("Tag"), Column("Highest head"), *shares], rows)
