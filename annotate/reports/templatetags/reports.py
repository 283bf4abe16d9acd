"""Parts of a report's pages."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

from django import template
from django.db.models import Count

from annotate.reports.pages.parts import WITHOUT_PATTERNS, address
from annotate.reports.selection import Selection, Source
from annotate.runs.models import Run
from annotate.scheme import CATEGORY_NAMES, KIND_CHOICES
from annotate.stats.estimate import Estimate, signed
from annotate.studies.exclusions import standing_exclusions
from annotate.studies.models import Study

register = template.Library()

_PAGES = {
    "sources": "Sources",
    "results": "Results",
    "questions": "Questions",
    "experts": "Experts",
    "agreement": "Agreement",
    "sensitivity": "Sensitivity",
    "model": "Model",
    "keys": "Keys",
    "paper": "For a paper",
}


@register.simple_tag
def shown_run(study: Study, selection: Selection) -> Run:
    return study.source(selection.run).run


@register.simple_tag
def report_pages(study: Study, selection: Selection) -> list[tuple[str, str, str]]:
    """Name, label and address. Each keeps as much of the selection as its page can use."""
    own, run = Selection(run=selection.run), shown_run(study, selection)
    counting = replace(own, rule=selection.rule, with_excluded=selection.with_excluded)
    usable = {"agreement": counting, "model": counting, "sensitivity": own}
    absent = {"sources": not study.is_mixed, "experts": not run.provenance.experts}
    absent["questions"] = not study.questions
    return [
        (name, label, address(name, study.pk, usable.get(name, replace(selection, layer=None))))
        for name, label in (_PAGES | {"keys": f"{run.unit_name.capitalize()}s"}).items()
        if not absent.get(name) and (study.asks_patterns or name in WITHOUT_PATTERNS)
    ]


@register.inclusion_tag("reports/recompute.html")
def recompute(
    study: Study, selection: Selection, rule_only: bool = False, patterns: bool = True
) -> dict[str, Any]:
    patterns = patterns and study.asks_patterns
    sources = [
        one for one in Source.choices if patterns or one[0] in (Source.PEOPLE, Source.MODELS)
    ]
    if study.rated_by_models:
        sources = [(Source.MODELS.value, Source.MODELS.label)]
    answered = study.members.filter(assignments__state="submitted").distinct()
    if not selection.with_excluded:
        answered = answered.filter(excluded=False)
    raters = [
        (name, f"{name} (model-labelled)" if by_model else f"{name} alone")
        for name, by_model in answered.values_list("pseudonym", "user__is_model")
    ]
    return {
        "selection": selection,
        "chosen": selection.rater or selection.source,
        "answers": [] if rule_only else [*sources, *raters],
        "patterns": patterns,
        "bases": study.scheme.under(selection.rule).bases if patterns else (),
        "kinds": KIND_CHOICES,
        "any_excluded": standing_exclusions(study).exists(),
    }


@register.inclusion_tag("reports/excluded.html")
def excluded(study: Study) -> dict[str, Any]:
    counts = standing_exclusions(study).aggregate(raters=Count("member"), keys=Count("task"))
    return {"study": study, **counts}


@register.inclusion_tag("reports/stat.html")
def stat(name: str, estimate: Estimate, style: str, meaning: str = "") -> dict[str, Any]:
    return {
        "name": name,
        "estimate": estimate,
        "value": estimate.text(style),
        "interval": estimate.interval_text(style),
        "meaning": meaning,
    }


@register.filter
def points(share: float) -> str:
    """A change in a share, in percentage points."""
    return signed(100 * share, "+.1f")


@register.simple_tag
def share_bar(shares: dict[str, float]) -> list[dict[str, str]]:
    """The segments of a bar that is 100 wide."""
    starts = accumulate(shares.values(), initial=0.0)
    return [
        {"category": category, "name": CATEGORY_NAMES[category].lower(), "share": f"{share:.0%}"}
        | {"x": f"{100 * start:.2f}", "width": f"{100 * share:.2f}"}
        for (category, share), start in zip(shares.items(), starts, strict=False)
        if share
    ]
