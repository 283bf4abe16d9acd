"""Every route that the product serves."""

import re
from collections.abc import Callable
from typing import NamedTuple

from django.contrib.admindocs.views import simplify_regex
from django.urls import URLResolver, get_resolver


class Route(NamedTuple):
    name: str
    pattern: str
    """With its parameters by name: /runs/<run_id>/."""
    view: Callable

    @property
    def address(self):
        """As a caller sees it: /runs/*/."""
        return re.sub(r"<\w+>", "*", self.pattern)


def routes(resolver=None, name="", prefix=""):
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = prefix + re.sub(r"<\w+:", "<", simplify_regex(str(entry.pattern)))[1:]
        if isinstance(entry, URLResolver):
            yield from routes(
                entry, f"{name}{entry.namespace}:" if entry.namespace else name, pattern
            )
        else:
            yield Route(f"{name}{entry.name}", f"/{pattern}", entry.callback)


def methods(route):
    if not hasattr(route.view, "cls"):
        return ["GET", "POST"]
    offered = getattr(route.view, "actions", None) or dir(route.view.cls)
    return [name.upper() for name in ("get", "post", "put", "patch", "delete") if name in offered]
