"""What the pages of a report share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import wrap
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from annotate.figures import Column, Figure, Series, Table, theme
from annotate.reports.distribution import LayerShares
from annotate.reports.selection import Selection
from annotate.scheme import CATEGORY_NAMES

WITHOUT_PATTERNS = ("questions", "keys", "paper")
"""The pages that a study of questions only has."""
SHARE = ".1%"
SHARE_COLUMNS = [Column(name, SHARE) for name in CATEGORY_NAMES.values()]
LAYER = Column("Layer", "d")
KEYS = Column("Keys", ",")
DEPTH = Column("Relative depth", ".2f")
# None is the colour of a category, which has a meaning on the same pages.
TASK_COLOURS = {"": theme.SKY, "random_direction": theme.PINK, "random_prefixes": theme.GREY}


def count_of(unit: str) -> Column:
    return Column(f"{unit.capitalize()}s", ",")


def address(page: str, study_id: int, selection: Selection, **filters: Any) -> str:
    """A page of a study's report that keeps to the same answers."""
    query = urlencode(selection.query() | filters, doseq=True)
    return reverse(f"reports:{page}", args=[study_id]) + (f"?{query}" if query else "")


def keys_address(study_id: int, selection: Selection) -> Callable[..., str]:
    return lambda **filters: address("keys", study_id, selection, **filters)


def depth_series(
    label: str,
    layers: Sequence[LayerShares],
    category: str,
    keys: Callable[..., str],
    colour: str | None = None,
) -> Series:
    """One category's share on relative depth. Each point leads to its keys."""
    return Series(
        label,
        [layer.depth for layer in layers],
        [layer.of(category) for layer in layers],
        colour,
        links=[keys(layer=layer.layer, category=category) for layer in layers],
    )


def stamped(figure: Figure, selection: Selection) -> Figure:
    """A file that leaves the page must still say its source, or how it was recomputed."""
    if selection == Selection() and not selection.source_name:
        return figure
    about = selection.describe()
    table = Table(
        [*figure.table.columns, Column("Computed from")],
        [[*row, about] for row in figure.table.rows],
    )
    lines = wrap(f"Computed from: {about}", 90, break_on_hyphens=False)
    title = {"text": lines, "orient": "bottom", "fontWeight": "normal", "fontSize": 12}
    return replace(figure, csv_table=table, chart=lambda: figure.chart().properties(title=title))
