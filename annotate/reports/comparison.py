"""Several studies side by side, on relative depth, and how each differs from the first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from rest_framework import serializers

from annotate.reports import contrast_text
from annotate.reports.contrasts import Contrast, KeyShares, contrasts
from annotate.reports.distribution import Distribution, distribution
from annotate.reports.labels import StudyData
from annotate.reports.remembered import remembered
from annotate.reports.selection import Selection, read_query
from annotate.runs.models import Run
from annotate.stats.agreement import Agreement, agreement
from annotate.studies.models import Study
from annotate.studies.sources import unit_name_of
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
    """A mixed study is one of these for each of its sources."""

    study: int
    run: int
    name: str
    source: str
    """Empty unless the study is mixed."""
    label: str
    """A name that no other in the comparison has."""
    model: str
    corpus: str
    rule_changes: dict[str, str]
    """Where its basis rule was replaced by the first study's, so that like is compared to like."""
    shared_keys: int
    """How many of its keys the first study has too. It is 0 for the first."""
    distribution: Distribution
    agreement: Agreement


@dataclass(frozen=True)
class StudyContrast(Contrast):
    study: int
    label: str
    first_label: str
    finding: str
    methods: str
    latex_table: str


@dataclass(frozen=True)
class StudyComparison:
    studies: list[ComparedStudy]
    contrasts: list[StudyContrast]
    """Each later study against the first, as far as both have labelled keys."""


class _Side(NamedTuple):
    shown: ComparedStudy
    run: Run
    held: set[tuple[int, int | None]]
    shares: KeyShares


def chosen_studies(request: AnyRequest, **_: Any) -> list[Study]:
    """The studies that a request's query names."""
    ids = list(dict.fromkeys(read_query(ComparisonQuerySerializer, request.GET)["study"]))
    found = Study.objects.select_related("run__corpus").in_bulk(ids)
    if unknown := [pk for pk in ids if pk not in found]:
        raise UserError(f"There is no study {unknown[0]}.")
    return [found[pk] for pk in ids]


def compare(studies: list[Study]) -> StudyComparison:
    """It does not check blinding: the caller does."""
    firsts, *later = [list(_sides(study, studies)) for study in studies] or [[]]
    compared, found = [side.shown for side in firsts], []
    for side in (side for sides in later for side in sides):
        space = side.run.key_space
        # Of a mixed first study, the source with the same keys is the one to compare with.
        first = next((each for each in firsts if each.run.key_space == space), firsts[0])
        same, unit = first.run.key_space == space, unit_name_of([side.run, first.run])
        compared.append(replace(side.shown, shared_keys=len(side.held & first.held) if same else 0))
        names = side.shown.label, first.shown.label
        found += [
            StudyContrast(
                **vars(one),
                study=side.shown.study,
                label=names[0],
                first_label=names[1],
                finding=contrast_text.finding(one, *names, unit),
                methods=contrast_text.methods(one, unit),
                latex_table=contrast_text.latex_table(one, *names, unit),
            )
            for one in contrasts(side.shares, first.shares, same)
        ]
    return StudyComparison(compared, found)


def _sides(study: Study, among: list[Study]) -> Iterator[_Side]:
    own = study.basis_rule
    rule = {b: kind for b, kind in among[0].basis_rule.items() if own.get(b, kind) != kind}
    twice = sum(other.name == study.name for other in among) > 1
    name = f"{study.name} (study {study.pk})" if twice else study.name
    for run, source in study.sources:
        asked = ("comparison", rule, run.pk)
        shares, agreed, by_key = remembered(study, asked, partial(_figures, rule, run.pk))
        shown = ComparedStudy(
            study=study.pk,
            run=run.pk,
            name=study.name,
            source=source if study.is_mixed else "",
            label=f"{name}: {source}" if study.is_mixed else name,
            model=run.model,
            corpus=run.corpus.name if run.corpus else "",
            rule_changes=rule,
            shared_keys=0,
            distribution=shares,
            agreement=agreed,
        )
        tasks = study.tasks.filter(key__run=run, key__decoy="", excluded=False)
        held = set(tasks.values_list("key__layer", "key__index"))
        yield _Side(shown, run, held, by_key)


def _figures(
    rule: dict[str, str], run: int, study: Study
) -> tuple[Distribution, Agreement, KeyShares]:
    labels = StudyData(study, run=run).select(Selection(rule=rule))
    return distribution(labels), agreement(labels.ratings), KeyShares.of(labels)
