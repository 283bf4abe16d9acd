"""The kinds of chart that the product draws, so that they all look alike.

A `style` is a number format that Python and Vega both read, such as `.0%` or `.2f`. Names are
drawn from a list by their number, never used as data: Vega keys plain objects by data values, and
a token such as "constructor" would leave the chart blank.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle
from math import isfinite
from typing import Any

import altair as alt

from annotate.figures.drawing import describe, printable
from annotate.figures.series import Series
from annotate.figures.table import show
from annotate.figures.theme import INK, MUTED, PALETTE, PAPER, SHAPES
from annotate.stats.estimate import Estimate

Chart = Any
Range = tuple[float, float]

WIDTH = 640
HEIGHT = 280
DEPTH = "Relative depth"
# Stands for a dashed line in a legend.
_DASHES = "M-1.5,-.2h1.2v.4h-1.2ZM.3,-.2h1.2v.4h-1.2Z"


def lines(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    style: str = ".0%",
    *,
    domain: Range | None = None,
    log: bool = False,
    rule: float | None = None,
    width: int = WIDTH,
    height: int = HEIGHT,
    legend: bool = True,
) -> Chart:
    """Curves along a numeric axis, each with its own colour and marker, and its interval's band."""
    rows = _rows(series, style, lambda x: f"{x_title} {x:.3g}")
    places = sorted({row["x"] for row in rows}) or [0]
    depth = x_title.startswith(DEPTH)
    whole = not depth and all(float(place).is_integer() for place in places)
    x = alt.X(
        "x:Q",
        title=x_title,
        scale={
            "domain": [0, 1] if depth else [places[0], places[-1]],
            "nice": False,
            "padding": 12,
        },
        axis={"values": places, "format": "d", "labelOverlap": True, "labelSeparation": 6}
        if whole
        else {"tickCount": 5},
    )
    y = _value_channel(alt.Y, y_title, style, domain, log)
    colour = _colour(series, width, legend)
    markers = cycle(SHAPES)
    shape = alt.Shape(
        "series:N",
        scale=_by_series([_DASHES if one.reference else next(markers) for one in series]),
        legend=_legend(series, width) if legend else None,
    )
    own = _data([row for row in rows if not row["reference"]])
    other = _data([row for row in rows if row["reference"]])
    marks = {"x": x, "y": y, "color": colour}
    bands, interval = _bands(rows), {"x": x, "y": "low:Q", "y2": "high:Q", "color": colour}
    layers = [
        _data([row for band in bands if len(band) > 1 for row in band])
        .mark_area(opacity=0.14, aria=False, clip=True)
        .encode(**interval, detail="band:N"),
        _data([band[0] for band in bands if len(band) == 1])
        .mark_rule(opacity=0.2, strokeWidth=8, aria=False, clip=True)
        .encode(**interval),
        other.mark_line(strokeDash=[5, 4], strokeWidth=1.5, aria=False).encode(**marks),
        own.mark_line(strokeWidth=2.25, strokeJoin="round", aria=False).encode(**marks),
        other.mark_point(filled=True, size=16, opacity=1).encode(**marks, description="about:N"),
        own.mark_point(filled=True, size=62, opacity=1).encode(
            **marks, shape=shape, description="about:N"
        ),
    ]
    if rule is not None:
        layers.insert(0, _data([{"y": rule}]).mark_rule(aria=False).encode(y=y))
    return alt.layer(*layers).properties(width=width, height=height)


def stacked_bars(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    style: str = ".0%",
    *,
    domain: Range | None = (0, 1),
    notes: Sequence[str] = (),
    beside: Sequence[Series] = (),
    sides: str = "",
    width: int = WIDTH,
    height: int = HEIGHT,
    legend: bool = True,
) -> Chart:
    """A bar for each x, with the first series at its foot. `notes` go above the bars.

    `beside` are the same series estimated another way. They make a paler bar to the right of each,
    and `sides` says so under the axis.
    """
    names, rows = _banded_rows(series, x_title, style)
    rows = [row | {"side": 0} for row in rows]
    rows += [row | {"side": 1} for row in _banded_rows(beside, x_title, style)[1]]
    x = _band_channel(alt.X, "place:O", names, f"{x_title}. {sides}" if sides else x_title)
    chart = (
        _data(rows)
        .mark_bar(stroke=PAPER, strokeWidth=0.75)
        .encode(
            x=x,
            y=_value_channel(alt.Y, y_title, style, domain),
            color=_colour(series, width, legend, "square"),
            order="series:Q",
            description="about:N",
        )
    )
    if beside:
        paler = alt.FillOpacity("side:N", scale=_by_series([1, 0.6]), legend=None)
        chart = chart.encode(xOffset="side:N", fillOpacity=paler)
    above = _data([{"place": place, "note": note} for place, note in enumerate(notes)])
    text = above.mark_text(baseline="bottom", dy=-4, color=MUTED, fontSize=11, aria=False)
    chart += text.encode(x=x, y=alt.value(0), text="note:N")
    return chart.properties(width=width, height=height)


