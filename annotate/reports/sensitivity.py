"""How far the result moves when it is computed in other defensible ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from annotate.reports.distribution import Distribution, distribution
from annotate.reports.labels import Labels, StudyData
from annotate.reports.selection import Selection, Source, describe_rule, own_result
from annotate.scheme import KINDS
from annotate.stats.categories import SEMANTIC, SHALLOW
from annotate.stats.estimate import signed
from annotate.stats.ratings import groups
from annotate.studies.exclusions import standing_exclusions


@dataclass(frozen=True)
class Shift:
    """The variant less the study's own result, on the keys that both have."""

    keys: int
    shallow: float
    semantic: float
    largest: float
    """The largest change, up or down, in any category's share of any layer."""
    largest_layer: int


@dataclass(frozen=True)
class Variant:
    group: str
    label: str
    model_labelled: bool
    query: dict[str, str]
    """The parameters that give the whole report for this variant."""
    distribution: Distribution
    shift: Shift | None


@dataclass(frozen=True)
class Sensitivity:
    main: Distribution
    variants: list[Variant]
    summary: str


def sensitivity(data: StudyData) -> Sensitivity:
    chosen = own_result(data.study)
    main, source = data.select(chosen), data.run.pk if data.study.is_mixed else None
    variants = []
    for group, label, selection in _selections(main, chosen):
        labels = data.counting(selection).select(selection)
        if len(labels.labelled):
            variants.append(
                Variant(
                    group=group,
                    label=label if label and not selection.model_labelled else selection.describe(),
                    model_labelled=selection.model_labelled,
                    query=replace(selection, run=source).query(),
                    distribution=distribution(labels),
                    shift=shift(labels, main),
                )
            )
    own = distribution(main)
    return Sensitivity(own, variants, _summary(own, variants, chosen.model_labelled))


def _selections(main: Labels, own: Selection) -> Iterator[tuple[str, str, Selection]]:
    data = main.data
    if standing_exclusions(data.study).exists():
        yield "exclusions", "With nobody and no key excluded", replace(own, with_excluded=True)
    if len(main.raters) > 1:
        for rater in main.raters:
            yield "annotator", "", replace(own, rater=rater)
    if data.adjudicated and not own.model_labelled:
        for source in (Source.ADJUDICATED, Source.ADJUDICATED_ONLY):
            yield "adjudication", "", Selection(source.value)
    for rule in _other_rules(main):
        yield "rule", describe_rule(rule, data.study.scheme).capitalize(), replace(own, rule=rule)
    yield "documents", "Only patterns from 3 or more documents", replace(own, many_documents=True)
    if own.model_labelled:
        return
    for rater in data.select(Selection(Source.MODELS)).raters:
        yield "model", "", Selection(Source.MODELS.value, rater)


def _other_rules(main: Labels) -> list[dict[str, str]]:
    """Each debatable basis that was used, turned alone, and then all turned each way."""
    debatable = [basis for basis in main.data.study.scheme.bases if basis.debatable]
    used = {pattern.basis for label in main.of_real_keys for pattern in label.written}
    turned = [
        {basis.name: kind for basis in debatable if basis.name in used and basis.kind != kind}
        for kind in KINDS
    ]
    alone = [{b.name: rule[b.name]} for b in debatable for rule in turned if b.name in rule]
    return alone + [rule for rule in turned if len(rule) > 1]


def shift(labels: Labels, main: Labels) -> Shift | None:
    """None if the two have no key in common."""
    # By task, since a key's place differs where excluded keys are counted.
    tasks = ([one.data.keys[key].task for key in one.labelled] for one in (labels, main))
    _, here, there = np.intersect1d(next(tasks), next(tasks), return_indices=True)
    if not len(here):
        return None
    order = np.argsort(there)
    keys = main.labelled[there[order]]
    change = labels.shares[labels.labelled[here[order]]] - main.shares[keys]
    largest = {
        layer: float(np.abs(change[places].mean(axis=0)).max())
        for layer, places in groups(main.data.layer[keys]).items()
    }
    layer = max(largest, key=largest.__getitem__)
    overall = change.mean(axis=0).tolist()
    return Shift(len(keys), overall[SHALLOW], overall[SEMANTIC], largest[layer], layer)


def _summary(main: Distribution, variants: list[Variant], by_models: bool) -> str:
    results = [main, *(one.distribution for one in variants if one.model_labelled == by_models)]
    unit, whose = main.unit, "model-labelled" if by_models else "people’s"
    if not main.overall.keys:
        if len(results) > 1 and any(one.group == "exclusions" for one in variants):
            return "Every annotator’s answer is excluded, so the study has no result of its own."
        return f"No annotator has labelled a {unit} yet, so there is no result to vary."

    def span(values: list[float | None], style: str) -> str:
        known = [value for value in values if value is not None]
        low, high = (signed(end(known), style) for end in (min, max))
        return f"stays at {low}" if low == high else f"runs from {low} to {high}"

    if len(results) == 1:
        return f"{whose.capitalize()} answers so far can be counted in only one way."
    shallow = span([result.overall.shallow.value for result in results], ".0%")
    semantic = span([result.overall.semantic.value for result in results], ".0%")
    sentence = (
        f"Over these {len(results)} ways of counting {whose} answers, the shallow-only share "
        f"{shallow} and the semantic-only share {semantic}."
    )
    if main.trend.rho.value is not None:
        rho = span([result.trend.rho.value for result in results], ".2f")
        sentence += f" The depth trend’s ρ {rho}."
    fewest = min(result.overall.keys for result in results)
    if fewest < main.overall.keys / 2:
        sentence += (
            f" One way of counting rests on only {fewest:,} of the {main.overall.keys:,} {unit}s, "
            f"so part of the spread may come from the choice of {unit}s."
        )
    return sentence
