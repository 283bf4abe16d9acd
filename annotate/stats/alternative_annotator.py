"""The alternative annotator test (Calderon, Reichart and Dror, 2025), with the key as the item.

Each person is left out in turn. On each key, they and the model are scored by how many of the other
people's labels they match. The model passes if, for at least half of the people, it is shown to
win no more than ε less often than they do.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from annotate.stats.ratings import Integers

FEWEST_KEYS = 30
FALSE_DISCOVERY_RATE = 0.05
EPSILON = {"experts": 0.2, "skilled": 0.15, "crowd": 0.1}
"""The advantage that people must have to be worth their cost, by who they are."""

RatedKey = tuple[Integers, Mapping[str, Integers]]
"""The model's labels, [prefixes], and each person's."""


@dataclass(frozen=True)
class PersonLeftOut:
    rater: str
    keys: int
    """Labelled by them, by someone else and by the model."""
    model_wins: float
    person_wins: float
    """Shares of those keys. A tie is a win for both."""
    p_value: float | None
    """None with too few keys."""
    adjusted_p: float | None
    """By Benjamini and Yekutieli, across the people tested."""
    replaceable: bool | None


@dataclass(frozen=True)
class AlternativeAnnotatorTest:
    """With nobody tested, its three results are None."""

    epsilon: float
    people: list[PersonLeftOut]
    tested: int
    winning_rate: float | None
    advantage_probability: float | None
    passes: bool | None


def alternative_annotator_test(
    keys: Iterable[RatedKey], epsilon: float
) -> AlternativeAnnotatorTest:
    from scipy.stats import false_discovery_control

    wins = _wins(keys)
    p = {name: _p_value(won, epsilon) for name, won in wins.items() if len(won) >= FEWEST_KEYS}
    adjusted = dict(
        zip(p, false_discovery_control([*p.values()], method="by").tolist(), strict=True)
    )
    beaten = {name: value <= FALSE_DISCOVERY_RATE for name, value in adjusted.items()}
    people = [
        PersonLeftOut(
            rater=name,
            keys=len(won),
            model_wins=float(won[:, 0].mean()),
            person_wins=float(won[:, 1].mean()),
            p_value=p.get(name),
            adjusted_p=adjusted.get(name),
            replaceable=beaten.get(name),
        )
        for name, won in sorted(wins.items(), key=lambda one: (len(one[0]), one[0]))
    ]
    if not p:
        return AlternativeAnnotatorTest(epsilon, people, 0, None, None, None)
    rate = fmean(beaten.values())
    advantage = fmean(person.model_wins for person in people if person.rater in p)
    return AlternativeAnnotatorTest(epsilon, people, len(p), rate, advantage, rate >= 0.5)


def _wins(keys: Iterable[RatedKey]) -> dict[str, Integers]:
    """Person → [keys, 2]: whether the model won, and whether they did."""
    wins = defaultdict(list)
    for model, people in keys:
        for name, own in people.items() if len(people) > 1 else ():
            others = np.array([labels for other, labels in people.items() if other != name])
            # Counts, not shares, so that a tie is exact.
            by_model, by_person = (others == model).sum(), (others == own).sum()
            wins[name].append((by_model >= by_person, by_person >= by_model))
    return {name: np.array(won, dtype=np.int64) for name, won in wins.items()}


def _p_value(won: Integers, epsilon: float) -> float:
    """One-sided t-test that the mean of (person − model) is below ε."""
    from scipy.stats import ttest_1samp

    gap = won[:, 1] - won[:, 0]  # [keys]
    if not np.ptp(gap):
        return float(gap[0] >= epsilon)
    return float(ttest_1samp(gap, epsilon, alternative="less").pvalue)
