"""Text for a paper: methods and results, filled in from what the study recorded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from annotate.reports import latex
from annotate.reports.agreement import chance_f1, pattern_summary
from annotate.reports.controls import gap_text, verdict
from annotate.reports.findings import gain_sentence, rise_sentence
from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods import methods_sentences
from annotate.reports.methods.wording import counted, with_interval
from annotate.reports.overview import Overview, overview
from annotate.reports.question_text import findings
from annotate.reports.questions import for_questions, question_results
from annotate.reports.selection import Selection, own_result
from annotate.reports.sources import SourceGap, compare_sources


@dataclass(frozen=True)
class PaperText:
    methods: str
    results: str
    latex_text: str
    """Both paragraphs, escaped for LaTeX."""
    latex_table: str
    missing: list[str]
    """What the study still lacks. The text describes it as it stands."""


def paper_text(data: StudyData, selection: Selection) -> PaperText:
    """Of all the study's sources together."""
    sources = [(one, overview(one, selection)) for one in data.by_source]
    overviews = [result for _, result in sources]
    asked = question_results(data, selection)
    used = data.answered(selection)
    methods = " ".join(methods_sentences(used, selection, *overviews, questions=asked))
    sentences, tables, missing = [], [], []
    for one, result in sources:
        heading = [f"Source “{one.sources[0].name}”."] if data.study.is_mixed else []
        missing += [*heading, *result.missing] if result.missing else []
        if not data.study.asks_patterns:
            continue
        raters = one.select(replace(own_result(data.study), rule=selection.rule))
        sentences += [*heading, *_results(result, raters, selection)]
        tables.append(latex.distribution_table(one.select(selection), result, selection))
        if result.assisted:
            tables.append(latex.assisted_table(one, result.assisted, selection))
    if data.study.is_mixed and data.study.asks_patterns:
        compared = compare_sources(data, selection)
        sentences[:0] = [sentence for gap in compared.gaps for sentence in _compared(gap)]
        tables.insert(0, latex.sources_table(data.study, compared, selection))
    if asked:
        chosen = for_questions(selection)
        if selection != Selection():
            sentences.append(f"Responses are from: {chosen.describe()}.")
        for question in asked:
            sentences += [f"Question “{question.name}”.", *findings(question)]
        tables += latex.question_tables(data, asked, chosen)
    results = " ".join(sentences)
    return PaperText(
        methods=methods,
        results=results,
        latex_text=f"{latex.escape(methods)}\n\n{latex.escape(results)}\n",
        latex_table="\n".join(tables),
        missing=missing,
    )


def _compared(gap: SourceGap) -> Iterator[str]:
    yield gap.finding
    for name, share in ("shallow", gap.shallow), ("semantic", gap.semantic):
        evidence = gap_text(share, "permutation")
        yield f"Its {name}-only share {verdict(share)} the other’s ({evidence})."
    for name, estimate in (
        ("Krippendorff’s α", gap.krippendorff_alpha),
        ("balanced accuracy in verification", gap.balanced_accuracy),
    ):
        if estimate.value is not None:
            yield f"The difference in {name} was {with_interval(estimate, '+.2f')}."


def _results(result: Overview, raters: Labels, selection: Selection) -> Iterator[str]:
    shares, agreement, unit = result.distribution.overall, result.own_agreement, raters.data.unit
    if not shares.keys:
        yield "There are no results yet."
        return
    if selection != Selection():
        yield f"These shares are computed from: {selection.describe()}."
    yield (
        f"Over {counted(shares.keys, unit)}, {with_interval(shares.shallow, '.0%')} of prefixes "
        f"were in shallow patterns only, {with_interval(shares.semantic, '.0%')} in semantic "
        f"ones only, {shares.both.text('.0%')} in both and {shares.not_covered.text('.0%')} in "
        f"none, with {shares.patterns_per_key.text('.1f')} patterns a {unit}."
    )
    yield result.distribution.trend_sentence
    if helped := result.assisted:
        yield from filter(None, [gain_sentence(helped, unit), rise_sentence(helped)])
    if agreement.shared_keys:
        yield (
            f"On {counted(agreement.shared_keys, 'shared ' + unit)}, Krippendorff’s α among "
            f"{result.agreeing} was {with_interval(agreement.krippendorff_alpha, '.2f')}, observed "
            f"agreement {agreement.observed.text('.0%')} and Gwet’s AC1 "
            f"{agreement.gwet_ac1.text()}; F1 over patterns matched at a Jaccard overlap of 0.5 "
            f"was {with_interval(pattern_summary(raters).f1, '.2f')}{_by_chance(raters)}."
        )
    else:
        yield f"No {unit} was labelled by two annotators, so agreement was not measured."
    if any(control.decoy and control.keys for control in result.controls):
        rates = [
            f"{one.label.lower()} (n = {one.keys:,}), a pattern was found "
            f"{one.any_pattern.text('.0%')} of the time and coverage was {one.coverage.text('.0%')}"
            for one in result.controls
            if one.keys
        ]
        yield f"Among {'; among '.join(rates)}."
        yield from (one.finding for one in result.controls if one.finding)
    for score in result.verification:
        whose = "Model raters’ (model-labelled)" if score.model_labelled else "People’s"
        yield (
            f"{whose} balanced accuracy in verification was "
            f"{with_interval(score.balanced_accuracy, '.2f')} over "
            f"{counted(score.keys, unit)}; chance is 0.5."
        )
        yield (
            f"Precision was {with_interval(score.precision, '.2f')}, recall "
            f"{with_interval(score.recall, '.2f')} and F1 {with_interval(score.f1, '.2f')}; "
            "ticking every prefix gives an F1 of 0.67."
        )


def _by_chance(raters: Labels) -> str:
    if (chance := chance_f1(raters)).value is None:
        return ""
    whose = "raters’" if raters.data.study.rated_by_models else "people’s"
    others = f"different {raters.data.unit}s"
    return f", against {chance.text()} between the same {whose} answers to {others}"
