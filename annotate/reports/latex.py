"""A study's distribution as a LaTeX table. It needs only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator

from annotate.reports.distribution import Shares
from annotate.reports.labels import Labels
from annotate.reports.methods.wording import counted, listed
from annotate.reports.overview import Overview
from annotate.reports.selection import Selection
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.categories import CATEGORIES
from annotate.stats.estimate import Estimate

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
_LIGATURE = re.compile(r"([-',])(?=\1)")


def escape(text: str) -> str:
    """Text that typesets as it reads. Scripts other than Latin need XeLaTeX or LuaLaTeX."""
    visible = "".join(c for c in " ".join(text.split()) if unicodedata.category(c) != "Cc")
    return _LIGATURE.sub(r"\1{\\kern0pt}", visible.translate(_ESCAPES))


def distribution_table(used: Labels, result: Overview, selection: Selection) -> str:
    study, shares, alpha = used.data.study, result.distribution, result.agreement.krippendorff_alpha
    end = "lowest-scoring" if study.run.sign == "negative" else "top"
    caption = [
        f"Patterns in the {end} prefixes of feed-forward keys of {study.run.model}: percent of "
        "prefixes, with 95% intervals over keys. Layers count from 0.",
        *_caveats(used),
    ]
    if selection != Selection():
        caption.append(f"Computed from: {selection.describe()}.")
    if alpha.value is not None:
        caption.append(
            f"Agreement among annotators: Krippendorff’s α = {alpha.text()}, observed "
            f"{result.agreement.observed.text('.0%')}."
        )
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\begin{tabular}{lr" + r"r@{\,}l" * len(CATEGORIES) + "r}",
        r"\toprule",
        _line(
            "Layer",
            "Keys",
            *(rf"\multicolumn{{2}}{{c}}{{{name}}}" for name in CATEGORY_NAMES.values()),
            "Patterns",
        ),
        r"\midrule",
        *(_row(str(layer.layer), layer) for layer in shares.layers),
        r"\midrule",
        _row("All", shares.overall),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(' '.join(caption))}}}",
        rf"\label{{tab:keylore-study-{study.pk}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _caveats(used: Labels) -> Iterator[str]:
    """A table is read apart from the methods, so it repeats what limits its figures."""
    data = used.data
    named = bool(data.study.run.provenance.named_keys)
    if picked := sum(named or bool(data.keys[place].hand_picked) for place in used.labelled):
        yield f"Hand-picked keys: {picked:,} of {len(used.labelled):,}."
    out = {
        "rater": data.study.members.filter(excluded=True).count(),
        "key": data.study.tasks.filter(excluded=True).count(),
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
