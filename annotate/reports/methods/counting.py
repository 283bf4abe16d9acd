"""Which answers enter the figures, which were set aside, and the statistics."""

from collections import defaultdict
from collections.abc import Iterator

from django.utils import dateformat, timezone

from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods.wording import counted, listed, were
from annotate.reports.overview import Overview
from annotate.reports.selection import MIN_DOCUMENTS, Selection, Source
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.intervals import RESAMPLES
from annotate.studies.answers import Status
from annotate.studies.models import Exclusion

_MOST_REASONS = 5


def sentences(used: Labels, selection: Selection, result: Overview) -> Iterator[str]:
    yield from _sources(used, selection)
    yield from _not_counted(used.data)
    yield from _exclusions(used.data)
    if selection.many_documents and used.data.study.asks_patterns:
        yield f"Patterns drawn from fewer than {MIN_DOCUMENTS} documents were left out."
    if any(pattern.basis for label in used.of_real_keys for pattern in label.written):
        parts = [
            f"{listed([basis.label.lower() for basis in bases])} as {kind}"
            for kind, bases in used.data.study.scheme.under(selection.rule).by_kind
            if bases
        ]
        changed = ", which is not the rule that raters were given" if selection.rule else ""
        yield f"Where a pattern named its basis, we counted {', and '.join(parts)}{changed}."
    yield from _statistics(result, used.data.unit)


def _sources(used: Labels, selection: Selection) -> Iterator[str]:
    data, unit = used.data, used.data.unit
    shares = "shares" if data.study.asks_patterns else "results"
    if selection.rater:
        yield f"The {shares} are from the answers of {selection.rater} alone."
    if selection.model_labelled:
        yield f"The {shares} are model-labelled: no person’s answer enters them."
    elif (models := data.answered(Selection(Source.MODELS))).raters:
        yield (
            f"In addition, {counted(len(models.raters), 'model rater')} labelled "
            f"{counted(len(models.labelled), unit)} of the study’s own; those model-labelled "
            f"answers enter neither the {shares} nor the agreement."
        )
    settled = sum(bool(data.real[label.key]) for label in data.adjudicated)
    if settled and selection.source in (Source.ADJUDICATED, Source.ADJUDICATED_ONLY):
        yield (
            f"For {counted(settled, unit)}, the shares use the answer of an adjudicator, who was "
            "not blind, in place of the annotators’ own."
        )
    elif settled:
        yield (
            f"An adjudicator gave a final answer for {counted(settled, unit)}, which these "
            "figures do not use."
        )


def _not_counted(data: StudyData) -> Iterator[str]:
    parts = [
        f"{counted(count, 'answer')} {why}"
        for status, why in (
            (Status.SURPLUS, "beyond the number wanted for a task"),
            (Status.LATER, "made after the rater was unblinded"),
        )
        if (count := data.statuses[status])
    ]
    if parts:
        yield f"We set aside {listed(parts)}."


def _exclusions(data: StudyData) -> Iterator[str]:
    made = list(data.study.exclusions.select_related("member__user"))
    groups = defaultdict(list)
    for one in made:
        if not one.undone_at:
            groups[_excluded(one, data.unit), one.seen_results].append(one)
    for (noun, seen), group in sorted(groups.items()):
        reasons = list(dict.fromkeys(f"“{one.reason}”" for one in group))
        if len(reasons) > _MOST_REASONS:
            reasons[_MOST_REASONS - 1 :] = [f"{len(reasons) - _MOST_REASONS + 1:,} other reasons"]
        first, last = (
            dateformat.format(timezone.localtime(one.at), "j F Y") for one in (group[0], group[-1])
        )
        when = f"on {first}" if first == last else f"between {first} and {last}"
        yield (
            f"We excluded {counted(len(group), noun)} {when}, {'after' if seen else 'before'} "
            f"seeing results through Keylore's server ({'; '.join(reasons)})."
        )
    if groups and data.with_excluded:
        yield "These figures nevertheless include all that was excluded."
    if undone := [one for one in made if one.undone_at]:
        seen_by_then = sum(bool(one.undone_seen_results) for one in undone)
        yield (
            f"{'Besides those, ' if groups else 'Earlier, '}{counted(len(undone), 'exclusion')} "
            f"{were(len(undone))} made and then undone, {seen_by_then or 'none'} of them after "
            "seeing results through Keylore's server."
        )


def _excluded(exclusion: Exclusion, unit: str) -> str:
    if exclusion.member is None:
        return unit
    return "model rater" if exclusion.member.user.is_model else "annotator"


def _statistics(result: Overview, unit: str) -> Iterator[str]:
    """Only those that the results give."""
    overall, trend, agreement = (
        result.distribution.overall,
        result.distribution.trend,
        result.own_agreement,
    )
    if not overall.keys:
        return
    intervals = f", with Wilson intervals at the {unit}s’ effective sample size"
    yield (
        f"Shares are averaged over a {unit}’s answers and then over {unit}s"
        f"{'' if overall.shallow.low is None else intervals}."
    )
    if trend.p_value is not None:
        resamples = f"{RESAMPLES:,} bootstrap resamples of {unit}s"
        within = f", with an interval from {resamples} within layers"
        yield (
            f"The depth trend is Spearman’s ρ between a {unit}’s layer and its semantic-only "
            f"minus shallow-only share, tested with {trend.permutations:,} permutations"
            f"{'' if trend.rho.low is None else within}."
        )
    if agreement.shared_keys:
        *some, last = (name.lower() for name in CATEGORY_NAMES.values())
        resampled = f", with intervals from {RESAMPLES:,} bootstrap resamples of {unit}s"
        among = "all annotators’ own answers that count"
        among = "the model raters’ answers" if result.model_agreement else among
        yield (
            f"Agreement is among {among}, on each prefix’s category "
            f"({', '.join(some)} or {last}){'' if agreement.observed.low is None else resampled}."
        )
