"""The recall analysis's result, field by field. Every attribution is in centred logits."""

from typing import Annotated, Literal

from pydantic import AfterValidator
from typing_extensions import TypedDict

from mining.analyses.head_order import whole_grid
from mining.analyses.memory_results import Interval, Number
from mining.analyses.result import Count, Header, Share

HeadKind = Literal["subject", "relation", "mixed"]
HEAD_KINDS: tuple[HeadKind, ...] = ("subject", "relation", "mixed")
GROUPS = ("start", "subject", "relation", "end")
Removal = Literal["output", "subject"]
REMOVALS: tuple[Removal, ...] = ("output", "subject")
MechanismName = Literal["subject", "relation", "mixed", "mlps", "sum"]
MECHANISMS: tuple[MechanismName, ...] = (*HEAD_KINDS, "mlps", "sum")


class Head(TypedDict):
    layer: Count
    head: Count
    start: Number
    subject: Number
    relation: Number
    end: Number
    kind: HeadKind | None


class Key(TypedDict):
    layer: Count
    index: Count
    coefficient: Number
    attribution: Number


class Promoted(TypedDict):
    token: str
    logit: Number


class Mechanism(TypedDict):
    """What a group of components would say alone. For a relation, the mean over its facts."""

    name: MechanismName
    attribution: Number
    rank: Number | None
    """The answer's rank from 1; for a relation, the median. None for a class with no heads."""
    other_answers: Number | None
    promoted: list[Promoted]


class Waterfall(TypedDict):
    """Embeddings, biases, `attention` and `mlps` sum to the fact's centred logit."""

    embeddings: Number
    biases: Number
    attention: list[Number]
    mlps: list[Number]
    """By layer."""
    heads: list[Head]
    keys: list[Key]
    """The largest few."""


class Fact(TypedDict):
    subject: str
    answer: str
    prompt: str
    target: str
    prediction: str
    rank: Count
    centred_logit: Number
    ambiguous: bool
    """The target is blank, or also begins a different answer of the relation."""
    waterfall: Waterfall | None
    """None for a dropped fact."""
    mechanisms: list[Mechanism]


class Knockout(TypedDict):
    kind: HeadKind
    removed: Removal
    heads: Count
    attributed: Number
    """The change that attribution predicts: minus the attribution of what was removed."""
    measured: Number
    interval: Interval | None
    top_before: Share
    top_after: Share
    """The share of kept facts whose target is the model's first choice."""


class Classes(TypedDict):
    threshold: Number
    subject: list[str]
    relation: list[str]
    mixed: list[str]
    """Heads, as `layer.head`."""


class Relation(TypedDict):
    name: str
    templates: list[str]
    kept: Count
    dropped: Count
    ambiguous: Count
    """How many of the kept facts are."""
    centred_logit: Number | None
    interval: Interval | None
    embeddings: Number | None
    biases: Number | None
    mlps: list[Number]
    heads: Annotated[list[Head], AfterValidator(whole_grid)]
    keys: list[Key]
    thresholds: list[Classes]
    mechanisms: list[Mechanism]
    knockouts: list[Knockout]
    largest_error: Number
    """The most by which a fact's attributions missed its centred logit."""
    facts: list[Fact]


def _in_step(relations: list[Relation]) -> list[Relation]:
    depths = set()
    for relation in relations:
        kept = [fact["waterfall"] for fact in relation["facts"] if fact["waterfall"]]
        if len(kept) != relation["kept"]:
            raise ValueError("every kept fact, and no other, needs a waterfall")
        if kept:
            depths |= {len(relation["mlps"]), len({head["layer"] for head in relation["heads"]})}
            depths |= {len(each[part]) for each in kept for part in ("attention", "mlps")}
    if len(depths) != 1 or 0 in depths:
        raise ValueError("some fact must be kept, and every list by layer must be equally long")
    return relations


class RecallResult(Header):
    relations: Annotated[list[Relation], AfterValidator(_in_step)]
