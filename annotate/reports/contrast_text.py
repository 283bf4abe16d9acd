"""A contrast between two studies, in words and as a LaTeX table."""

from annotate.reports.contrasts import MEASURES, Contrast, Gaps
from annotate.reports.controls import gap_text, in_points
from annotate.reports.latex import escape
from annotate.reports.methods.wording import counted
from annotate.stats.differences import PERMUTATIONS, Difference

_TESTS = {"paired": "sign-flip", "independent": "permutation"}


def finding(contrast: Contrast, name: str, first: str, unit: str) -> str:
    overall, test = contrast.overall, _TESTS[contrast.design]
    if contrast.design == "paired":
        among = f"On the {counted(overall.keys, unit)} that both labelled"
    else:
        among = (
            f"On different {unit}s ({overall.keys:,} against {overall.first_keys:,}, at "
            f"{counted(len(contrast.depths), 'depth')})"
        )
    balance = {
        1: f"“{name}” leans more to semantic patterns than “{first}”",
        -1: f"“{name}” leans more to shallow patterns than “{first}”",
        0: f"“{name}” does not clearly differ from “{first}” in its balance of kinds",
    }[overall.balance.sign]
    coverage = {1: "is higher", -1: "is lower", 0: "does not clearly differ"}[overall.coverage.sign]
    return (
        f"{among}, {balance} (semantic minus shallow: {gap_text(overall.balance, test)}). "
        f"Its coverage {coverage} ({gap_text(overall.coverage, test)})."
    )


def methods(contrast: Contrast, unit: str) -> str:
    if contrast.design == "paired":
        how = (
            f"{unit.capitalize()}s that both studies labelled were compared {unit} by {unit}, with "
            "Student’s interval for the mean difference and a two-sided test from "
            f"{PERMUTATIONS:,} random sign flips."
        )
    else:
        how = (
            f"{unit.capitalize()}s that only one study labelled were compared as independent "
            "samples at each layer of the shallower model, against the other’s layers nearest in "
            f"relative depth, wherever each had two {unit}s or more. Shares have Newcombe’s "
            "intervals there; the rest have Welch’s. The overall difference weighs those depths "
            f"alike. Two-sided tests are from {PERMUTATIONS:,} permutations of Welch’s t within "
            "depths."
        )
    return f"{how} Nothing is corrected for the number of comparisons."


def latex_table(contrast: Contrast, name: str, first: str, unit: str) -> str:
    caption = (
        f"“{name}” minus “{first}”, in percentage points, with 95% intervals over {unit}s. "
        f"The p is for semantic minus shallow. {methods(contrast, unit)}"
    )
    rows = [
        ["Depth", f"{unit.capitalize()}s", *MEASURES.values(), "$p$"],
        *(_row(f"{one.depth:.2f}", one, contrast) for one in contrast.depths),
        _row("All", contrast.overall, contrast),
    ]
    head, *body, last = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\midrule", last, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{escape(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _row(depth: str, gaps: Gaps, contrast: Contrast) -> list[str]:
    keys = f"{gaps.keys:,}" + ("" if contrast.design == "paired" else f" / {gaps.first_keys:,}")
    return [
        depth,
        keys,
        *(_cell(gaps.of(name)) for name in MEASURES),
        f"{gaps.balance.p_value:.4f}",
    ]


def _cell(gap: Difference) -> str:
    points = in_points(gap.difference)
    interval = points.interval_text(".0f").replace(" to", ",")
    value = escape(points.text("+.1f"))
    return rf"{value} {{\scriptsize [{escape(interval)}]}}" if interval else value
