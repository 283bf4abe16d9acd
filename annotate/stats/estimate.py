"""A figure with its interval, or the reason that there is none."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "undefined", "no overlap", "no data"]

# Below this many keys a bootstrap interval is called approximate.
FEW_KEYS = 30


@dataclass(frozen=True, slots=True)
class Estimate:
    """`value` is a finite number when `status` is "ok", and None otherwise: never NaN."""

    value: float | None
    low: float | None = None
    high: float | None = None
    """The ends of the 95% interval. One key gives none."""
    status: Status = "ok"
    approximate: bool = False

    def text(self, style: str = ".2f") -> str:
        """The value as people read it: `0.74`, `72%` or `undefined`."""
        return self.status if self.value is None else signed(self.value, style)

    def interval_text(self, style: str = ".2f") -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{signed(self.low, style)} to {signed(self.high, style)}"


UNDEFINED = Estimate(None, status="undefined")
NO_OVERLAP = Estimate(None, status="no overlap")
NO_DATA = Estimate(None, status="no data")


def signed(number: float, style: str) -> str:
    """Format with a real minus sign, and with no sign on what rounds to zero."""
    text = format(number, style)
    if not any(digit in text for digit in "123456789"):
        text = format(0, style).removeprefix("+")
    return text.replace("-", "−")
