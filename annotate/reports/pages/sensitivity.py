"""The figure of a report's page on other ways of counting."""

from urllib.parse import urlencode

from django.urls import reverse

from annotate.figures import Column, Figure, Link, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.pages.parts import SHARE, address, count_of
from annotate.reports.selection import Selection
from annotate.reports.sensitivity import Sensitivity, Shift
from annotate.scheme import CATEGORY_NAMES
from annotate.studies.models import Study

_POINTS = "+.1f"
_COLUMNS = [
    *(Column("Shallow only", SHARE), Column("Semantic only", SHARE)),
    *(Column("Trend ρ", ".2f"), Column("p", ".4f")),
    *(Column("Shallow moves by", _POINTS), Column("Semantic moves by", _POINTS)),
    *(Column("Largest move in a layer", ".1f"), Column("That layer", "d")),
]


def figures(study: Study, result: Sensitivity, selection: Selection) -> list[Figure]:
    if not result.variants:
        return []
    page, unit = reverse("reports:results", args=[study.pk]), result.main.unit
    source = selection.source_name
    own = "The study’s own result" + " (model-labelled)" * selection.model_labelled
    names = [own, *(one.label for one in result.variants)]
    links = [address("results", study.pk, selection)]
    links += [f"{page}?{urlencode(one.query)}" for one in result.variants]
    results = [result.main, *(one.distribution for one in result.variants)]
    shifts = [None, *(one.shift for one in result.variants)]
    series = [
        Series(
            CATEGORY_NAMES[category],
            names,
            [one.overall.of(category) for one in results],
            theme.CATEGORY_COLOURS[category],
            links=links,
        )
        for category in ("shallow", "semantic")
    ]
    rows: list[list[Cell]] = [
        [
            *(Link(name, link), one.overall.keys, one.overall.shallow, one.overall.semantic),
            *(one.trend.rho, one.trend.p_value, *_moves(shift)),
        ]
        for name, link, one, shift in zip(names, links, results, shifts, strict=True)
    ]
    return [
        Figure(
            "sensitivity",
            "The result under each way of counting" + (source and f": {source}"),
            f"Shares over all layers, with 95% intervals over {unit}s. Select a bar for that "
            "variant’s whole report. Moves are in percentage points from the study’s own result, "
            f"on the {unit}s that both have; the largest is of any category in any one layer. "
            f"The trend’s p cannot fall below {1 / (result.main.trend.permutations + 1)}.",
            Table([Column("Computed from"), count_of(unit), *_COLUMNS], rows),
            lambda: charts.bars(
                series, "", "Share of prefixes", SHARE, horizontal=True, label_width=420, width=680
            ),
            wide=True,
        )
    ]


def _moves(shift: Shift | None) -> list[Cell]:
    if shift is None:
        return [None] * 4
    layer = shift.largest_layer if shift.largest else None
    return [100 * shift.shallow, 100 * shift.semantic, 100 * shift.largest, layer]
