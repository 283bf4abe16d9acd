"""Turning a `UserError` into a plain page or a plain API answer."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from rest_framework.response import Response

from mining.errors import UserError


class Conflict(UserError):
    """The request was sound, but the state of things has moved on. It is answered with 409."""


def _status(error: UserError) -> int:
    return 409 if isinstance(error, Conflict) else 400


class UserErrorMiddleware(MiddlewareMixin):
    """The last resort. A view with a form shows the error on the form, to keep what was typed."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, UserError):
            return None
        return render(request, "400.html", {"reason": str(error)}, status=_status(error))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    # Rendered without the request, since a refused host name makes it unusable.
    return HttpResponse(render_to_string("400.html"), status=400)


def api_exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler

    if isinstance(error, UserError):
        return Response({"detail": str(error)}, status=_status(error))
    return exception_handler(error, context)
