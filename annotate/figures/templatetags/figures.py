"""Tags that place a figure or a table on a page."""

from typing import Any

from django import template

from annotate.figures import Figure, Table
from annotate.figures.figure import DOWNLOADS, LINKED

register = template.Library()


@register.inclusion_tag("figures/figure_head.html")
def figure_head() -> dict[str, Any]:
    """For the `head` block of any page with a figure or a table."""
    return {}


@register.inclusion_tag("figures/figure.html", takes_context=True)
def figure(context: template.Context, shown: Figure, open_table: bool = False) -> dict[str, Any]:
    # A static site has no server to ask, so it draws the figure now and says where its files are.
    if place := context.get("place_figure"):
        return {"figure": shown, "open_table": open_table, **place(shown)}
    query = context["request"].GET.copy()

    def address(form: str) -> str:
        query["figure"] = f"{shown.name}.{form}"
        return f"?{query.urlencode()}"

    return {
        "figure": shown,
        "picture": address(LINKED),
        "downloads": {form: address(form) for form in DOWNLOADS},
        "open_table": open_table,
    }


@register.inclusion_tag("figures/table.html")
def data_table(table: Table, label: str) -> dict[str, Any]:
    return {"columns": table.columns, "rows": table.shown_rows(), "label": label}
