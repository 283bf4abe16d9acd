"""The attention analysis's result, field by field.

Shares are fractions of 1, and a figure with nothing behind it is None.
"""

from typing import Annotated

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from mining.analyses.head_order import whole_grid
from mining.analyses.memory_results import Number
from mining.analyses.result import Count, Header, Share

BY_TAG = ("to_pos", "from_pos", "to_label", "from_label")
MOST_TOKENS_DRAWN = 64
"""Of a typed sentence. More would be unreadable, and a grid of all heads grows with the square."""


class Exemplar(TypedDict):
    text: str
    document: str
    sentence_index: Count
    offsets: list[Annotated[list[Count], Field(min_length=2, max_length=2)]]
    """The span of each token, up to the one that attends."""
    weights: list[Share]
    """That token's attention to each of them."""
    target: Count
    weight: Share


def _in_step(exemplar: Exemplar) -> Exemplar:
    if not exemplar["target"] < len(exemplar["weights"]) == len(exemplar["offsets"]):
        raise ValueError("an exemplar needs a weight for each token, and a target among them")
    return exemplar


class PairFigures(TypedDict):
    """The figures that weigh pairs of tokens: by a head's attention, or all alike."""

    distance: Number | None
    dependency_alignment: Share | None
    to_parent: Share | None
    """The part of the alignment that goes from a word to its syntactic head."""
    to_child: Share | None
    to_pos: dict[str, Share]
    from_pos: dict[str, Share]
    to_label: dict[str, Share]
    from_label: dict[str, Share]


class Head(PairFigures):
    layer: Count
    head: Count
    null_share: Share | None
    entropy: Number | None
    variability: Share | None
    exemplars: list[Annotated[Exemplar, AfterValidator(_in_step)]]


class Counts(TypedDict):
    sentences: Count
    tokens: Count
    tagged: Count
    parsed: Count
    """Sentences with parts of speech, and with dependencies."""
    cut: Count
    """Sentences longer than the model's context or `max_tokens`."""
    openings: Count
    """Sentences long enough for variability."""


class AttentionResult(Header):
    counts: Counts
    baseline: PairFigures
    """What equal attention to every pair of tokens would score."""
    correlations: dict[str, Number | None]
    """Pearson's r, over heads, of distance with entropy and with dependency alignment."""
    heads: Annotated[list[Head], AfterValidator(whole_grid), Field(min_length=1)]
