"""A study's distribution as a LaTeX table. It needs only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator

from annotate.reports.assisted import Assisted, AssistedShares
from annotate.reports.distribution import Shares
from annotate.reports.findings import gain_sentence
from annotate.reports.labels import Labels, StudyData
from annotate.reports.methods.wording import counted, listed
from annotate.reports.overview import Overview
from annotate.reports.questions import QuestionResult, ResponseSummary, SourceResponses
from annotate.reports.selection import Selection
from annotate.reports.sources import SourceComparison
from annotate.runs.mining_method import full_unit_name
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.categories import CATEGORIES
from annotate.stats.estimate import NO_DATA, Estimate
from annotate.studies.models import Study

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"{\ttfamily\char34}",
        "α": r"$\alpha$",
        "κ": r"$\kappa$",
        "ρ": r"$\rho$",
        "−": "$-$",
    }
)
_WITH_INTERVAL = r"r@{\,}l"
_LIGATURE = re.compile(r"([-',])(?=\1)")


def escape(text: str) -> str:
    """Text that typesets as it reads. Scripts other than Latin need XeLaTeX or LuaLaTeX."""
    visible = "".join(c for c in " ".join(text.split()) if unicodedata.category(c) != "Cc")
    return _LIGATURE.sub(r"\1{\\kern0pt}", visible.translate(_ESCAPES))


def distribution_table(used: Labels, result: Overview, selection: Selection) -> str:
    run, unit = used.data.run, used.data.unit
    shares, alpha = result.distribution, result.own_agreement.krippendorff_alpha
    end = "lowest-scoring" if run.sign == "negative" else "top"
    caption = [
        f"Patterns in the {end} prefixes of {full_unit_name(run)}s of {run.model}: percent of "
        f"prefixes, with 95% intervals over {unit}s. Layers count from 0.",
        *_caveats(used),
    ]
    if selection != Selection():
        caption.append(f"Computed from: {selection.describe()}.")
    if alpha.value is not None:
        caption.append(
            f"Agreement among {result.agreeing}: Krippendorff’s α = {alpha.text()}, observed "
            f"{result.own_agreement.observed.text('.0%')}."
        )
    head = _line("Layer", f"{unit.capitalize()}s", *_wide(*CATEGORY_NAMES.values()), "Patterns")
    layers = [_row(str(layer.layer), layer) for layer in shares.layers]
    blocks = [[head], layers, [_row("All", shares.overall)]]
    columns = "lr" + _WITH_INTERVAL * len(CATEGORIES) + "r"
    return _table(columns, blocks, caption, _label(used.data))


def assisted_table(data: StudyData, assisted: Assisted, selection: Selection) -> str:
    """It follows people's own table, and does not replace it."""

    def row(name: str, one: AssistedShares) -> str:
        shares = (_percent(one.of(category)) for category in CATEGORIES)
        return _line(name, f"{one.keys:,}", f"{one.predicted_keys:,}", *shares)

    caption = [
        f"What annotators would have said of all the predicted {full_unit_name(data.run)}s of "
        f"{data.run.model}: percent of prefixes, with 95% intervals. Layers count from 0.",
        gain_sentence(assisted, data.unit),
    ]
    if selection != Selection():
        caption.append(f"Computed from: {selection.describe()}.")
    head = _line("Layer", "Labelled", "Predicted", *_wide(*CATEGORY_NAMES.values()))
    layers = [row(str(one.layer), one) for one in assisted.layers]
    blocks = [[head], layers, [row("All", assisted.overall)]]
    columns = "lrr" + _WITH_INTERVAL * len(CATEGORIES)
    return _table(columns, blocks, caption, f"{_label(data)}-assisted")


def sources_table(study: Study, result: SourceComparison, selection: Selection) -> str:
    """Each source of a mixed study, above its own decoys."""
    caption = [
        "The study’s sources, each with its own decoys: percent of prefixes, with 95% intervals "
        "over tasks. α is Krippendorff’s, among annotators, and accuracy is people’s balanced "
        "accuracy in verification."
    ]
    if selection != Selection():
        caption.append(f"Computed from: {selection.describe()}.")
    shares = _wide("Coverage", CATEGORY_NAMES["shallow"], CATEGORY_NAMES["semantic"])
    blocks = [[_line("Source", "Tasks", *shares, *_wide(escape("α"), "Accuracy"))]]
    for source in result.sources:
        blocks.append([])
        for one in source.controls:
            name = rf"\quad {escape(one.label)}" if one.decoy else f"{{{escape(source.name)}}}"
            checks = source.agreement.krippendorff_alpha, source.verified
            cells = [_percent(share) for share in (one.coverage, one.shallow, one.semantic)]
            cells += [_score(NO_DATA if one.decoy else score) for score in checks]
            blocks[-1].append(_line(name, f"{one.keys:,}", *cells))
    return _table("lr" + _WITH_INTERVAL * 5, blocks, caption, f"{study.pk}-sources")


