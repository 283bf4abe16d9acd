"""The profile as one picture: a strip for each measure, all on the same axis of depth."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from annotate.analyses.profile.gather import Profile
from annotate.analyses.profile.measures import MEASURES, Measure
from annotate.figures import Column, Figure, Table, charts, relative_depth, theme
from annotate.figures.drawing import describe
from annotate.figures.table import Cell, show
from annotate.stats.estimate import Estimate

_WIDTH, _LEFT = 700, -280
_ALL_STRIPS, _TALLEST_STRIP = 480, 100
"""The strips share this height, so that the picture keeps the shape of a slide."""
_MODEL_COLOURS = (theme.BLUE, theme.RED)
_INTERVALS = "Bands are 95% intervals, over keys, prefixes or facts. Layers count from 0."


def profile_figure(profiles: Sequence[Profile]) -> Figure | None:
    """None while no measure has a figure."""
    measures = [one for one in MEASURES if any(one.name in each.curves for each in profiles)]
    if not measures:
        return None
    title = f"{' and '.join(each.weights.label for each in profiles)}, layer by layer"
    columns = [Column("Model"), Column("Layer", "d"), Column(charts.DEPTH, ".2f")]
    columns += [Column(one.title, one.style) for one in measures]
    rows: list[list[Cell]] = []
    for profile in profiles:
        curves, layers = profile.curves, _layers(profile)
        for layer in range(layers):
            cells = (next(iter(curves.get(one.name, [])[layer:]), None) for one in measures)
            rows.append([profile.weights.label, layer, relative_depth(layer, layers), *cells])
    return Figure(
        "depth_profile",
        title,
        "",
        Table(columns, rows),
        lambda: _chart(profiles, measures, title),
        wide=True,
    )


def _layers(profile: Profile) -> int:
    return max([profile.weights.layers, *map(len, profile.curves.values())])


def _chart(profiles: Sequence[Profile], measures: Sequence[Measure], title: str) -> charts.Chart:
    rulers = [_ruler(profiles, number) for number in range(len(profiles))]
    height = min(_TALLEST_STRIP, _ALL_STRIPS // len(measures))
    strips = [_strip(profiles, one, height, last=one is measures[-1]) for one in measures]
    notes = [
        f"{each.weights.label}: {'; '.join(part.note for part in each.parts if part.curves)}."
        for each in profiles
        if each.curves
    ]
    heading = _text(title, _LEFT, 10, fontSize=20, fontWeight="bold", limit=_WIDTH - _LEFT)
    foot = [
        _text(note, _LEFT, 6 + 16 * line, color=theme.MUTED, fontSize=11)
        for line, note in enumerate([*notes, _INTERVALS])
    ]
    return alt.vconcat(
        heading.properties(width=_WIDTH, height=18),
        *rulers,
        *strips,
        alt.layer(*foot).properties(width=_WIDTH, height=16 * len(foot)),
        spacing=10,
    ).resolve_scale(y="independent")


def _ruler(profiles: Sequence[Profile], number: int) -> charts.Chart:
    """A model's layers along the axis. With two models, it is also their legend."""
    profile, layers = profiles[number], _layers(profiles[number])
    every = 1 + layers // 33
    rows = [{"x": relative_depth(n, layers), "layer": n} for n in range(0, layers, every)]
    x = _depth(axis=None)
    colour = _MODEL_COLOURS[number] if len(profiles) > 1 else theme.MUTED
    name = f"Layers of {profile.weights.label}"
    return alt.layer(
        _marks([{"x": 0}, {"x": 1}])
        .mark_line(color=colour, strokeWidth=1.5, aria=False)
        .encode(x=x, y=alt.value(18)),
        _marks(rows).mark_point(**_marker(number, colour), aria=False).encode(x=x, y=alt.value(18)),
        _marks(rows)
        .mark_text(color=theme.MUTED, fontSize=11, aria=False)
        .encode(x=x, y=alt.value(5), text="layer:N"),
        _text(name, _LEFT, 16, fontSize=13, limit=-_LEFT - 10),
    ).properties(width=_WIDTH, height=20)


