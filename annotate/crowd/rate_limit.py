"""How often a link may be followed. Each web process counts for itself, in its memory."""

from django.core.cache import cache
from django.http import HttpRequest

from annotate.crowd.models import StudyLink

A_MINUTE = 300
"""Visits, and as many forms, for one link from one address. A whole crowd may share an address."""


def is_too_many(request: HttpRequest, link: StudyLink | None) -> bool:
    """Count it. Unknown secrets count apart, so guessing keeps nobody out from behind a proxy."""
    name = f"crowd:{link and link.pk}:{request.method == 'POST'}:{request.META.get('REMOTE_ADDR')}"
    cache.add(name, 0, timeout=60)
    try:
        return cache.incr(name) > A_MINUTE
    except ValueError:
        return False  # The minute ended between the two calls.
