"""Several studies side by side, on relative depth."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from rest_framework import serializers

from annotate.reports.distribution import Distribution, distribution
from annotate.reports.labels import StudyData
from annotate.reports.remembered import remembered
from annotate.reports.selection import Selection, read_query
from annotate.stats.agreement import Agreement, agreement
from annotate.studies.models import Study
from annotate.web.reveals import AnyRequest
from mining.errors import UserError

MOST_STUDIES = 6


class ComparisonQuerySerializer(serializers.Serializer[Any]):
    study = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        default=list,
        max_length=MOST_STUDIES,
        error_messages={"max_length": f"Compare at most {MOST_STUDIES} studies at once."},
        help_text="Give it once for each study.",
    )


@dataclass(frozen=True)
class ComparedStudy:
    study: int
    name: str
    model: str
    corpus: str
    rule_changes: dict[str, str]
    """Where its basis rule was replaced by the first study's, so that like is compared to like."""
    shared_keys: int
    """How many of its keys the first study has too. It is 0 for the first."""
    distribution: Distribution
    agreement: Agreement


@dataclass(frozen=True)
class StudyComparison:
    studies: list[ComparedStudy]


def chosen_studies(request: AnyRequest, **_: Any) -> list[Study]:
    """The studies that a request's query names."""
    ids = list(dict.fromkeys(read_query(ComparisonQuerySerializer, request.GET)["study"]))
    found = Study.objects.select_related("run__corpus").in_bulk(ids)
    if unknown := [pk for pk in ids if pk not in found]:
        raise UserError(f"There is no study {unknown[0]}.")
    return [found[pk] for pk in ids]


