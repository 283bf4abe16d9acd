"""Which expert a key belongs to. Free of torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

SHARED: Final = "shared"
Expert = int | Literal["shared"]
"""A routed expert's number, from 0, or the expert that every token meets."""


@dataclass(frozen=True, slots=True)
class LayerExperts:
    """A key's index is `expert × width + entry`. The shared expert's keys come last."""

    layer: int
    count: int
    width: int
    shared_keys: int = 0

    def __post_init__(self) -> None:
        if min(self.count, self.width) < 1 or min(self.layer, self.shared_keys) < 0:
            raise ValueError(f"no layer has these experts: {self}")

    @property
    def routed_keys(self) -> int:
        return self.count * self.width


def expert_of(experts: Sequence[LayerExperts], layer: int, index: int | None) -> Expert | None:
    """None in a dense layer, and for a decoy, which has no index."""
    own = next((each for each in experts if each.layer == layer), None)
    if own is None or index is None or not 0 <= index < own.routed_keys + own.shared_keys:
        return None
    return index // own.width if index < own.routed_keys else SHARED


def expert_name(expert: Expert | None) -> str:
    """As pages say it. Empty for none."""
    if expert is None:
        return ""
    return "shared expert" if expert == SHARED else f"expert {expert}"
