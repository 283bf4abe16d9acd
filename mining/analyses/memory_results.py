"""The results of ablation, values and composition, field by field. Free of torch.

Shares are fractions of 1. An interval is `[low, high]` at 95%. A figure with nothing behind it is
None. Layers and keys count from 0, and a token's rank from 1.
"""

from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from mining.analyses.result import Count, Header, Share

Number = Annotated[float, Field(gt=-1e100, lt=1e100)]
Interval = Annotated[list[Number], Field(min_length=2, max_length=2)]
Quartiles = Annotated[list[Number], Field(min_length=3, max_length=3)]
Intervals = dict[str, Interval | None]
"""By the name of the figure."""
Sign = Literal["positive", "negative"]
Readout = Literal["normed", "raw"]

DELETIONS: Final = ("first", "last", "random")


class AblationLayer(TypedDict):
    """The mean over keys of each key's mean relative change, by the token deleted."""

    layer: Count
    keys: Count
    triggers: Count
    first: Number | None
    last: Number | None
    random: Number | None
    intervals: Intervals


class AblationKey(TypedDict):
    layer: Count
    index: Count
    triggers: Count
    first: Number
    last: Number
    random: Number


class AblationResult(Header):
    sign: Sign
    layers: Annotated[list[AblationLayer], Field(min_length=1)]
    keys: list[AblationKey]
    too_short: Count
    """Triggers left out for having under 3 tokens."""
    too_weak: Count
    """Triggers left out for a coefficient under 0.01 in size."""


class ValuesLayer(TypedDict):
    layer: Count
    keys: Count
    scored: Count
    """Keys whose top trigger has a next token. The figures below are over these."""
    agreeing: Count
    agreement: Share | None
    shuffled_agreement: Share | None
    median_rank: Number | None
    rank_quartiles: Quartiles | None
    intervals: Intervals


class ConfidenceBin(TypedDict):
    """Agreement among the scored keys whose value's highest probability lies in a range."""

    low: Share
    high: Share
    keys: Count
    agreement: Share | None
    interval: Interval | None


class ConfidentValue(TypedDict):
    layer: Count
    index: Count
    token: str
    probability: Share
    triggers: Count
    """How many of the key's top 50 triggers have a next token."""
    hits: Count
    """How many of those are followed by `token`."""
    precision: Share | None


class LayerPromotions(TypedDict):
    """Lists in step, with an entry for each key."""

    layer: Count
    indices: list[Count]
    tokens: list[list[Count]]
    """Places in `Promotions.vocabulary`, the most promoted first."""
    agrees: list[bool | None]
    """Whether the top token is the one after the top trigger. None where there is none."""


class Promotions(TypedDict):
    vocabulary: list[str]
    layers: list[LayerPromotions]


def _in_step(promotions: Any) -> Any:
    size = len(promotions["vocabulary"])
    for layer in promotions["layers"]:
        if not len(layer["indices"]) == len(layer["tokens"]) == len(layer["agrees"]):
            raise ValueError(f"the lists of layer {layer['layer']} differ in length")
        if any(place >= size for places in layer["tokens"] for place in places):
            raise ValueError(f"layer {layer['layer']} names a token outside the vocabulary")
    return promotions


class ValuesResult(Header):
    sign: Sign
    readout: Readout
    vocabulary_size: Count
    layers: Annotated[list[ValuesLayer], Field(min_length=1)]
    confidence: list[ConfidenceBin]
    confident: list[ConfidentValue]
    promoted: Annotated[Promotions, AfterValidator(_in_step)]


class CompositionLayer(TypedDict):
    layer: Count
    active: Share
    zero_agreement: Share
    residual_matches_output: Share
    output_probability: Share
    """The mean probability that the residual gives to the model's final prediction."""
    output_probability_quartiles: Quartiles
    residual: Share
    agreement: Share
    ffn: Share
    composition: Share
    intervals: Intervals


class ChangedPrediction(TypedDict):
    """A prefix on which the last feed-forward block changed the prediction."""

    prefix: str
    residual_token: str
    ffn_token: str
    output_token: str
    next_token: str | None
    """What followed in the corpus."""


class CompositionResult(Header):
    readout: Readout
    prefixes: Count
    """Fewer than were asked for where the corpus has fewer sentences."""
    layers: Annotated[list[CompositionLayer], Field(min_length=1)]
    examples: list[ChangedPrediction]
