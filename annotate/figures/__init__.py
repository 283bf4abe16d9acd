"""A chart with its table and downloads, drawn on the server. Every page with a chart uses this.

A view builds its Figures and returns `render_with_figures(request, template, context, figures)`.
The template loads the `figures` tags and places each one with `{% figure figures.name %}`.
"""

from annotate.figures.figure import Figure, figure_response, render_with_figures
from annotate.figures.series import Series, relative_depth, series_table
from annotate.figures.table import Column, Link, Table

__all__ = [
    "Column",
    "Figure",
    "Link",
    "Series",
    "Table",
    "figure_response",
    "relative_depth",
    "render_with_figures",
    "series_table",
]
