"""`/healthz`, for load balancers and container health checks."""

import os

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from annotate.runs.models import Queue, Worker


@login_not_required
@never_cache
@require_safe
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