def bars(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    style: str = ".0%",
    *,
    domain: Range | None = None,
    horizontal: bool = False,
    label_width: int = 240,
    width: int = WIDTH,
    height: int | None = None,
) -> Chart:
    """Bars side by side, with whiskers for intervals. Long names want `horizontal`."""
    names, rows = _banded_rows(series, x_title, style)
    along, across = ("y", "x") if horizontal else ("x", "y")
    channel = {"x": alt.X, "y": alt.Y}
    # A browser that lacks the measured font draws wider, and would cut off a long name's start.
    longest = max((len(str(name)) for name in names), default=0) if horizontal else 0
    room = min(6.2 * longest, 1.15 * label_width)
    place = {
        along: _band_channel(
            channel[along], "place:O", names, x_title, limit=label_width, room=room
        ),
        f"{along}Offset": {"field": "series", "type": "nominal"},
    }
    filled = _data(rows).mark_bar(stroke=PAPER, strokeWidth=0.75)
    whiskers = _data([row for row in rows if row["low"] is not None])
    chart = filled.encode(
        **place,
        **{across: _value_channel(channel[across], y_title, style, domain)},
        color=_colour(series, width, True, "square"),
        description="about:N",
    ) + whiskers.mark_rule(color=INK, strokeWidth=1.25, aria=False).encode(
        **place, **{across: "low:Q", f"{across}2": "high:Q"}
    )
    natural = len(names) * (10 + 16 * len(series)) if horizontal else HEIGHT
    return chart.properties(width=width, height=height or natural)


