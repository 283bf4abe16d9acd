"""A figure, and the responses that carry it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from annotate.figures import drawing
from annotate.figures.table import Table

DOWNLOADS = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv; charset=utf-8"}
# The SVG that a page draws. Its marks are links, which would lead nowhere from a saved file.
LINKED = "linked"


@dataclass(frozen=True)
class Figure:
    name: str
    """Unique on its page, in lower case with underscores. It names the downloads too."""
    title: str
    caption: str
    table: Table
    chart: Callable[[], Any]
    """Makes the Altair chart. It is called only when the picture itself is asked for."""
    wide: bool = False
    """Let the picture grow to the page's full width."""
    csv_table: Table | None = None
    """What the CSV holds, where it needs more than the page shows."""


def figure_response(figure: Figure, form: str) -> HttpResponse:
    """The figure as `svg`, `png` or `csv`."""
    if form == "csv":
        content = (figure.csv_table or figure.table).csv()
    elif form == "png":
        content = drawing.png(figure.chart())
    elif form in ("svg", LINKED):
        content = drawing.svg(figure.chart(), figure.title, links=form == LINKED)
    else:
        raise Http404(f"A figure comes as {', '.join(DOWNLOADS)}.")
    response = HttpResponse(content, content_type=DOWNLOADS.get(form, DOWNLOADS["svg"]))
    if form in DOWNLOADS:
        disposition = content_disposition_header(True, f"{figure.name}.{form}")
        response["Content-Disposition"] = disposition or ""
    response["Cache-Control"] = "private, no-store"
    return response


def render_with_figures(
    request: HttpRequest, template: str, context: Mapping[str, Any], figures: Iterable[Figure]
) -> HttpResponse:
    """The page or, given `?figure=name.svg`, one of its figures.

    A figure is fetched from its own page's address, so it has the page's filters and permissions,
    and the page never waits for a drawing. The template gets `figures`, by name.
    """
    by_name = {figure.name: figure for figure in figures}
    if "figure" not in request.GET:
        return render(request, template, {**context, "figures": by_name})
    name, _, form = request.GET["figure"].rpartition(".")
    if name not in by_name:
        raise Http404("This page has no such figure.")
    return figure_response(by_name[name], form)
