"""A question's results in sentences, for its page and for a paper."""

from collections.abc import Iterator

from annotate.questions import QuestionType
from annotate.reports.controls import gap_text, verdict
from annotate.reports.distribution import p_text
from annotate.reports.findings import could_show
from annotate.reports.methods.wording import counted, listed, with_interval
from annotate.reports.questions import QuestionResult, ResponseGap, SourceResponses


def findings(question: QuestionResult) -> Iterator[str]:
    yield from _between_sources(question)
    for source in question.sources:
        yield _overall(question, source)
        yield from _tests(question, source)


def headline(question: QuestionResult) -> Iterator[str]:
    """What raters responded. A choice has a comparison for every option, which is too many."""
    yield from (_overall(question, source) for source in question.sources)
    if question.type == QuestionType.SCALE:
        yield from _between_sources(question)


def _between_sources(question: QuestionResult) -> Iterator[str]:
    for pair in question.between_sources:
        for gap in pair.gaps:
            yield _compared(question, gap, f"in “{pair.source}”", f"in “{pair.less}”")


def large_enough(question: QuestionResult) -> Iterator[str]:
    """What a scale's tests could have found."""
    if question.type != QuestionType.SCALE:
        return
    sizes = {
        f"gap between “{pair.source}” and “{pair.less}”": pair.smallest_difference
        for pair in question.between_sources
    }
    for source in question.sources:
        if source.trend and source.trend.layers > 1:
            where = f" of “{source.name}”" if len(question.sources) > 1 else ""
            sizes[f"rise across the layers{where}"] = source.smallest_rise
    for what, least in sizes.items():
        yield could_show(what, None if least is None else f"{least:.2f}")


def _overall(question: QuestionResult, source: SourceResponses) -> str:
    overall, unit = source.overall, source.unit
    where = f" in “{source.name}”" if len(question.sources) > 1 else ""
    if not overall.keys:
        return f"No {unit}{where} has a response."
    over = f"Over {counted(overall.keys, unit)}{where}"
    if overall.mean:
        return f"{over}, the mean was {with_interval(overall.mean, '.2f')}."
    if not overall.shares:
        return f"{over}, raters wrote {counted(overall.responses, 'response')}."
    shares = [
        f"“{question.labels[choice]}” {with_interval(share, '.0%')}"
        for choice, share in overall.shares.items()
    ]
    return f"{over}, the shares were {listed(shares)}."


def _tests(question: QuestionResult, source: SourceResponses) -> Iterator[str]:
    if not source.overall.keys:
        return
    unit = source.unit
    if source.trend and source.trend.p_value is not None:
        rho = with_interval(source.trend.rho, "+.2f")
        yield f"Spearman’s ρ with the layer was {rho}, {p_text(source.trend.p_value)}."
    for decoys in source.decoys:
        other = f"for {decoys.label.lower()} (n = {decoys.keys:,})"
        yield from (_compared(question, gap, f"for {unit}s", other) for gap in decoys.gaps)
    if (agreement := source.agreement) and agreement.shared_keys:
        yield (
            f"On {counted(agreement.shared_keys, 'shared ' + unit)}, {agreement.level} "
            f"Krippendorff’s α among annotators was "
            f"{with_interval(agreement.krippendorff_alpha, '.2f')}."
        )
    elif agreement:
        yield f"No {unit} has responses from two annotators, so agreement was not measured."


def _compared(question: QuestionResult, one: ResponseGap, first: str, second: str) -> str:
    gap = one.gap
    if one.choice is not None:
        what, evidence = f"share of “{question.labels[one.choice]}”", gap_text(gap, "permutation")
    else:
        assert gap.p_value is not None
        interval = gap.difference.interval_text("+.2f")
        size = gap.difference.text("+.2f") + (f", 95% interval {interval}" if interval else "")
        what, evidence = "mean", f"{size}; permutation {p_text(gap.p_value)}"
    return f"The {what} {first} {verdict(gap)} that {second} ({evidence})."