def _strip(profiles: Sequence[Profile], measure: Measure, height: int, last: bool) -> charts.Chart:
    labelled = {"title": charts.DEPTH, "format": ".2~f"}
    bare = {"title": None, "labels": False, "ticks": False, "domain": False}
    x = _depth({"values": [0, 0.25, 0.5, 0.75, 1], "grid": True, **(labelled if last else bare)})
    ticks = ".3~%" if measure.style.endswith("%") else ".3~r"
    y = alt.Y(
        "y:Q",
        title=None,
        scale={"domain": _range(profiles, measure), "nice": False},
        axis={"format": ticks, "tickCount": 2.5, "grid": True, "labelFontSize": 11},
    )
    layers = [
        _marks([{"y": 0}]).mark_rule(strokeWidth=0.75, aria=False).encode(y=y),
        _text(measure.title, _LEFT, height / 2 - 9, fontSize=15, fontWeight="bold"),
        _text(measure.about, _LEFT, height / 2 + 10, color=theme.MUTED),
    ]
    for number, profile in enumerate(profiles):
        colour = _MODEL_COLOURS[number] if len(profiles) > 1 else measure.colour
        marker = _marker(number, colour)
        rows = _rows(profile, measure)
        present = [row for row in rows if row["y"] is not None]
        line = height / 2 + 20 * number - 10 * (len(profiles) - 1)
        layers += [
            _marks([{}])
            .mark_point(**marker, aria=False)
            .encode(x=alt.value(_WIDTH + 22), y=alt.value(line)),
            _text(_peak(present), _WIDTH + 33, line, color=theme.INK if present else theme.MUTED),
        ]
        if not present:
            continue
        # A layer with no figure stays in the rows, so that it breaks the line.
        layers += [
            _marks(rows)
            .mark_area(color=colour, opacity=0.22, aria=False, clip=True)
            .encode(x=x, y="low:Q", y2="high:Q"),
            _marks(rows)
            .mark_line(color=colour, strokeWidth=2.25, strokeJoin="round", aria=False)
            .encode(x=x, y=y),
            _marks(present).mark_point(**marker).encode(x=x, y=y, description="about:N"),
        ]
    return alt.layer(*layers).properties(width=_WIDTH, height=height)


def _rows(profile: Profile, measure: Measure) -> list[dict[str, Any]]:
    page = next(part.page for part in profile.parts if part.name == measure.part)
    rows, layers = [], _layers(profile)
    for layer, figure in enumerate(profile.curves.get(measure.name, [])):
        shown = show(figure, measure.style)
        interval = f" (95% interval {shown.interval})" if shown.interval else ""
        about = f"{measure.title}, {profile.weights.label}, layer {layer}: {shown.text}{interval}"
        rows.append(
            {"layer": layer, "x": relative_depth(layer, layers), "text": shown.text}
            | {"y": figure.value, "low": figure.low, "high": figure.high}
            | {"about": describe(about, page)}
        )
    return rows


def _peak(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "Not shown"
    best = max(rows, key=lambda row: row["y"])
    tied = [str(row["layer"]) for row in rows if row["text"] == best["text"]]
    named = f"layer{'s' * (len(tied) > 1)} {', '.join(tied)}"
    where = named if len(tied) <= 3 else f"{len(tied)} layers"
    return f"Highest in {where}: {best['text']}"


def _range(profiles: Sequence[Profile], measure: Measure) -> list[float]:
    alike = [one for one in MEASURES if one is measure or one.scale == measure.scale != ""]
    figures: list[Estimate] = [
        figure for each in profiles for one in alike for figure in each.curves.get(one.name, [])
    ]
    ends = [0, *(end for one in figures for end in (one.value, one.low, one.high) if end)]
    return [min(ends), max(ends) * 1.08 if any(ends) else 1]


def _depth(axis: dict[str, Any] | None) -> Any:
    return alt.X("x:Q", scale={"domain": [0, 1], "nice": False, "padding": 10}, axis=axis)


def _marker(number: int, colour: str) -> dict[str, Any]:
    return {
        "shape": theme.SHAPES[number],
        "color": colour,
        "filled": True,
        "opacity": 1,
        "size": 44,
    }


def _marks(rows: list[dict[str, Any]]) -> charts.Chart:
    return alt.Chart({"values": rows})


def _text(text: str, x: float, y: float, **look: Any) -> charts.Chart:
    """At a place in pixels, from the strip's top left."""
    mark = _marks([{"text": text}]).mark_text(align="left", baseline="middle", aria=False, **look)
    return mark.encode(x=alt.value(x), y=alt.value(y), text="text:N")
