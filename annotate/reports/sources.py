"""A mixed study's sources side by side, each with its own decoys."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from annotate.reports.controls import Control, decoy_controls, gap_text, verdict
from annotate.reports.distribution import Distribution, distribution
from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods.wording import counted
from annotate.reports.selection import Selection
from annotate.reports.verification import VerificationScore, verification_scores
from annotate.stats.agreement import Agreement, agreement
from annotate.stats.categories import BOTH, NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.differences import (
    Difference,
    difference_of,
    share_difference,
    stratified_difference,
)
from annotate.stats.estimate import NO_DATA, Estimate
from annotate.stats.intervals import Floats
from annotate.studies.sources import of_one_model


@dataclass(frozen=True)
class SourceResult:
    run: int
    name: str
    model: str
    distribution: Distribution
    controls: list[Control]
    """Its real keys, and then each kind of its own decoys."""
    agreement: Agreement
    """Always among people."""
    verification: list[VerificationScore]

    @property
    def verified(self) -> Estimate:
        """People's balanced accuracy."""
        scores = (one.balanced_accuracy for one in self.verification if not one.model_labelled)
        return next(scores, NO_DATA)


@dataclass(frozen=True)
class SourceGap:
    """One source's figures less those of an earlier one, as independent samples of keys."""

    source: str
    less: str
    coverage: Difference
    shallow: Difference
    both: Difference
    semantic: Difference
    coverage_within_layers: Difference | None
    """For sources in one model whose labelled keys lie in several layers, some of them shared."""
    krippendorff_alpha: Estimate
    balanced_accuracy: Estimate
    finding: str


@dataclass(frozen=True)
class SourceComparison:
    computed_from: str
    model_labelled: bool
    sources: list[SourceResult]
    gaps: list[SourceGap]
    """For every two sources that have a labelled key."""


def compare_sources(data: StudyData, selection: Selection) -> SourceComparison:
    labels = [one.select(selection) for one in data.by_source]
    results = [_result(one, selection) for one in labels]
    labelled = [pair for pair in zip(labels, results, strict=True) if len(pair[0].labelled)]
    gaps = [_gap(*later, *earlier) for earlier, later in combinations(labelled, 2)]
    return SourceComparison(selection.describe(), selection.model_labelled, results, gaps)


def _result(labels: Labels, selection: Selection) -> SourceResult:
    data = labels.data
    [(run, name)] = data.sources
    return SourceResult(
        run=run.pk,
        name=name,
        model=run.model,
        distribution=distribution(labels),
        controls=decoy_controls(labels),
        agreement=agreement(data.select(Selection(rule=selection.rule)).ratings),
        verification=verification_scores(data),
    )


def _gap(one: Labels, result: SourceResult, other: Labels, less: SourceResult) -> SourceGap:
    prefixes = _prefixes(one), _prefixes(other)

    def of(category: int) -> Difference:
        shares = one.shares[one.labelled, category], other.shares[other.labelled, category]
        return share_difference(*shares, prefixes)

    coverage = share_difference(_coverage(one), _coverage(other), prefixes)
    ours, theirs = _coverage_by_layer(one), _coverage_by_layer(other)
    shared = sorted(ours.keys() & theirs.keys())
    by_layer = of_one_model([one.data.run, other.data.run]) and len(ours | theirs) > 1
    strata = [(ours[layer], theirs[layer]) for layer in shared]
    within = stratified_difference(strata) if by_layer and shared else None

    def findings() -> Iterator[str]:
        sizes = f"n = {len(one.labelled):,} and {len(other.labelled):,}"
        yield (
            f"Coverage in “{result.name}” {verdict(coverage)} that in “{less.name}” "
            f"({gap_text(coverage, 'permutation')}; {sizes})."
        )
        if within:
            yield (
                f"Layer by layer, over the {counted(len(shared), 'layer')} that both have, it "
                f"{verdict(within)} it ({gap_text(within, 'permutation')})."
            )
        elif by_layer:
            yield "They have no labelled layer in common, so a difference may be one of depth."

    alphas = result.agreement.krippendorff_alpha, less.agreement.krippendorff_alpha
    return SourceGap(
        source=result.name,
        less=less.name,
        coverage=coverage,
        shallow=of(SHALLOW),
        both=of(BOTH),
        semantic=of(SEMANTIC),
        coverage_within_layers=within,
        krippendorff_alpha=difference_of(*alphas),
        balanced_accuracy=difference_of(result.verified, less.verified),
        finding=" ".join(findings()),
    )


def _prefixes(labels: Labels) -> int:
    return int(labels.data.size[labels.labelled].sum())


def _coverage(labels: Labels) -> Floats:
    """[labelled keys]"""
    return 1 - labels.shares[labels.labelled, NOT_COVERED]


def _coverage_by_layer(labels: Labels) -> dict[int, Floats]:
    layers, coverage = labels.data.layer[labels.labelled], _coverage(labels)
    return {layer: coverage[layers == layer] for layer in np.unique(layers).tolist()}
