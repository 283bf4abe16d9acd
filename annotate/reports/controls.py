"""What people's labels are read against: decoys and the last-token baseline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from annotate.reports.distribution import Shares, p_text, shares_of
from annotate.reports.labels import Labels, StudyData
from annotate.runs.models import Key
from annotate.stats.categories import NOT_COVERED
from annotate.stats.differences import Difference, share_difference
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import share_estimate
from annotate.stats.ratings import Integers

KINDS = {"random_direction": "Random directions", "random_prefixes": "Random prefixes"}


@dataclass(frozen=True)
class Control(Shares):
    decoy: str
    """Empty for the real keys, which stand beside the decoys."""
    label: str
    last_token_baseline: Estimate
    coverage_gap: Difference | None
    """Keys' coverage minus these decoys'. None for the keys, or with no answer on either side."""
    finding: str
    """That gap in a sentence, or empty."""


@dataclass(frozen=True)
class LayerBaseline:
    """The share of a key's triggers whose last token ends at least 3 of them. Machine-made."""

    layer: int
    keys: int
    share: Estimate
    mined_keys: int
    mined_share: Estimate
    """Over all the run's keys, in the study or not."""


def decoy_controls(labels: Labels) -> list[Control]:
    """The real keys, then each kind of decoy that the study holds."""
    keys, unit = labels.data.keys, labels.data.unit
    controls = []
    for decoy, label in {"": f"{unit.capitalize()}s", **KINDS}.items():
        held = np.flatnonzero([key.decoy == decoy for key in keys])
        if len(held) or not decoy:
            answered = held[labels.answers[held] > 0]
            baseline = _baseline((keys[k].last_token_share, keys[k].size) for k in answered)
            gap = _coverage_gap(labels, answered) if decoy else None
            controls.append(
                Control(
                    **vars(shares_of(labels, answered)),
                    decoy=decoy,
                    label=label,
                    last_token_baseline=baseline,
                    coverage_gap=gap,
                    finding=_finding(gap, unit, label.lower(), len(answered)) if gap else "",
                )
            )
    return controls


def _coverage_gap(labels: Labels, decoys: Integers) -> Difference | None:
    keys, coverage, size = labels.labelled, 1 - labels.shares[:, NOT_COVERED], labels.data.size
    if not len(keys) or not len(decoys):
        return None
    prefixes = int(size[keys].sum()), int(size[decoys].sum())
    return share_difference(coverage[keys], coverage[decoys], prefixes)


def _finding(gap: Difference, unit: str, kind: str, decoys: int) -> str:
    evidence = f"({gap_text(gap, 'permutation')}; {decoys:,} decoy{'s' * (decoys != 1)})"
    return f"{unit.capitalize()}s’ coverage {verdict(gap)} that of {kind} {evidence}."


def verdict(gap: Difference) -> str:
    return {0: "cannot be told from", 1: "is higher than", -1: "is lower than"}[gap.sign]


def gap_text(gap: Difference, test: str) -> str:
    """Such as “+41 points, 95% interval +25 to +52; sign-flip p = 0.002”."""
    assert gap.p_value is not None
    points = in_points(gap.difference)
    interval = f", 95% interval {points.interval_text('+.0f')}" if points.low is not None else ""
    return f"{points.text('+.0f')} points{interval}; {test} {p_text(gap.p_value)}"


def in_points(share: Estimate) -> Estimate:
    """A difference between shares, in percentage points."""
    value, low, high = (n if n is None else 100 * n for n in (share.value, share.low, share.high))
    return replace(share, value=value, low=low, high=high)


def last_token_baseline(data: StudyData) -> list[LayerBaseline]:
    studied, mined = defaultdict(list), defaultdict(list)
    for key in data.keys:
        if not key.decoy and key.last_token_share is not None:
            studied[key.layer].append((key.last_token_share, key.size))
    of_run = Key.objects.filter(run=data.run, decoy="", last_token_share__isnull=False)
    for layer, share, size in of_run.order_by().values_list("layer", "last_token_share", "size"):
        mined[layer].append((share, size))
    return [
        LayerBaseline(
            layer=layer,
            keys=len(studied[layer]),
            share=_baseline(studied[layer]),
            mined_keys=len(mined[layer]),
            mined_share=_baseline(mined[layer]),
        )
        for layer in range(data.layers)
    ]


def _baseline(keys: Iterable[tuple[float | None, int]]) -> Estimate:
    known = [(share, size) for share, size in keys if share is not None]
    return share_estimate([share for share, _ in known], sum(size for _, size in known))
