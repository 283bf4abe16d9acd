"""Keeping participants to their own work. A route that is not named here is closed to them."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from annotate.crowd.models import ENDINGS, Participant

_OPEN = {
    *("crowd:arrive", "crowd:return", "crowd:way", "accounts:sign-in", "accounts:sign-out"),
    *("accounts:join", "runs:healthz", "api-schema", "api-docs"),
    *(f"api:labelling:study-{name}" for name in ("list", "detail", "guideline", "progress")),
    *(f"api:labelling:assignment-{name}" for name in ("list", "detail", "draft", "submit", "skip")),
    "api:labelling:study-claim",
}
_UNTIL_THE_END = {f"labelling:{name}" for name in ("screen", "assignment", "guideline", "history")}
_STARTS = {"home", "labelling:home", "labelling:done"}


class FenceMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        route = request.resolver_match.view_name if request.resolver_match else ""
        if route in _OPEN or not getattr(request.user, "is_participant", False):
            return None
        if route in _UNTIL_THE_END:
            ended = Participant.objects.filter(member__user=request.user.pk, stage__in=ENDINGS)
            return redirect("crowd:way") if ended.exists() else None
        if route in _STARTS:
            return redirect("crowd:way")
        raise PermissionDenied("This is not part of the study that you joined.")
