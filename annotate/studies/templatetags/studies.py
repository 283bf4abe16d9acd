"""What several of a study's pages show: its tabs and times."""

from typing import NamedTuple

from django import template

from annotate.questions import Question, Responses
from annotate.studies.models import Study
from annotate.studies.source_fields import key_name

register = template.Library()
register.simple_tag(key_name)

# By address, not by route name: the report and the export belong to apps above this one.
_TABS = {
    "Progress": {"": "Progress", "plan/": "Plan", "history/": "History"},
    "Design": {
        "design/": "Questions and bases",
        "guideline/": "Guideline",
        "practice/": "Practice",
        "settings/": "Settings",
    },
    "Raters": {
        "raters/": "Raters",
        "crowd/": "Crowd",
        "model/": "Model rater",
        "exclusions/": "Exclusions",
    },
    "Adjudication": {"adjudicate/": "Adjudication"},
    "Report": {"report/": "Report"},
    "Export": {"export/": "Export"},
}
"""A tab → its pages. It opens on the first."""
_OF_PATTERNS = ("adjudicate/", "practice/")


class Link(NamedTuple):
    label: str
    url: str
    current: bool


class Navigation(NamedTuple):
    tabs: list[Link]
    pages: list[Link]
    """Of the current tab, if it has several."""


@register.simple_tag(takes_context=True)
def study_navigation(context: template.RequestContext, study: Study) -> Navigation:
    root = f"/studies/{study.pk}/"
    below = context.request.path.removeprefix(root)
    # No source comes first in a mixed study, so its report opens on their comparison.
    opens = {"report/": "report/sources/"} if study.is_mixed else {}
    found = Navigation([], [])
    for name, parts in _TABS.items():
        pages = [
            Link(label, root + opens.get(part, part), below.startswith(part) if part else not below)
            for part, label in parts.items()
            if (study.asks_patterns or part not in _OF_PATTERNS)
            and (part != "crowd/" or getattr(context.request.user, "is_admin", False))
        ]
        if pages:
            current = any(page.current for page in pages)
            found.tabs.append(Link(name, pages[0].url, current))
            found.pages.extend(pages if current and pages[1:] else ())
    return found


@register.filter
def worded(responses: Responses, study: Study) -> list[tuple[Question, str]]:
    return study.scheme.worded(responses) if responses else []


@register.filter
def seconds(time: float | None) -> str:
    """Raters differ by less than the whole minutes that `duration` rounds to."""
    return "–" if time is None else f"{time:,.0f} s"
