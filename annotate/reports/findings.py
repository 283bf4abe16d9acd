"""The answer that a report opens with: what was found, how sure it is, and what it could tell."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from annotate.reports.assisted import Assisted
from annotate.reports.controls import Control, verdict
from annotate.reports.distribution import Distribution, p_text
from annotate.reports.labels import Labels, StudyData
from annotate.reports.selection import Selection, Source
from annotate.stats.agreement import Agreement
from annotate.stats.assisted import Rise
from annotate.stats.assumptions import Assumptions
from annotate.stats.categories import SEMANTIC, SHALLOW
from annotate.stats.planning import chance
from annotate.stats.power import keys_to_add, spread_within, trend_power

BY_A_MODEL = "These answers are model-labelled, and do not show what people would say."


@dataclass(frozen=True)
class Findings:
    """Each is a few plain sentences."""

    found: str
    how_sure: str
    large_enough: str


class Spreads(NamedTuple):
    """Standard deviations among a layer's keys."""

    score: float
    shallow: float | None


def own_spreads(labels: Labels) -> Spreads | None:
    """None until there are enough labelled keys."""
    layer, shares = labels.data.layer[labels.labelled], labels.shares[labels.labelled]
    score = spread_within(layer, shares[:, SEMANTIC] - shares[:, SHALLOW])
    return None if score is None else Spreads(score, spread_within(layer, shares[:, SHALLOW]))


def findings(
    labels: Labels,
    selection: Selection,
    shares: Distribution,
    agreement: Agreement,
    controls: list[Control],
    assisted: Assisted | None,
) -> Findings | None:
    """None while no key has an answer about patterns."""
    if not shares.overall.keys or not labels.data.study.asks_patterns:
        return None
    unit = labels.data.unit
    found, size = list(_found(labels, selection, shares)), _size(labels, shares)
    if assisted:
        found += _assisted_trend(assisted)
        size += f" {gain_sentence(assisted, unit)}"
    # People's agreement with each other says nothing for a model's answers.
    raters = BY_A_MODEL if selection.model_labelled else agreed(agreement, unit)
    return Findings(" ".join(found), f"{against_decoys(controls)} {raters}", size)


def could_show(what: str, least: str | None) -> str:
    """`least` is the smallest rise or difference that has the usual power."""
    if least is None:
        return f"The answers are too few, or too alike, to say how large a {what} would show."
    return (
        f"At the answers’ own spread, a {what} of {least} would show about "
        f"{Assumptions().target_power:.0%} of the time, and a smaller one may be missed."
    )


def models_instead(data: StudyData, selection: Selection) -> Selection | None:
    """Where a study's own result is empty and only models have rated it, their answers."""
    people, models = (
        any(data.real[one.key] for one in side) for side in (data.people, data.models)
    )
    only_models = selection == Selection() and models and not people
    return replace(selection, source=Source.MODELS.value) if only_models else None


def hand_picked(labels: Labels) -> int:
    """How many of one source's labelled keys were named, for the study or for its run."""
    named = bool(labels.data.run.provenance.named_keys)
    return sum(named or bool(labels.data.keys[place].hand_picked) for place in labels.labelled)


def gain_sentence(assisted: Assisted, unit: str) -> str:
    own, worth = round(assisted.keys_per_layer), round(assisted.as_precise_as)
    gain = (
        f"are as precise as {worth:,} {unit}s a layer by people alone, where they labelled {own:,}"
        if worth > own
        else "are no more precise than people’s own"
    )
    predicted = f"{assisted.overall.predicted_keys:,} {unit}s"
    return f"Estimates assisted by {assisted.helper} on {predicted} {gain}."


def rise_sentence(assisted: Assisted) -> str:
    """Empty where there is no trend to estimate."""
    if assisted.rise.p_value is None:
        return ""
    return (
        "They put the change in the semantic-only minus shallow-only share, from the first layer "
        f"studied to the last, at {_rise(assisted.rise)}, against {_rise(assisted.own_rise)} by "
        "people alone."
    )


