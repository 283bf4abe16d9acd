"""Heat maps and layer curves over all heads."""

from collections.abc import Sequence

from django.urls import reverse

from annotate.analyses.attention.statistics import TAG_GROUPS, Statistic, of_tags
from annotate.analyses.by_depth import HALF_WIDTH
from annotate.analyses.head_grid import head_grid
from annotate.figures import Column, Figure, Series, Table, charts, series_table, theme
from annotate.runs.models import Job
from mining.analyses.attention.shape import AttentionResult

_TAGS_DRAWN = 24


def head_address(job: Job, layer: int, head: int) -> str:
    return reverse("analyses:head", args=[job.pk, layer, head])


def heads_figure(job: Job, result: AttentionResult, statistic: Statistic) -> Figure:
    return head_grid(
        f"{statistic.title}, head by head",
        f"{statistic.about} Each cell opens its head.",
        statistic.grid(result),
        statistic.unit,
        statistic.style,
        link=lambda layer, head: head_address(job, layer, head),
    )


def curve_figure(result: AttentionResult, statistic: Statistic) -> Figure:
    layers = range(len(grid := statistic.grid(result)))
    highest = [max((v for v in row if v is not None), default=None) for row in grid]
    series = [
        Series("Mean of heads", layers, statistic.layer_means(result), theme.BLUE),
        Series("Highest head", layers, highest, theme.ORANGE),
    ]
    caption = "The mean of each layer's heads, and the highest of them."
    if (baseline := statistic.of(result["baseline"])) is not None:
        series.append(Series("Baseline", layers, [baseline] * len(grid), theme.GREY, True))
        caption += " The baseline gives every pair of tokens the same weight."
    return Figure(
        "curve",
        f"{statistic.title}, by layer",
        caption,
        series_table(series, Column("Layer"), statistic.style),
        lambda: charts.lines(
            series, "Layer", statistic.unit, statistic.style, width=HALF_WIDTH, height=290
        ),
    )


def layers_figure(result: AttentionResult, statistics: Sequence[Statistic]) -> Figure:
    means = [one.layer_means(result) for one in statistics]
    layers = range(len(means[0]) if means else 0)

    def chart() -> charts.Chart:
        small = {
            one.title: charts.lines(
                [Series(one.title, layers, values, theme.BLUE)],
                "Layer",
                one.unit,
                one.style,
                width=215,
                height=140,
            )
            for one, values in zip(statistics, means, strict=True)
        }
        return charts.panels(small, columns=4)

    table = Table(
        [Column("Layer"), *(Column(one.title, one.style) for one in statistics)],
        [[layer, *(values[layer] for values in means)] for layer in layers],
    )
    return Figure("layers", "Every statistic by layer", "Means over heads.", table, chart)


def tags_figure(result: AttentionResult, group: str) -> Figure:
    tags = of_tags(result, group)
    rows = list(zip(*(one.layer_means(result) for one in tags.values()), strict=True))
    shown = list(tags)[:_TAGS_DRAWN]
    rest = f" The table has all {len(tags)}." if len(tags) > len(shown) else ""
    return Figure(
        "tags",
        f"{TAG_GROUPS[group]}, by layer",
        f"Means over heads, with the corpus's commonest tags first.{rest}",
        Table(
            [Column("Layer"), *(Column(tag, ".1%") for tag in tags)],
            [[layer, *row] for layer, row in enumerate(rows)],
        ),
        lambda: charts.heat_map(
            [row[: len(shown)] for row in rows],
            shown,
            range(len(rows)),
            "Tag",
            "Layer",
            "Share of attention",
            ".0%",
            numbers=True,
            cell=(min(56, 920 // len(shown)), 24),
        ),
    )
