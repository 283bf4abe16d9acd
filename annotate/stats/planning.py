"""What a study of a given size can tell, and what it costs."""

from dataclasses import dataclass, fields
from math import ceil, sqrt
from numbers import Integral, Real
from typing import Any

from annotate.stats.assumptions import MOST_KEYS, MOST_LAYERS, Assumptions, Overlap
from annotate.stats.intervals import wilson
from annotate.stats.power import Sample, keys_to_add, smallest_effect, trend_power
from mining.errors import UserError
from mining.options import parse_options

_PREFIXES = 25
_READING_SECONDS = 300
"""For the guideline."""
_PRACTICE_KEYS = 3

Line = tuple[str, str, str]
"""A figure's name, value and meaning, as the command and the pages show them."""


@dataclass(frozen=True)
class Effort:
    answers: int
    hours: float
    """Of labelling, among everyone."""
    people: int
    paid_hours: float
    """With each person's reading of the guideline and practice."""
    cost: float | None
    """Without a platform's fee. None with no rate."""


@dataclass(frozen=True)
class Plan(Effort):
    layers: int
    keys: int
    power: float
    """The chance that the report's trend test gives p < 0.05."""
    half_width: float | None
    """Of a layer's 95% interval for the shallow share, at 50%, its widest. One key gives none."""
    smallest_effect: float | None
    """The least rise that is found with the target power."""
    more_keys_per_layer: int | None
    """To reach the target power. None if no number would."""
    warning: str
    """Empty unless the study is too small."""
    assumptions: Assumptions


def plan(layers: int, keys_per_layer: int, **options: float) -> Plan:
    """The power, a layer's interval and people's time for a study that is not yet made.

    `options` are those of `keylore plan`, such as `spread`, `effect` and `rate`.
    """
    for name, size, most in (
        ("layers", layers, MOST_LAYERS),
        ("keys_per_layer", keys_per_layer, MOST_KEYS),
    ):
        if not isinstance(size, Integral) or not 1 <= size <= most:
            raise UserError(f"“{name}” must be a whole number from 1 to {most:,}, not {size!r}.")
    given = {name: _plain(value) for name, value in options.items()}
    of_study = {item.name: given.pop(item.name) for item in fields(Overlap) if item.name in given}
    return plan_of(
        dict.fromkeys(range(layers), int(keys_per_layer)),
        parse_options(Overlap, of_study),
        parse_options(Assumptions, given),
    )


def plan_of(
    sample: Sample,
    overlap: Overlap,
    assumed: Assumptions,
    *,
    answers: int | None = None,
    share_spread: float | None = None,
) -> Plan:
    """A study that exists may know its `answers`, and the spread of the shallow share."""
    keys = sum(sample.values())
    power = trend_power(sample, assumed.effect, assumed.spread)
    more = keys_to_add(sample, assumed.effect, assumed.spread, assumed.target_power)
    # The score is the difference of two shares, which are taken as unrelated and alike.
    share_spread = assumed.spread / sqrt(2) if share_spread is None else share_spread
    wanted = round(keys * overlap.answers_per_key) if answers is None else answers
    return Plan(
        layers=len(sample),
        keys=keys,
        power=power,
        half_width=_half_width(keys // max(len(sample), 1), share_spread),
        smallest_effect=smallest_effect(sample, assumed.spread, assumed.target_power),
        more_keys_per_layer=more,
        **vars(effort(wanted, overlap, assumed)),
        warning="" if more == 0 else _warning(sample, power, more, assumed),
        assumptions=assumed,
    )


def effort(answers: int, overlap: Overlap, assumed: Assumptions) -> Effort:
    hours = answers * assumed.seconds_per_key / 3600
    # Nobody answers a key twice.
    fewest = min(overlap.annotators_per_key if overlap.overlap_share else 1, answers)
    people = max(ceil(answers / assumed.keys_per_person), fewest)
    paid = hours + people * (_READING_SECONDS + _PRACTICE_KEYS * assumed.seconds_per_key) / 3600
    return Effort(answers, hours, people, paid, paid * assumed.rate if assumed.rate else None)


def power_lines(found: Plan) -> list[Line]:
    assumed, width, least = found.assumptions, found.half_width, found.smallest_effect
    return [
        ("Power", chance(found.power), f"The chance of finding a rise of {assumed.effect:g}"),
        (
            "Smallest rise",
            "none" if least is None else f"{least:.2f}",
            f"The least that is found {100 * assumed.target_power:g}% of the time",
        ),
        (
            "Half-width",
            "none" if width is None else f"±{100 * width:.{0 if width > 0.02 else 1}f} points",
            "Of a layer’s interval for the shallow share",
        ),
    ]


def effort_lines(found: Effort, assumed: Assumptions) -> list[Line]:
    shown = [
        (
            "Hours",
            f"{found.hours:,.1f}",
            f"Of labelling: {found.answers:,} answers at {assumed.seconds_per_key:,.0f} s",
        ),
        ("People", f"{found.people:,}", f"At up to {assumed.keys_per_person:,} keys each"),
    ]
    if found.cost is not None:
        paid = f"{found.paid_hours:,.1f} hours with the guideline and practice, before any fee"
        shown.append(("Cost", f"{found.cost:,.2f}", paid))
    return shown


def chance(power: float) -> str:
    """In per cent, and never as a certainty."""
    return "over 99%" if power > 0.995 else "under 1%" if power < 0.005 else f"{power:.0%}"


def _half_width(keys: int, share_spread: float) -> float | None:
    if keys < 2:
        return None
    # A share that lies between 0 and 1 cannot spread by more than a half.
    size = keys * min(0.25 / min(share_spread, 0.5) ** 2, _PREFIXES)
    low, high = wilson(0.5, size, keys)
    return (high - low) / 2


def _warning(sample: Sample, power: float, more: int | None, assumed: Assumptions) -> str:
    if len(sample) < 2:
        return "A trend with depth needs keys in at least 2 layers."
    found = (
        "This study is too small to count on finding a trend. If the semantic-only minus "
        f"shallow-only share changes by {abs(assumed.effect):g} from the first layer to the last, "
        f"the chance is {chance(power)}."
    )
    target = f"{100 * assumed.target_power:g}%"
    if more is None:
        return f"{found} Even {MOST_KEYS:,} more keys a layer would not reach {target}."
    return f"{found} Adding {more:,} more key{'s' * (more > 1)} a layer would reach {target}."


def _plain(number: Any) -> Any:
    """NumPy's numbers as Python's, for a caller who sweeps over an array."""
    if isinstance(number, bool) or not isinstance(number, Real):
        return number
    return int(number) if isinstance(number, Integral) else float(number)
