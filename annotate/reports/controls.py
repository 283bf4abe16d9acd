"""What people's labels are read against: decoys, verification and the last-token baseline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from annotate.reports.distribution import Shares, shares_of
from annotate.reports.labels import Labels, StudyData
from annotate.runs.models import Key
from annotate.stats.accuracy import balanced_accuracy
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import share_estimate
from annotate.studies.models import Verification

KINDS = {"": "Keys", "random_direction": "Random directions", "random_prefixes": "Random prefixes"}


@dataclass(frozen=True)
class Control(Shares):
    decoy: str
    """Empty for the real keys, which stand beside the decoys."""
    label: str
    last_token_baseline: Estimate


@dataclass(frozen=True)
class VerificationScore:
    model_labelled: bool
    """The prefixes were sorted by a model rater. The descriptions are always people's."""
    balanced_accuracy: Estimate
    keys: int
    verifications: int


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
    keys = labels.data.keys
    controls = []
    for decoy, label in KINDS.items():
        held = np.flatnonzero([key.decoy == decoy for key in keys])
        if len(held) or not decoy:
            answered = held[labels.answers[held] > 0]
            baseline = _baseline((keys[k].last_token_share, keys[k].size) for k in answered)
            shares = vars(shares_of(labels, answered))
            controls.append(
                Control(**shares, decoy=decoy, label=label, last_token_baseline=baseline)
            )
    return controls


def verification_scores(data: StudyData) -> list[VerificationScore]:
    """Blind verifications of answers that count, averaged by key. People's come first."""
    key_of = {label.annotation: label.key for label in data.people if data.real[label.key]}
    done = Verification.objects.filter(
        member__study=data.study, submitted_at__isnull=False, unblinded=False
    )
    if not data.with_excluded:
        done = done.filter(member__excluded=False)
    scores: dict[bool, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    sorted_prefixes: dict[bool, int] = defaultdict(int)
    for annotation, by_model, truth, chosen in done.values_list(
        "annotation", "member__user__is_model", "truth", "chosen"
    ):
        if annotation in key_of and (score := balanced_accuracy(truth, chosen or [])) is not None:
            scores[by_model][key_of[annotation]].append(score)
            sorted_prefixes[by_model] += len(truth)
    return [
        VerificationScore(
            model_labelled=by_model,
            balanced_accuracy=share_estimate(
                [fmean(each) for each in by_key.values()], sorted_prefixes[by_model]
            ),
            keys=len(by_key),
            verifications=sum(map(len, by_key.values())),
        )
        for by_model, by_key in sorted(scores.items())
    ]


def last_token_baseline(data: StudyData) -> list[LayerBaseline]:
    studied, mined = defaultdict(list), defaultdict(list)
    for key in data.keys:
        if not key.decoy and key.last_token_share is not None:
            studied[key.layer].append((key.last_token_share, key.size))
    of_run = Key.objects.filter(run=data.study.run_id, decoy="", last_token_share__isnull=False)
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
