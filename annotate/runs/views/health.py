"""`/healthz`, for load balancers and container health checks, and other routes in an outage."""

import os
import sys

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.log import log_response
from django.views import defaults
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from annotate.runs.engine.outages import is_outage
from annotate.runs.models import Queue, Worker
from annotate.web.reveals import reveals_nothing


@login_not_required
@never_cache
@require_safe
@reveals_nothing
def healthz(request: HttpRequest) -> JsonResponse:
    """503 without the database. People can label with no worker, broker or file store."""
    try:
        workers = Worker.objects.alive().filter(queue=Queue.JOBS).count()
    except Error:
        return JsonResponse({"status": "unavailable", "database": False}, status=503)
    writable = os.access(settings.KEYLORE_FILES, os.W_OK)
    return JsonResponse({"status": "ok", "database": True, "files": writable, "workers": workers})


class HealthMiddleware(MiddlewareMixin):
    """Answers before a sign-in is looked up in the database, or an unlisted host is refused.

    Load balancers ask by IP address.
    """

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        return healthz(request) if request.path_info == "/healthz" else None


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it while it handles any uncaught error, from a view or from middleware."""
    error = sys.exception()
    if not (isinstance(error, Error) and is_outage(error)):
        return defaults.server_error(request)
    news = "The database cannot be reached just now. Try again in a moment."
    response = (
        JsonResponse({"detail": news}, status=503)
        if request.path_info.startswith("/api/")
        # Rendered without the request, since who is signed in is kept in the database.
        else HttpResponse(render_to_string("503.html", {"news": news}), status=503)
    )
    response["Retry-After"] = "5"
    # Django logs a response only once, so this line takes the traceback's place.
    reason = str(error).partition("\n")[0]
    log_response("The database cannot be used: %s", reason, response=response, request=request)
    return response
