"""A mixed study's sources side by side, each with its own decoys."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import ceil

import numpy as np

from annotate.reports.controls import Control, decoy_controls, gap_text, verdict
from annotate.reports.distribution import Distribution, distribution
from annotate.reports.findings import (
    BY_A_MODEL,
    Findings,
    against_decoys,
    agreed,
    could_show,
    hand_picked,
    models_instead,
)
from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods.wording import counted, listed
from annotate.reports.selection import Selection
from annotate.reports.verification import VerificationScore, verification_scores
from annotate.stats.agreement import Agreement, agreement
from annotate.stats.assumptions import Assumptions
from annotate.stats.categories import BOTH, NOT_COVERED, SEMANTIC, SHALLOW
from annotate.stats.differences import (
    Difference,
    difference_of,
    share_difference,
    stratified_difference,
)
from annotate.stats.estimate import NO_DATA, Estimate
from annotate.stats.intervals import Floats
from annotate.stats.power import smallest_difference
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
    findings: Findings | None
    """The answer in plain sentences. None until two sources have a labelled key.

    Where only models have answered it is theirs, and says so. No figure below is."""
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
    answer = _findings(labelled, gaps, selection) if gaps else None
    if models := models_instead(data, selection):
        answer = compare_sources(data, models).findings
    return SourceComparison(answer, selection.describe(), selection.model_labelled, results, gaps)


def _findings(
    labelled: list[tuple[Labels, SourceResult]], gaps: list[SourceGap], selection: Selection
) -> Findings:
    shares, sure = [], []
    for labels, result in labelled:
        unit, overall = labels.data.unit, result.distribution.overall
        keys = counted(overall.keys, unit)
        shares.append(f"{overall.coverage.text('.0%')} in “{result.name}” ({keys})")
        sure += [f"“{result.name}”: {against_decoys(result.controls)}"]
        sure += [] if selection.model_labelled else [agreed(result.agreement, unit)]
    whose = "Model-labelled coverage" if selection.model_labelled else "Coverage"
    found = [f"{whose}, the share of prefixes in a pattern, is {listed(shares)}."]
    found += [gap.finding for gap in gaps]
    for labels, result in labelled:
        if picked := hand_picked(labels):
            found.append(f"With {picked:,} hand-picked, “{result.name}” is no random sample.")
    pairs = combinations([_coverage(labels) for labels, _ in labelled], 2)
    sizes = [smallest_difference(*pair, Assumptions().target_power) for pair in pairs]
    least = None if None in sizes else counted(ceil(100 * max(filter(None, sizes))), "point")
    sure += [BY_A_MODEL] * selection.model_labelled
    return Findings(" ".join(found), " ".join(sure), could_show("gap in coverage", least))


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
                f"Layer by layer, over the {counted(len(shared), 'layer')} that both have, "
                f"“{result.name}” {verdict(within)} “{less.name}” "
                f"({gap_text(within, 'permutation')})."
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
    covered: Floats = 1 - labels.shares[labels.labelled, NOT_COVERED]
    return covered


def _coverage_by_layer(labels: Labels) -> dict[int, Floats]:
    layers, coverage = labels.data.layer[labels.labelled], _coverage(labels)
    return {layer: coverage[layers == layer] for layer in np.unique(layers).tolist()}
