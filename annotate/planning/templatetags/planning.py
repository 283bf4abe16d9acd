"""The planner's parts in other apps' pages."""

from typing import Any

from django import template

from annotate.planning.forms import AssumptionsForm
from annotate.planning.plans import sample_of
from annotate.stats.assumptions import Assumptions
from annotate.stats.planning import chance
from annotate.stats.power import trend_power
from annotate.studies.models import Study

register = template.Library()


@register.inclusion_tag("planning/planner.html")
def planner(asks_patterns: bool) -> dict[str, Any]:
    """Inside the form for a new study."""
    form = AssumptionsForm(asks_patterns=asks_patterns, auto_id="plan_%s")
    for field in form.fields.values():
        # No form has this id, so a guess is neither sent with the study nor able to hold it up.
        field.widget.attrs["form"] = "planner"
    return {"form": form, "asks_patterns": asks_patterns}


@register.inclusion_tag("planning/too_small.html")
def size_warning(study: Study) -> dict[str, Any]:
    """From the default guesses alone, so that a blind rater may read it."""
    guess, samples = Assumptions(), [sample_of(study, run) for run in study.runs]
    power = min(trend_power(sample, guess.effect, guess.spread) for sample in samples)
    small = study.asks_patterns and max(map(len, samples)) > 1 and power < guess.target_power
    return {"study": study, "small": small, "chance": chance(power)}
