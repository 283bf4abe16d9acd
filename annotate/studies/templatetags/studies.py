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
    "": "Progress",
    "report/": "Report",
    "plan/": "Plan",
    "adjudicate/": "Adjudication",
    "export/": "Export",
    "raters/": "Raters",
    "crowd/": "Crowd",
    "model/": "Model rater",
    "exclusions/": "Exclusions",
    "design/": "Design",
    "guideline/": "Guideline",
    "practice/": "Practice",
    "settings/": "Settings",
    "history/": "History",
}
_OF_PATTERNS = ("adjudicate/", "practice/")


class Tab(NamedTuple):
    label: str
    url: str
    current: bool


@register.simple_tag(takes_context=True)
def study_tabs(context: template.RequestContext, study: Study) -> list[Tab]:
    root = f"/studies/{study.pk}/"
    below = context.request.path.removeprefix(root)
    # No source comes first in a mixed study, so its report opens on their comparison.
    opens = {"report/": "report/sources/"} if study.is_mixed else {}
    return [
        Tab(label, root + opens.get(part, part), below.startswith(part) if part else not below)
        for part, label in _TABS.items()
        if (study.asks_patterns or part not in _OF_PATTERNS)
        and (part != "crowd/" or getattr(context.request.user, "is_admin", False))
    ]


@register.filter
def worded(responses: Responses, study: Study) -> list[tuple[Question, str]]:
    return study.scheme.worded(responses) if responses else []


@register.filter
def seconds(time: float | None) -> str:
    """Raters differ by less than the whole minutes that `duration` rounds to."""
    return "–" if time is None else f"{time:,.0f} s"