def _rise(rise: Rise) -> str:
    if rise.p_value is None:
        return rise.size.text("+.2f")
    interval = rise.size.interval_text("+.2f")
    return f"{rise.size.text('+.2f')} (95% interval {interval}, {p_text(rise.p_value)})"


def _found(labels: Labels, selection: Selection, shares: Distribution) -> Iterator[str]:
    data, overall = labels.data, shares.overall
    keys = f"{overall.keys:,} {data.unit}{'s' * (overall.keys != 1)}"
    source = f" of “{data.sources[0].name}”" if data.study.is_mixed else ""
    interval = overall.coverage.interval_text(".0%")
    yield (
        f"In {keys}{source}{', model-labelled' if selection.model_labelled else ''}, "
        f"{overall.coverage.text('.0%')} of prefixes are in a pattern"
        f"{interval and f' (95% interval {interval})'}: {overall.shallow.text('.0%')} in shallow "
        f"ones only, {overall.semantic.text('.0%')} in semantic ones only and "
        f"{overall.both.text('.0%')} in both."
    )
    yield shares.trend_sentence
    if picked := hand_picked(labels):
        yield f"With {picked:,} hand-picked, they do not stand for their layers."


def _assisted_trend(assisted: Assisted) -> Iterator[str]:
    change, p_value = assisted.rise.size.value, assisted.rise.p_value
    if change is not None and p_value is not None:
        clear = f"deeper layers to be more {'semantic' if change > 0 else 'shallow'}"
        shown = clear if p_value < 0.05 else "no clear trend"
        yield f"Estimates assisted by {assisted.helper} show {shown} ({p_text(p_value)})."


def _size(labels: Labels, shares: Distribution) -> str:
    """Power is for a trend that is fixed beforehand. That for the observed one only restates p."""
    unit, guess = labels.data.unit, Assumptions()
    sample = Counter(labels.data.layer[labels.labelled].tolist())
    if len(sample) < 2:
        return f"With {unit}s labelled in only one layer, it cannot tell about depth."
    own = own_spreads(labels)
    spread = own.score if own else guess.spread
    power = trend_power(sample, guess.effect, spread)
    basis = (
        f"At {'their own' if own else 'a guessed'} spread ({spread:.2f}), they would show a rise "
        f"of {guess.effect:g} across their layers in the semantic-only minus shallow-only share "
        f"{chance(power)} of the time"
    )
    if power >= guess.target_power:
        return f"The labelled {unit}s are enough to tell. {basis}."
    found = shares.trend.p_value is not None and shares.trend.p_value < 0.05
    short = "few, so they may overstate the trend" if found else "too few to rule out a trend"
    more = keys_to_add(sample, guess.effect, spread, guess.target_power)
    return (
        f"The labelled {unit}s are {short}. {basis}, and {more:,} more a layer would reach "
        f"{guess.target_power:.0%}."
    )


def against_decoys(controls: list[Control]) -> str:
    parts = [
        f"{verdict(one.coverage_gap)} that of {one.label.lower()} "
        f"({one.coverage.text('.0%')}, n = {one.keys:,})"
        for one in controls
        if one.coverage_gap
    ]
    if not parts:
        return "No decoy is labelled, so it is not known how much of this would be found in noise."
    return f"The share in a pattern {', and '.join(parts)}."


def agreed(agreement: Agreement, unit: str) -> str:
    if not agreement.shared_keys:
        return f"No {unit} has two annotators, so their agreement is not known."
    alpha, observed = agreement.krippendorff_alpha, agreement.observed.text(".0%")
    beyond_chance = "" if alpha.value is None else f" (α = {alpha.text()}, where 0 is chance)"
    return f"Annotators class {observed} of prefixes alike{beyond_chance}."