def question_tables(
    data: StudyData, questions: list[QuestionResult], selection: Selection
) -> Iterator[str]:
    """One for each scale or choice and each source: its layers, then all, then its decoys."""
    for number, question in enumerate(questions, 1):
        for place, (source, one) in enumerate(
            zip(question.sources, data.by_source, strict=True), 1
        ):
            if question.labels and source.overall.keys:
                label = f"{data.study.pk}-question-{number}" + f"-{place}" * data.study.is_mixed
                yield _question_table(question, source, one.answered(selection), selection, label)


def _question_table(
    question: QuestionResult,
    source: SourceResponses,
    used: Labels,
    selection: Selection,
    label: str,
) -> str:
    def row(name: str, summary: ResponseSummary) -> str:
        cells = [_score(summary.mean)] if summary.mean else map(_percent, summary.shares.values())
        return _line(name, f"{summary.keys:,}", *cells)

    run, labels = used.data.run, list(question.labels.values())
    if question.type == "scale":
        names, measure = ["Mean"], f"mean response, from {labels[0]} to {labels[-1]}"
    else:
        names, measure = [escape(label) for label in labels], "percent of responses"
    caption = [
        f"“{question.text}”, for {full_unit_name(run)}s of {run.model}: {measure}, with 95% "
        f"intervals over {source.unit}s. Layers count from 0.",
        *_caveats(used),
    ]
    if selection != Selection():
        caption.append(f"Computed from: {selection.describe()}.")
    if (found := source.agreement) and found.krippendorff_alpha.value is not None:
        alpha = found.krippendorff_alpha.text()
        caption.append(f"Agreement among annotators: {found.level} Krippendorff’s α = {alpha}.")
    blocks = [
        [_line("Layer", "Tasks", *_wide(*names))],
        [row(str(layer.layer), layer) for layer in source.layers if layer.keys],
        [row("All", source.overall), *(row(one.label, one) for one in source.decoys)],
    ]
    return _table("lr" + _WITH_INTERVAL * len(names), blocks, caption, label)


def _table(columns: str, blocks: list[list[str]], caption: list[str], label: str) -> str:
    """A rule divides each block of lines from the next."""
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        "\n\\midrule\n".join("\n".join(block) for block in blocks),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(' '.join(caption))}}}",
        rf"\label{{tab:keylore-study-{label}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _label(data: StudyData) -> str:
    study = data.study
    return f"{study.pk}-{study.runs.index(data.run) + 1}" if study.is_mixed else str(study.pk)


def _wide(*names: str) -> list[str]:
    return [rf"\multicolumn{{2}}{{c}}{{{name}}}" for name in names]


def _caveats(used: Labels) -> Iterator[str]:
    """A table is read apart from the methods, so it repeats what limits its figures."""
    data, unit = used.data, used.data.unit
    named = bool(data.run.provenance.named_keys)
    if picked := sum(named or bool(data.keys[place].hand_picked) for place in used.labelled):
        yield f"Hand-picked {unit}s: {picked:,} of {len(used.labelled):,}."
    out = {
        "rater": data.study.members.filter(excluded=True).count(),
        unit: data.study.tasks.filter(excluded=True, key__run=data.run).count(),
    }
    if parts := [counted(count, noun) for noun, count in out.items() if count]:
        yield f"Excluded{', but counted here' if data.with_excluded else ''}: {listed(parts)}."


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _row(name: str, shares: Shares) -> str:
    count = shares.patterns_per_key.value
    return _line(
        name,
        f"{shares.keys:,}",
        *(_percent(shares.of(category)) for category in CATEGORIES),
        "--" if count is None else f"{count:.1f}",
    )


def _percent(share: Estimate) -> str:
    """Two cells: the value, and its interval."""
    if share.value is None:
        return "-- &"
    if share.low is None or share.high is None:
        return f"{100 * share.value:.1f} &"
    interval = f"[{100 * share.low:.0f}, {100 * share.high:.0f}]"
    return rf"{100 * share.value:.1f} & {{\scriptsize {interval}}}"


def _score(score: Estimate) -> str:
    """Two cells, like `_percent`."""
    if score.value is None:
        return "-- &"
    ends = "" if score.low is None else f"[{score.interval_text().replace(' to', ',')}]"
    return rf"{escape(score.text())} & {{\scriptsize {escape(ends)}}}"
