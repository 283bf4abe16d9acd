"""Options that a request gives and nothing reads, which must not be dropped in silence.

One that is nearly the name of an option left at its default is refused, since the result would be
wrong. Others are only pointed out, since scripts may send back fields that they were sent.
"""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from annotate.web.errors import refusal
from mining.errors import UserError
from mining.storable import storable

HEADER = "Keylore-Ignored"
_NOTICE_PLACE = b"<!-- ignored options -->"
_LIKENESS = 0.72
"""`status` for `state` is 0.73 alike, and `id` for `aids` 0.67."""
_MOST_NAMES, _LONGEST_NAME = 10, 60


def set_aside(request: HttpRequest, given: Collection[str], known: Iterable[str]) -> None:
    """Refuse a misspelt option among `given`, and have the response name other unknown ones."""
    known = set(known)
    ignored: list[str] = vars(request).setdefault("ignored_options", [])
    unknown = [name[:_LONGEST_NAME] for name in given if name not in known and name not in ignored]
    for name in unknown[: _MOST_NAMES - len(ignored)]:
        if meant := get_close_matches(name.lower(), known.difference(given), 1, _LIKENESS):
            raise UserError(f"There is no option “{storable(name)}”. Did you mean “{meant[0]}”?")
        ignored.append(name)


class _WatchedQuery(QueryDict):
    """Notes each name that is looked up, so that no view has to list its options."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self.asked: set[str] = set()
        super().__init__(*args, **options)
        self.asked.clear()

    def __getitem__(self, key: str) -> Any:
        self.asked.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        self.asked.add(key)
        return super().__contains__(key)

    def getlist(self, key: str, default: Any = None) -> Any:
        self.asked.add(key)
        return super().getlist(key, default)


class IgnoredOptionsMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if request.method == "GET" and request.GET:
            vars(request)["GET"] = _WatchedQuery(request.META["QUERY_STRING"])

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if isinstance(query := request.GET, _WatchedQuery) and response.status_code == 200:
            try:
                set_aside(request, list(query), filter(None, query.asked))
            except UserError as error:
                refused = refusal(request, error)
                # The server closes only what it is given, and a download holds a file open.
                vars(refused)["close"] = response.close
                return refused
        if ignored := vars(request).get("ignored_options"):
            response[HEADER] = ", ".join(quote(name, errors="replace") for name in ignored)
            if response.get("Content-Type", "").startswith("text/html") and not response.streaming:
                notice = render_to_string("web/ignored.html", {"names": ignored}).encode()
                response.content = response.content.replace(_NOTICE_PLACE, notice, 1)
        return response
