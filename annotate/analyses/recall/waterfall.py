"""One fact's logit, built up step by step from the embeddings to the last layer."""

from itertools import accumulate
from typing import NamedTuple

import altair as alt

from annotate.analyses.recall.figures import BLOCKS_COLOUR, HEADS_COLOUR, LOGIT
from annotate.figures import Column, Figure, Table, charts, theme
from annotate.figures.drawing import describe
from annotate.stats.estimate import signed
from mining.analyses.recall.shape import Waterfall

_COLOURS = {
    "Embeddings and biases": theme.GREY,
    "Attention heads": HEADS_COLOUR,
    "Feed-forward block": BLOCKS_COLOUR,
    "Total": theme.GREEN,
}
_OTHER, _HEADS, _BLOCK, _TOTAL = _COLOURS
_HALF_BAR = 0.21
"""In layers, which are 1 apart."""


class _Step(NamedTuple):
    name: str
    kind: str
    x: float
    change: float


def waterfall_figure(waterfall: Waterfall, logit: float) -> Figure:
    steps = [
        _Step("Embeddings", _OTHER, -1.25, waterfall["embeddings"]),
        _Step("Biases", _OTHER, -0.75, waterfall["biases"]),
    ]
    for layer, (heads, block) in enumerate(
        zip(waterfall["attention"], waterfall["mlps"], strict=True)
    ):
        steps.append(_Step(f"Layer {layer}, heads", _HEADS, layer - 0.25, heads))
        steps.append(_Step(f"Layer {layer}, feed-forward block", _BLOCK, layer + 0.25, block))
    totals = list(accumulate(step.change for step in steps))
    return Figure(
        "waterfall",
        "From the embeddings to the logit",
        "Each bar is what one component writes to the last position, read as the answer's logit "
        "with the final norm's scale held fixed. It starts where the one before it ends.",
        Table(
            [Column("Component"), Column("Attribution", ".3f"), Column("Running total", ".3f")],
            [[step.name, step.change, total] for step, total in zip(steps, totals, strict=True)],
        ),
        lambda: _chart(steps, totals, logit),
    )


def _chart(steps: list[_Step], totals: list[float], logit: float) -> charts.Chart:
    layers = len(steps) // 2 - 1
    steps = [*steps, _Step(LOGIT, _TOTAL, layers, logit)]
    largest = max(abs(step.change) for step in steps[:-1])
    rows = [
        {
            "kind": step.kind,
            "x": step.x,
            "left": step.x - _HALF_BAR,
            "right": step.x + _HALF_BAR,
            "next": (after.x if after else step.x) + _HALF_BAR,
            "start": end - step.change,
            "end": end,
            "top": max(end, end - step.change),
            "text": signed(step.change, "+.1f" if after else ".2f"),
            "labelled": abs(step.change) >= largest * (0.1 if layers <= 16 else 0.3) or not after,
            "about": describe(f"{step.name}: {signed(step.change, '.2f')}"),
        }
        for step, end, after in zip(steps, [*totals, logit], [*steps[1:], None], strict=True)
    ]
    x = alt.X(
        "left:Q",
        title="Layer",
        scale={"domain": [-1.7, layers + 0.5], "nice": False},
        axis={"values": list(range(layers)), "format": "d", "labelOverlap": True},
    )
    colour = alt.Color(
        "kind:N",
        title=None,
        scale={"domain": list(_COLOURS), "range": list(_COLOURS.values())},
        legend={"symbolType": "square", "symbolSize": 150},
    )
    y = alt.Y("end:Q", title=LOGIT, axis={"grid": True, "tickCount": 6})
    data: charts.Chart = alt.Chart({"values": rows})
    labelled: charts.Chart = alt.Chart({"values": [row for row in rows if row["labelled"]]})
    chart = (
        data.mark_rule(strokeWidth=0.75, aria=False).encode(x=x, x2="next:Q", y=y)
        + data.mark_rect().encode(
            x=x, x2="right:Q", y=y, y2="start:Q", color=colour, description="about:N"
        )
        + labelled.mark_text(baseline="bottom", dy=-4, fontSize=11, aria=False).encode(
            x="x:Q", y="top:Q", text="text:N"
        )
    )
    return chart.properties(width=880, height=320)
