"""From totals to each head's figures.

With αᵢⱼ the attention from token i to token j, and every sum over the corpus and over j ≥ 1:

    share of a property = Σ αᵢⱼ·[the pair has it] / Σ αᵢⱼ
    distance            = Σ αᵢⱼ·(i − j) / Σ αᵢⱼ
    variability         = Σ |αᵢⱼ − mean αᵢⱼ| / (2 Σ αᵢⱼ), over sentences' openings
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.analyses.attention.shape import BY_TAG, Counts
from mining.analyses.attention.totals import Totals


def attention_figures(totals: Totals, deviation: NDArray[np.float64]) -> dict[str, Any]:
    """`deviation` is Σ |α − mean α| for each head, as [layers, heads]."""
    layers, width = totals.sums["null"].shape
    heads = []
    for number, place in enumerate(np.ndindex(layers, width)):
        sums = {name: float(values[place].sum()) for name, values in totals.sums.items()}
        heads.append(
            {
                "layer": place[0],
                "head": place[1],
                "null_share": _share(sums["null"], totals.counts["rows"]),
                "entropy": _ratio(sums["entropy"], sums["entropy_rows"]),
                "variability": _share(float(deviation[place]), 2 * sums.get("opening", 0)),
                **_pair_figures(sums),
                "exemplars": totals.exemplars[number],
            }
        )
    pairs = {name.removeprefix("pairs/"): float(n) for name, n in totals.counts.items()}
    return {
        "counts": {name: totals.counts[name] for name in Counts.__annotations__},
        "baseline": _pair_figures(pairs),
        "correlations": {
            name: _correlation(heads, "distance", name)
            for name in ("entropy", "dependency_alignment")
        },
        "heads": heads,
    }


def _pair_figures(sums: Mapping[str, float]) -> dict[str, Any]:
    """A corpus may be parsed only in part, so tags and parses have denominators of their own."""
    figures: dict[str, Any] = {
        "distance": _ratio(sums["distance"], sums["all"]),
        "dependency_alignment": _share(sums["to_parent"] + sums["to_child"], sums["in_parsed"]),
        "to_parent": _share(sums["to_parent"], sums["in_parsed"]),
        "to_child": _share(sums["to_child"], sums["in_parsed"]),
    }
    for group in BY_TAG:
        whole = sums["in_tagged" if group.endswith("_pos") else "in_parsed"]
        figures[group] = {
            name.partition("/")[2]: _share(sums[name], whole)
            for name in sorted(sums)
            if whole and name.startswith(f"{group}/")
        }
    return figures


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _share(part: float, whole: float) -> float | None:
    # Rounding can lift a whole share just past 1. A NaN stays, so that the run fails on it.
    return float(np.clip(part / whole, 0, 1)) if whole else None


def _correlation(heads: Sequence[Mapping[str, Any]], first: str, second: str) -> float | None:
    pairs = np.array([(h[first], h[second]) for h in heads if None not in (h[first], h[second])])
    if len(pairs) < 3 or not np.ptp(pairs, axis=0).all():
        return None
    return float(np.corrcoef(pairs.T)[0, 1])
