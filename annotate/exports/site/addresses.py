"""Where the server's pages are on the site, so that the report's own links keep working."""

import html
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from django.urls import Resolver404, resolve

from annotate.exports.contents import Contents
from annotate.reports.contexts import PAGES
from annotate.reports.pages.parts import WITHOUT_PATTERNS
from annotate.reports.selection import Selection, Source, read_selection
from annotate.reports.templatetags.reports import report_pages

Query = dict[str, str]

_OF_ALL_SOURCES = ("sources", "questions")
_KEY_FILTERS = ("layer", "category", "decoy", "expert", "flagged", "labelled_by")
_ELSEWHERE = {
    "reports:paper": "methods.html",
    "studies:exclusions": "methods.html#exclusions",
    "exports:study": "data.html",
}
# Only markup can match: in text, and in attributes, both `<` and `>` are escaped.
_LINK = re.compile(r'(<a\b[^>]*?) href="([/?][^"]*)"([^>]*>)(.*?)</a>', re.DOTALL)


@dataclass
class Addresses:
    contents: Contents
    report: dict[str, tuple[str, Query]] = field(default_factory=dict)
    """The file of each page of the report that has been linked to → that page and its query."""

    def relinked(self, page: str, path: str) -> str:
        """A page from the server's `path`. A link with no place on the site becomes its text."""

        def relink(link: re.Match[str]) -> str:
            before, href, after, text = link.groups()
            local = self.of(urljoin(path, html.unescape(href)))
            return f'{before} href="{html.escape(local)}"{after}{text}</a>' if local else text

        return _LINK.sub(relink, page)

    def of(self, address: str) -> str:
        parts = urlsplit(address)
        try:
            found = resolve(parts.path)
        except Resolver404:
            return ""
        given, asked = found.kwargs, parse_qsl(parts.query)
        if found.view_name == "explorer:key":
            source = self.contents.study.source(given["run_id"])
            return key_file(self.contents.key_name(source, given["layer"], given["index"]))
        if found.view_name == "explorer:keys":
            return self._keys([*asked, ("run", str(given["run_id"]))])
        if found.view_name == "reports:keys":
            return self._keys(asked)
        if found.view_name in _ELSEWHERE:
            return _ELSEWHERE[found.view_name]
        if found.app_name == "reports" and found.url_name in PAGES:
            return self.report_file(found.url_name, dict(asked))
        return ""

    def report_file(self, page: str, query: Query) -> str:
        """Empty for a recomputed page, of which there is no end."""
        study = self.contents.study
        selection = self._selection(query)
        if selection is None or "layer" in query:
            return ""
        if not study.asks_patterns and page not in WITHOUT_PATTERNS:
            page = "questions"
        words = [page]
        if selection.run and page not in _OF_ALL_SOURCES:
            words += ["source", self._source(selection.run)]
        if selection.source != self.usual.source:
            words.append(selection.source)
        if selection.with_excluded:
            words.append("with-excluded")
        words += [query[name] for name in ("rater", "annotators") if name in query]
        name = re.sub(r"[^a-z0-9]+", "-", " ".join(words))
        file = "index.html" if name == self._first else f"{name}.html"
        self.report.setdefault(file, (page, query))
        return file

    @cached_property
    def usual(self) -> Selection:
        """The study's own result."""
        return read_selection(self.contents.study, {})

    @cached_property
    def _first(self) -> str:
        return report_pages(self.contents.study, self.usual)[0][0]

    def _keys(self, asked: list[tuple[str, str]]) -> str:
        query = dict(asked)
        selection = self._selection(query)
        if selection is None or selection.with_excluded:
            return ""
        kept = [(name, value) for name, value in asked if name in _KEY_FILTERS]
        if selection.run and "run" in query:
            kept.append(("source", self._source(selection.run)))
        if selection.source != self.usual.source:
            kept.append(("answers", selection.source))
        return f"keys.html?{urlencode(kept)}".removesuffix("?")

    def _selection(self, query: Query) -> Selection | None:
        """None unless it is of all the people, or all the model raters, under the study's rule."""
        asked = tuple(item for item in query.items() if item[0] not in _KEY_FILTERS)
        if asked not in self._selections:
            self._selections[asked] = read_selection(self.contents.study, dict(asked))
        found = self._selections[asked]
        whole = found.source in (Source.PEOPLE, Source.MODELS) and not found.rater
        return found if whole and not found.rule and not found.many_documents else None

    @cached_property
    def _selections(self) -> dict[tuple[tuple[str, str], ...], Selection]:
        return {}

    def _source(self, run: int) -> str:
        """Its number in the study, which is the same on any installation."""
        return str([each.pk for each in self.contents.study.runs].index(run) + 1)


def key_file(name: str) -> str:
    return f"keys/{name}.html"
