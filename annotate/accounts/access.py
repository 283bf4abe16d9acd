"""Who may do what: decorators for pages, and the same rules for the API."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from annotate.accounts.models import User

View = TypeVar("View", bound=Callable[..., Any])


def person(request: HttpRequest | Request) -> User:
    """Whoever is signed in. Only for views that anonymous visitors cannot reach."""
    return cast(User, request.user)


class _Rule(BasePermission):
    attribute: str
    message: str

    def has_permission(self, request: HttpRequest | Request, view: Any) -> bool:
        return getattr(request.user, self.attribute, False)

    @classmethod
    def guard(cls, view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if not cls().has_permission(request, view):
                raise PermissionDenied(cls.message)
            return view(request, *args, **kwargs)

        return cast(View, guarded)


class Admins(_Rule):
    attribute = "is_admin"
    message = "Only admins can do this."


class Researchers(_Rule):
    attribute = "is_researcher"
    message = "Only researchers and admins can do this."


class ResearchersReadAdminsWrite(_Rule):
    message = "Researchers can read this, and admins can change it."

    def has_permission(self, request: HttpRequest | Request, view: Any) -> bool:
        rule = Researchers() if request.method in SAFE_METHODS else Admins()
        return rule.has_permission(request, view)


admins = Admins.guard
researchers = Researchers.guard
researchers_read_admins_write = ResearchersReadAdminsWrite.guard
