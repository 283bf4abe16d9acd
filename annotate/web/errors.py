"""Turning an error into a plain page or, in the API, always into JSON."""

from typing import Any

from django.conf import settings
from django.core import exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from rest_framework.response import Response

from mining.errors import UserError

_BY_STATUS = {
    404: "There is no such route. /api/docs/ lists them, and most end in a slash.",
    500: "Something went wrong on the server. Its log says what.",
}


class Conflict(UserError):
    """The request was sound, but the state of things has moved on. It is answered with 409."""


def is_api(path: str) -> bool:
    return path.startswith("/api/") and not path.startswith("/api/docs/")


def _status(error: UserError) -> int:
    return 409 if isinstance(error, Conflict) else 400


def refusal(request: HttpRequest, error: UserError) -> HttpResponse:
    if is_api(request.path_info):
        return JsonResponse({"detail": str(error)}, status=_status(error))
    return render(request, "400.html", {"reason": str(error)}, status=_status(error))


class UserErrorMiddleware(MiddlewareMixin):
    """The last resort. A view with a form shows the error on the form, to keep what was typed."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return refusal(request, error) if isinstance(error, UserError) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # Django's is blank, and signing in leads to it when a button met an ended session.
        if response.status_code == 405 and not is_api(request.path_info):
            response.content = render_to_string("405.html", request=request)
        return response


class JsonErrorsMiddleware(MiddlewareMixin):
    """Django and its middleware refuse some requests with a page, before or after DRF has them."""

    def process_response(self, request: HttpRequest, response: Any) -> HttpResponseBase:
        status, kind = response.status_code, response.get("Content-Type", "")
        if status >= 400 and is_api(request.path_info) and "json" not in kind:
            detail = _BY_STATUS.get(status, f"{response.reason_phrase}.")
            response.content = JsonResponse({"detail": detail}).content
            response["Content-Type"] = "application/json"
            response["Content-Length"] = len(response.content)
        return response  # type: ignore[no-any-return]


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    reason = _why_unreadable(exception)
    if is_api(request.path_info):
        return JsonResponse({"detail": reason}, status=400)
    # Rendered without the request, since a refused host name makes it unusable.
    return HttpResponse(render_to_string("400.html", {"reason": reason}), status=400)


def _why_unreadable(error: Exception) -> str:
    match error:
        case exceptions.RequestDataTooBig():
            most = (settings.DATA_UPLOAD_MAX_MEMORY_SIZE or 0) / 2**20
            return f"The request is too large. Apart from its files, it may be {most:g} MB at most."
        case exceptions.TooManyFieldsSent():
            return f"A request may have {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields at most."
        case exceptions.TooManyFilesSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FILES or 0
            return f"A request may have {most:,} files at most. Pack them into one zip."
        case exceptions.DisallowedHost():
            return (
                "Keylore does not know the address by which you reached it. Its operator must set "
                "KEYLORE_PUBLIC_URL to that address."
            )
    return "The request could not be read."


def api_exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler

    if isinstance(error, UserError):
        return Response({"detail": str(error)}, status=_status(error))
    return exception_handler(error, context)
