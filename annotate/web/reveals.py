"""How a view declares what it reveals. Every view does, and `studies.blinding` enforces it.

    @researchers
    @reveals(study_results)
    def agreement(request, study_id): ...

The decorator goes last, so that a role is checked before anyone is asked to give up being blind.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

from django.db.models import Model
from django.dispatch import Signal
from django.http import HttpRequest
from rest_framework.request import Request

View = TypeVar("View", bound=Callable[..., Any])
AnyRequest = HttpRequest | Request
Shown = Callable[..., Iterable[Model]]
"""From a request and its route's parameters: a study for its results, a job for its keys."""

about_to_reveal = Signal()
"""Sent with `request` and `shown`. The guard, in an app above this one, raises to refuse."""

_PLAIN_HANDLERS = {
    *("get", "post", "put", "patch", "delete"),
    *("list", "retrieve", "create", "update", "partial_update", "destroy"),
}


def reveals(shown: Shown, *, check_again: bool = False) -> Callable[[View], View]:
    """On a page or an API method that shows a key's place, a decoy or other people's answers.

    `check_again` guards the finished response too, where what is shown can grow while it is read.
    """

    def declare(view: View) -> View:
        @wraps(view)
        def guarded(*args: Any, **parameters: Any) -> Any:
            request = next(each for each in args if isinstance(each, AnyRequest))
            about_to_reveal.send(None, request=request, shown=list(shown(request, **parameters)))
            response = view(*args, **parameters)
            if check_again:
                now = list(shown(request, **parameters))
                about_to_reveal.send(None, request=request, shown=now)
            return response

        guarded.reveals = shown  # type: ignore[attr-defined]
        return cast(View, guarded)

    return declare


def nothing(request: AnyRequest, **parameters: Any) -> Iterable[Model]:
    return ()


def reveals_nothing(view: View) -> View:
    """On what a blind rater may see. On a class it covers no `@action`, and no subclass."""
    view.reveals = nothing  # type: ignore[attr-defined]
    return view


def declaration(view: Callable[..., Any], method: str) -> Shown | None:
    """What a route's view says that it reveals by an HTTP method, or None if it does not say."""
    found = getattr(view, "reveals", None)
    if found is None and (api := getattr(view, "cls", None)):
        name = getattr(view, "actions", {}).get(method.lower(), method.lower())
        found = getattr(getattr(api, name), "reveals", None)
        if found is None and name in _PLAIN_HANDLERS:
            found = vars(api).get("reveals")
    return found
