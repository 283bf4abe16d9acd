"""Which of a study's sources a page of its report shows."""

from django import template

from annotate.reports.selection import Selection
from annotate.runs.models import Run
from annotate.studies.models import Study

register = template.Library()


@register.simple_tag
def shown_run(study: Study, selection: Selection) -> Run:
    return study.source(selection.run if selection else None).run
