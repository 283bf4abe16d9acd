"""What the verification round found: whether descriptions pick out a key's unseen prefixes."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from annotate.reports.labels import StudyData
from annotate.stats.accuracy import Accuracy, accuracy
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import share_estimate
from annotate.studies.models import Verification

ByKey = dict[int, list[Verification]]
"""A place in `StudyData.keys` → its verifications."""


@dataclass(frozen=True)
class Ticked:
    origin: str
    """`reserve` and `lower` are the key's own prefixes, and `other_key` and `random` are not."""
    label: str
    prefixes: int
    share: Estimate
    """How many of them were judged to fit."""


@dataclass(frozen=True)
class VerificationScore(Accuracy):
    model_labelled: bool
    """The prefixes were sorted by a model rater. The descriptions are always people's."""
    keys: int
    verifications: int
    ticked: list[Ticked]


def counted_verifications(data: StudyData) -> dict[bool, ByKey]:
    """Blind verifications of answers that count, by whether a model made them. People's first."""
    key_of = {label.annotation: label.key for label in data.people if data.real[label.key]}
    done = Verification.objects.filter(
        member__study=data.study, submitted_at__isnull=False, unblinded=False
    )
    if not data.with_excluded:
        done = done.filter(member__excluded=False)
    found: dict[bool, ByKey] = defaultdict(lambda: defaultdict(list))
    for one in done.select_related("member__user").defer("prefixes", "endings").order_by("id"):
        if one.annotation_id in key_of and len(set(one.truth)) == 2:
            found[one.member.user.is_model][key_of[one.annotation_id]].append(one)
    return dict(sorted(found.items()))


def verification_scores(data: StudyData) -> list[VerificationScore]:
    return [
        VerificationScore(
            **vars(accuracy([[(v.truth, v.chosen or []) for v in key] for key in keys.values()])),
            model_labelled=by_model,
            keys=len(keys),
            verifications=sum(map(len, keys.values())),
            ticked=_ticked(keys),
        )
        for by_model, keys in counted_verifications(data).items()
    ]


def _ticked(keys: ByKey) -> list[Ticked]:
    shares, prefixes = defaultdict(list), Counter[str]()
    for verifications in keys.values():
        ticks = defaultdict(list)
        for one in verifications:
            for origin, chosen in zip(one.prefix_origins, one.chosen or [], strict=True):
                ticks[origin].append(chosen)
        for origin, found in ticks.items():
            shares[origin].append(fmean(found))
            prefixes[origin] += len(found)
    return [
        Ticked(origin, str(label), count, share_estimate(shares[origin], count))
        for origin, label in Verification.Origin.choices
        if (count := prefixes[origin])
    ]
