"""The look of every chart: made for white paper, and recoloured by figures.css on a dark page."""

from typing import Any

# figures.css matches these five by value.
INK = "#1f2428"
MUTED = "#596068"
GRID = "#e6e4df"
PAPER = "#ffffff"
NEUTRAL = "#cfcfcc"

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
SKY = "#56b4e9"
RED = "#d55e00"
GREY = "#8a8f94"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, "#c7b800")
CATEGORY_COLOURS = {"shallow": BLUE, "both": GREEN, "semantic": ORANGE, "not-covered": NEUTRAL}
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")

_TITLE = {"titleColor": INK, "titleFontSize": 13, "titleFontWeight": "normal"}
CONFIG: dict[str, Any] = {
    # The renderer measures text in Liberation Sans, which has the widths of the other two.
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": PAPER,
    "padding": 8,
    "view": {"stroke": None},
    "axis": _TITLE
    | {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "labelPadding": 5,
        "labelLimit": 240,
        "titlePadding": 10,
        "gridColor": GRID,
        "domainColor": MUTED,
        "tickColor": MUTED,
        "tickSize": 4,
    },
    "axisX": {"grid": False, "labelAngle": 0},
    "axisY": {"domain": False, "ticks": False},
    "legend": _TITLE
    | {
        "orient": "top",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 420,
        "columnPadding": 16,
        "offset": 14,
        "gradientThickness": 12,
        "gradientStrokeWidth": 0,
    },
    "header": _TITLE | {"labelColor": INK, "labelFontSize": 13},
    "title": {
        "color": INK,
        "subtitleColor": MUTED,
        "fontSize": 14,
        "anchor": "start",
        "frame": "group",
        "offset": 10,
    },
    "text": {"color": INK, "fontSize": 12},
    "rule": {"color": MUTED},
    "range": {"category": list(PALETTE)},
}
