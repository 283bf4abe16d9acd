"""The chart of a key's coefficient over the corpus."""

from itertools import pairwise

import altair as alt

from annotate.figures import Column, Figure, Table
from annotate.figures.theme import BLUE, PAPER
from mining.key_space import KEY
from mining.records import Activity


def activity_figure(activity: Activity, unit: str = KEY) -> Figure:
    bins = [
        (low, high, count)
        for (low, high), count in zip(pairwise(activity.edges), activity.counts, strict=True)
    ]

    def chart() -> alt.Chart:
        rows = [
            {"low": low, "high": high, "count": count}
            | {"about": f"{low:.3g} to {high:.3g}: {count:,} prefixes"}
            for low, high, count in bins
            if count
        ]
        powers = [10**power for power in range(len(str(max(activity.counts))) + 1)]
        drawn: alt.Chart = (
            alt.Chart({"values": rows}, width=330, height=150)
            .mark_rect(color=BLUE, stroke=PAPER, strokeWidth=0.5)
            .encode(
                x=alt.X("low:Q", title="Coefficient", axis={"tickCount": 6}, scale={"nice": False}),
                x2="high:Q",
                y=alt.Y(
                    "count:Q",
                    title="Prefixes (log scale)",
                    # From below 1, so that a bin with one prefix still has a bar.
                    scale={"type": "log", "domainMin": 0.5, "nice": False},
                    axis={"values": powers, "format": "~s"},
                ),
                y2=alt.datum(0.5),
                description="about:N",
            )
        )
        return drawn

    return Figure(
        "coefficients",
        "Distribution",
        f"This {unit}'s coefficient on a random sample of {activity.sampled:,} prefixes.",
        Table([Column("From", ".3f"), Column("To", ".3f"), Column("Prefixes", ",")], bins),
        chart,
    )
