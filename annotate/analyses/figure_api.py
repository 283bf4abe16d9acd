"""An API route that gives its data as JSON or, given `?figure=name.svg`, one of its figures."""

from collections.abc import Callable, Iterable
from typing import Any

from django.http import Http404, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.access import Researchers
from annotate.figures import Figure, figure_response
from annotate.figures.figure import DOWNLOADS


def figure_parameter(*names: str) -> OpenApiParameter:
    files = [f"{name}.{form}" for name in names for form in DOWNLOADS]
    return OpenApiParameter("figure", str, enum=files, description="Get this file instead.")


def figure_responses(data: Any) -> dict[Any, Any]:
    files = {(200, kind.split(";")[0]): OpenApiTypes.BINARY for kind in DOWNLOADS.values()}
    return {(200, "application/json"): data, **files}


class WithFigures(APIView):
    permission_classes = [Researchers]

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    def answer(self, figures: Iterable[Figure], data: Callable[[], Any]) -> HttpResponseBase:
        if "figure" not in self.request.query_params:
            return Response(data())
        name, _, form = self.request.query_params["figure"].rpartition(".")
        for figure in figures:
            if figure.name == name:
                return figure_response(figure, form)
        raise Http404("There is no such figure, or nothing to draw in it yet.")
