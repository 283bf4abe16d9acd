"""The report's own pages, with their charts drawn in, and the methods."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, QueryDict
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from annotate.exports.card import answered_guidelines, run_facts, study_facts
from annotate.exports.folders import Files, holding
from annotate.exports.site.addresses import Query
from annotate.exports.site.frame import Site
from annotate.figures import Figure, drawing
from annotate.figures.figure import figure_response
from annotate.reports.contexts import report_page
from annotate.reports.reading import read_paper
from annotate.reports.selection import Source
from annotate.studies.exclusions import standing_exclusions

_HAS_MODELS_VERSION = ("sources", "results", "questions", "experts")


def report_files(site: Site) -> Files:
    """The pages in the tabs, and all that they lead to."""
    site.frame(site.addresses.usual)
    done: set[str] = set()
    while file := next((name for name in site.addresses.report if name not in done), None):
        done.add(file)
        yield from _report_page(site, file, *site.addresses.report[file])


def _report_page(site: Site, file: str, name: str, query: Query) -> Files:
    request = HttpRequest()
    request.path = reverse(f"reports:{name}", args=[site.study.pk])
    request.GET = QueryDict(urlencode(query))
    page = report_page(name, site.study, request.GET)
    selection, figures = page.context["selection"], _Figures(file.removesuffix(".html"))
    context = page.context | site.frame(selection)
    context |= {"frame": "exports/site/frame.html", "current": name, "place_figure": figures.place}
    context["figures"] = {figure.name: figure for figure in page.figures}
    if name in _HAS_MODELS_VERSION and len(site.answered_by) == 2 and not context["recomputed"]:
        models = query | {"answers": Source.MODELS.value}
        context["models_version"] = site.addresses.report_file(name, models)
    drawn = render_to_string(page.template, context, request)
    yield file, holding(site.addresses.relinked(drawn, request.path))
    yield from ((path, holding(content)) for path, content in figures.files.items())


@dataclass
class _Figures:
    page: str
    files: dict[str, bytes] = field(default_factory=dict)

    def place(self, figure: Figure) -> dict[str, Any]:
        plain, linked = _draw(figure)
        forms = {"svg": plain, "csv": figure_response(figure, "csv").content}
        paths = {form: f"figures/{self.page}/{figure.name}.{form}" for form in forms}
        self.files |= {paths[form]: content for form, content in forms.items()}
        return {"downloads": paths, "drawn": _inline(figure, linked.decode())}


def _draw(figure: Figure) -> tuple[bytes, bytes]:
    """For a file, and for the page, where its marks are links."""
    chart = figure.chart()
    return drawing.svg(chart, figure.title), drawing.svg(chart, figure.title, links=True)


def _inline(figure: Figure, svg: str) -> SafeString:
    """As figures.js puts it in a page: legible at any width, and with ids of its own."""
    width = float(re.findall(r' width="([\d.]+)"', svg)[0])
    bounds = (
        f"min-width:{width * 0.58:.0f}px;max-width:{width * (1.6 if figure.wide else 1.25):.0f}px"
    )

    def own_ids(tag: re.Match[str]) -> str:
        return re.sub(r' id="|="url\(#', rf"\g<0>{figure.name}-", tag[0])

    return SafeString(re.sub("<[^>]*>", own_ids, svg).replace("<svg", f'<svg style="{bounds}"', 1))


def methods_page(site: Site) -> str:
    study, contents = site.study, site.contents
    keys = {item.task_id: item.name for item in contents.items}
    exclusions = [
        (contents.raters.get(one.member_id or 0) or keys[one.task_id or 0], one)
        for one in standing_exclusions(study)
    ]
    return site.page(
        "methods",
        "methods",
        result=read_paper(study, {}).result,
        sources=[(name, list(run_facts(study, run))) for run, name in study.sources],
        facts=list(study_facts(contents)),
        exclusions=exclusions,
        guidelines=answered_guidelines(study),
    )