def points(series: Series, title: str, style: str, *, domain: Range) -> Chart:
    """A row for each x, with a point and its whisker: for an axis that does not start at 0."""
    names, rows = _banded_rows([series], "", style)
    place = _band_channel(alt.Y, "place:O", names, "")
    marks = _data(rows).mark_point(filled=True, size=70, opacity=1, color=PALETTE[0])
    whiskers = _data([row for row in rows if row["low"] is not None])
    value = _value_channel(alt.X, title, style, domain)
    chart = marks.encode(y=place, x=value, description="about:N") + whiskers.mark_rule(
        color=INK, strokeWidth=1.25, aria=False
    ).encode(y=place, x="low:Q", x2="high:Q")
    return chart.properties(width=WIDTH * 2 // 3, height=40 * len(names))


def heat_map(
    values: Sequence[Sequence[float | None]],
    columns: Sequence[object],
    rows: Sequence[object],
    x_title: str,
    y_title: str,
    value_title: str,
    style: str = ".2f",
    *,
    domain: Range | None = None,
    diverging: bool = False,
    link: Callable[[int, int], str] | None = None,
    numbers: bool = False,
    cell: tuple[int, int] = (32, 26),
) -> Chart:
    """`values[row][column]`, top row first. `link(row, column)` gives a cell's address."""
    cells: list[dict[str, Any]] = [
        {"row": i, "column": j, "y": value, "text": show(value, style).text}
        for i, row in enumerate(values)
        for j, value in enumerate(row)
        if value is not None and isfinite(value)
    ]
    present = [value for row in values for value in row if value is not None and isfinite(value)]
    reach = max(map(abs, present), default=0) or 1
    low, high = domain or ((-reach, reach) if diverging else (min([0, *present]), reach))
    for entry in cells:
        i, j = entry["row"], entry["column"]
        about = f"{y_title} {rows[i]}, {x_title.lower()} {columns[j]}: {entry['text']}"
        entry["about"] = describe(about, link(i, j) if link else None)
        level = (entry["y"] - low) / (high - low)
        entry["ink"] = "#fff" if (abs(level - 0.5) > 0.33 if diverging else level < 0.5) else "#000"
    grid = _data(cells).encode(
        x=_band_channel(alt.X, "column:O", columns, x_title, 0, angle=_slant(columns, cell[0])),
        y=_band_channel(alt.Y, "row:O", rows, y_title, 0),
    )
    width, height = cell[0] * len(columns), cell[1] * len(rows)
    chart = grid.mark_rect(stroke=PAPER, strokeWidth=1).encode(
        color=alt.Color(
            "y:Q",
            title=value_title,
            scale={"scheme": "blueorange" if diverging else "viridis", "domain": [low, high]},
            legend={"orient": "right", "titleOrient": "right", "format": style, "tickCount": 4}
            | {"gradientLength": max(min(height, 220), 90)},
        ),
        description="about:N",
    )
    if numbers:
        ink = alt.Fill("ink:N", scale=None)
        chart += grid.mark_text(aria=False).encode(text="text:N", fill=ink)
    return chart.properties(width=width, height=height)


def panels(charts: dict[str, Chart], columns: int = 2, *, shared_legend: bool = False) -> Chart:
    """Charts in a grid, each under its title. A shared legend needs the same series in each."""
    titled = [chart.properties(title=title) for title, chart in charts.items()]
    resolve: Any = "shared" if shared_legend else "independent"
    grid = alt.concat(*titled, columns=columns, spacing=32)
    return grid.resolve_scale(color=resolve, shape=resolve, x="independent", y="independent")


def _data(rows: list[dict[str, Any]]) -> Chart:
    # A plain dictionary spares Altair from checking every row against its schema.
    return alt.Chart({"values": rows})


def _rows(series: Sequence[Series], style: str, name: Callable[[Any], str]) -> list[dict[str, Any]]:
    rows = []
    for number, one in enumerate(series):
        for place, (x, y) in enumerate(zip(one.x, one.y, strict=True)):
            estimate = y if isinstance(y, Estimate) else Estimate(y)
            if estimate.value is None or not isfinite(estimate.value):
                continue
            shown = show(estimate, style)
            about = f"{one.label}, {name(x)}: {shown.text}"
            if shown.interval:
                about += f" (95% interval {shown.interval})"
            rows.append(
                {"series": number, "x": x, "y": estimate.value, "reference": one.reference}
                | {"low": estimate.low, "high": estimate.high, "place": place}
                | {"about": describe(about, one.links[place] if one.links else None)}
            )
    return rows


def _banded_rows(
    series: Sequence[Series], x_title: str, style: str
) -> tuple[list[object], list[dict[str, Any]]]:
    """Bands go by position when all series have the same x, so that two may share a name."""
    same = all(list(one.x) == list(series[0].x) for one in series)
    every: list[object] = [x for one in (series[:1] if same else series) for x in one.x]
    names = every if same else list(dict.fromkeys(every))
    numbered = [
        Series(
            one.label,
            range(len(names)) if same else [names.index(x) for x in one.x],
            one.y,
            links=one.links,
        )
        for one in series
    ]
    rows = _rows(numbered, style, lambda place: f"{x_title.lower()} {names[place]}".strip())
    return names, [row | {"place": row["x"]} for row in rows]


def _bands(rows: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Unbroken runs of points with intervals, so that no band passes over a point with none."""
    runs = defaultdict(list)
    for count, row in enumerate(row for row in rows if row["low"] is not None):
        run = f"{row['series']}:{row['place'] - count}"
        runs[run].append(row | {"band": run})
    return list(runs.values())


def _names(names: Sequence[object]) -> str:
    # Even as a string in an expression, "constructor" stops Vega, so each travels behind a dot.
    listed = json.dumps([f".{printable(str(name))}" for name in names])
    return f"slice({listed}[datum.value], 1)"


def _slant(names: Sequence[object], room: int) -> int:
    return -45 if any(len(str(name)) * 7 > room for name in names) else 0


def _band_channel(
    channel: Any,
    field: str,
    names: Sequence[object],
    title: str,
    padding: float = 0.18,
    angle: int = 0,
    limit: int = 240,
    room: float = 0,
) -> Any:
    axis = {"labelExpr": _names(names), "ticks": False, "domain": False, "labelAngle": angle}
    axis |= {"labelLimit": limit, "minExtent": room}
    if all(isinstance(name, int) for name in names):
        axis |= {"labelOverlap": True, "labelSeparation": 4}
    scale = {"domain": list(range(len(names))), "padding": padding}
    return channel(field, title=title or None, scale=scale, axis=axis)


def _value_channel(
    channel: Any, title: str, style: str, domain: Range | None, log: bool = False
) -> Any:
    scale: dict[str, Any] = {"type": "log"} if log else {}
    if domain:
        scale |= {"domain": list(domain), "zero": False}
    # Ticks are round numbers, so they take only as many digits as they need.
    ticks = ".4~%" if style.endswith("%") else ",.6~r"
    axis = {"format": ticks, "tickCount": 5, "grid": True}
    return channel("y:Q", title=title or None, scale=scale, axis=axis)


def _by_series(values: Sequence[str | float]) -> dict[str, Any]:
    return {"domain": list(range(len(values))), "range": list(values)}


def _legend(series: Sequence[Series], width: int) -> dict[str, Any] | None:
    if len(series) < 2:
        return None
    labels = [one.label for one in series]
    fits = sum(6.2 * len(label) + 34 for label in labels) <= width
    columns = len(labels) if fits else max(int(width // (6.2 * max(map(len, labels)) + 34)), 1)
    return {"title": None, "labelExpr": _names(labels), "columns": columns, "symbolOpacity": 1}


def _colour(series: Sequence[Series], width: int, legend: bool, symbol: str = "") -> Any:
    taken = {one.colour for one in series}
    free = [colour for colour in PALETTE if colour not in taken] or list(PALETTE)
    spare = cycle(free)
    colours = [one.colour or next(spare) for one in series]
    shown = _legend(series, width) if legend else None
    if shown and symbol:
        shown |= {"symbolType": symbol, "symbolStrokeWidth": 0, "symbolSize": 150, "offset": 24}
    return alt.Color("series:N", scale=_by_series(colours), legend=shown)
