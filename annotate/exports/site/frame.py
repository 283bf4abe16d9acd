"""What surrounds every page of the site: its tabs, and its styles and script."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import get_template

from annotate.exports.contents import Contents
from annotate.exports.folders import Files, holding
from annotate.exports.site.addresses import Addresses
from annotate.reports.contexts import PAGES
from annotate.reports.selection import Selection
from annotate.reports.templatetags.reports import report_pages
from annotate.studies.models import Annotation
from mining import __version__

_ASSETS = {
    "site.css": (
        *("web/base.css", "web/parts.css", "figures/figures.css", "studies/studies.css"),
        *("reports/report.css", "explorer/explorer.css", "exports/site.css"),
    ),
    "key.js": ("exports/key.js",),
    "search.js": ("exports/search.js",),
    "icon.svg": ("web/icon.svg",),
}


class Site:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.study = contents, contents.study
        self.addresses = Addresses(contents)

    def page(self, template: str, tab: str, **context: Any) -> str:
        """One of the site's own pages."""
        frame = self._usual_frame | {"current": tab}
        return get_template(f"exports/site/{template}.html").render(frame | context)

    def frame(self, selection: Selection) -> dict[str, Any]:
        """The tabs keep to the source that is on view."""
        study = self.study
        own = replace(self.addresses.usual, run=selection.run or self.addresses.usual.run)
        tabs = [
            (name, label, self.addresses.of(address))
            for name, label, address in report_pages(study, own)
            if name in PAGES and name != "paper" and (name != "model" or self._has_both)
        ]
        tabs += [
            ("keys", f"{study.unit_name.capitalize()}s", "keys.html"),
            ("methods", "Methods", "methods.html"),
            ("data", "Data", "data.html"),
        ]
        models = dict.fromkeys(run.model for run in study.runs)
        return {
            **{"study": study, "published": True, "tabs": tabs, "version": __version__},
            **{"model_names": list(models), "only_models": self.answered_by == {True}},
            "credits": [*dict.fromkeys(r.corpus.credit for r in study.runs if r.corpus)],
        }

    @cached_property
    def answered_by(self) -> set[bool]:
        """Whether a model, for each sort of rater that has answered."""
        answers = Annotation.objects.filter(
            assignment__task__study=self.study, assignment__task__practice=None
        )
        by_model = answers.values_list("assignment__member__user__is_model", flat=True)
        return set(by_model.order_by().distinct())

    @property
    def _has_both(self) -> bool:
        return len(self.answered_by) == 2

    @cached_property
    def _usual_frame(self) -> dict[str, Any]:
        return self.frame(self.addresses.usual)


def asset_files() -> Files:
    for name, parts in _ASSETS.items():
        found = (Path(str(finders.find(part))).read_bytes() for part in parts)
        yield f"assets/{name}", holding(b"\n".join(found))
