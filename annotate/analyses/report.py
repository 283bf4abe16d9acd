"""What an analysis's page and its API routes are both made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from annotate.figures import Figure, Table, figure_response


@dataclass(frozen=True)
class Report:
    finding: str
    """One plain sentence on what this result shows."""
    figures: Sequence[Figure]
    context: Mapping[str, Any] = field(default_factory=dict)
    """For the template, beside `job`, `result`, `finding` and `figures`."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """Tables that have no chart. The page offers each as CSV at `?table=<name>`."""

    def download(self, name: str, form: str) -> HttpResponse:
        for figure in self.figures:
            if figure.name == name:
                return figure_response(figure, form)
        if name not in self.tables or form != "csv":
            raise Http404("This analysis has no such figure or table.")
        response = HttpResponse(self.tables[name].csv(), content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = content_disposition_header(True, f"{name}.csv") or ""
        return response
