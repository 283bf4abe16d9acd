"""Power and hours against the number of keys a layer."""

from math import ceil

from annotate.figures import Column, Figure, Series, Table, charts, theme
from annotate.stats.planning import Plan
from annotate.stats.power import Sample, trend_power

_ROUND_STEPS = [first * 10**zeros for zeros in range(7) for first in (1, 2, 5)]


def power_figure(plan: Plan, sample: Sample) -> Figure:
    assumed, now = plan.assumptions, plan.keys / plan.layers
    most = max(2 * now, 1.25 * (now + (plan.more_keys_per_layer or 0)), 4)
    step = next(step for step in _ROUND_STEPS if most <= 10 * step)
    sizes = range(step, ceil(most) + step, step)
    powers = [trend_power(dict.fromkeys(sample, n), assumed.effect, assumed.spread) for n in sizes]
    hours = [plan.hours * size / now for size in sizes]
    series = [
        Series("Other sizes", sizes, powers, theme.GREY, reference=True),
        Series("This study", [round(now)], [plan.power], theme.BLUE),
    ]
    return Figure(
        "power",
        "Power against keys a layer",
        "The chance that the report’s trend test gives p < 0.05. The level line is the target.",
        Table(
            [Column("Keys a layer", ","), Column("Power", ".0%"), Column("Hours", ",.1f")],
            list(zip(sizes, powers, hours, strict=True)),
        ),
        lambda: charts.lines(
            series,
            "Keys a layer",
            "Power",
            domain=(0, 1),
            rule=assumed.target_power,
            width=400,
            height=170,
        ),
    )
