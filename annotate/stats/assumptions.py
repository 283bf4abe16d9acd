"""What a plan is made from. Free of NumPy, so that `--help` can read it."""

from dataclasses import dataclass

from mining.options import option

MOST_LAYERS = 1000
MOST_KEYS = 100_000
"""In a layer."""


@dataclass(frozen=True)
class Overlap:
    """The settings of a study that decide how many answers a key costs."""

    annotators_per_key: int = option(2, "People for each key.", low=1, high=50)
    overlap_share: float = option(
        1.0, "The share of keys that get that many people. The rest get one.", low=0, high=1
    )
    decoy_share: float = option(0.1, "The share of all tasks that are decoys.", low=0, high=0.5)

    @property
    def answers_per_key(self) -> float:
        """With its share of the decoys' answers."""
        return (1 + (self.annotators_per_key - 1) * self.overlap_share) / (1 - self.decoy_share)


@dataclass(frozen=True)
class Assumptions:
    """A key's score is its semantic-only minus shallow-only share, from −1 to 1."""

    effect: float = option(
        0.25,
        "The trend to be found: how much a key’s score (its semantic-only minus shallow-only "
        "share) rises from the first layer studied to the last.",
        low=-2,
        high=2,
    )
    spread: float = option(
        0.5, "The standard deviation of that score among a layer’s keys.", low=0.001, high=2
    )
    target_power: float = option(
        0.8, "The chance of finding the trend that you want.", low=0.1, high=0.999
    )
    seconds_per_key: float = option(120.0, "One person’s time for one key.", low=0.1, high=86_400)
    keys_per_person: int = option(25, "How many keys one person labels.", low=1, high=1_000_000)
    rate: float = option(0.0, "Pay for an hour, in any currency, for the cost.", low=0, high=1e9)
