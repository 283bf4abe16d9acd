"""What a route with a `study_id` may declare that it reveals."""

from typing import Any

from django.db.models import Q
from django.shortcuts import get_object_or_404

from annotate.studies.models import Study
from annotate.web.reveals import AnyRequest


def study_results(request: AnyRequest, study_id: int, **_: Any) -> list[Study]:
    """Which task is which key or decoy, or what people answered."""
    return [get_object_or_404(Study.objects.select_related("run"), pk=study_id)]


def study_totals(request: AnyRequest, study_id: int, **_: Any) -> list[Study]:
    """Figures that name no key. Until someone has answered, they give nothing away."""
    answered = Q(assignments__annotations__isnull=False) | Q(adjudications__isnull=False)
    [study] = study_results(request, study_id)
    return [study] if study.tasks.filter(answered, practice=None).exists() else []
