"""Every kind of job and its settings. Free of torch, so that pages and `--help` can read it."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from mining.options import option
from mining.work import Request, Work


@dataclass(frozen=True)
class MiningOptions:
    keys_per_layer: str = option("10", "How many keys to sample in each layer, or “all”.")
    keys: str = option("", "Exact keys instead of a sample, as layer:index pairs: 0:12,9:652.")
    top: int = option(25, "How many triggers each key keeps.", low=1, high=1000)
    seed: int = option(0, "Seeds the sample of keys and the decoys.", low=0, high=2**31 - 1)
    sign: str = option("positive", "Which end to rank.", choices=("positive", "negative"))


@dataclass(frozen=True)
class AblationOptions:
    seed: int = option(0, "Seeds the keys and the random deletions.", low=0, high=2**31 - 1)


@dataclass(frozen=True)
class ValuesOptions:
    readout: str = option("normed", "How a direction is read.", choices=("normed", "raw"))


@dataclass(frozen=True)
class CompositionOptions:
    prefixes: int = option(4000, "How many random prefixes to read.", low=1)


@dataclass(frozen=True)
class AttentionOptions:
    exemplars: int = option(5, "How many exemplar sentences each head keeps.", low=1, high=50)


@dataclass(frozen=True)
class RecallOptions:
    template: str = option("", "A prompt with {} for the subject, in place of the file's own.")


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    summary: str
    options: type[Any]
    work: str
    """`module:Class` of its `Work`."""
    unit: str
    reads: Literal["corpus", "facts"] = "corpus"
    reuses_triggers: bool = False


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "mine",
            "Mining",
            "Find the prefixes that trigger each key most.",
            MiningOptions,
            "mining.triggers.job:Mining",
            "prefixes",
        ),
        Kind(
            "ablation",
            "Ablation",
            "Delete a trigger's first, last or a random token and see what its key loses.",
            AblationOptions,
            "mining.analyses.ablation:Ablation",
            "prefixes",
            reuses_triggers=True,
        ),
        Kind(
            "values",
            "Values",
            "Test whether each key's value predicts the token after its triggers.",
            ValuesOptions,
            "mining.analyses.values:Values",
            "prefixes",
            reuses_triggers=True,
        ),
        Kind(
            "composition",
            "Composition",
            "Follow how layers combine memories and refine the prediction.",
            CompositionOptions,
            "mining.analyses.composition:Composition",
            "prefixes",
        ),
        Kind(
            "attention",
            "Attention",
            "Measure each attention head against parts of speech and dependencies.",
            AttentionOptions,
            "mining.analyses.attention:Attention",
            "sentences",
        ),
        Kind(
            "recall",
            "Factual recall",
            "Attribute a recalled fact to heads, feed-forward blocks and keys.",
            RecallOptions,
            "mining.analyses.recall:Recall",
            "facts",
            reads="facts",
        ),
    )
}
ANALYSES = {name: kind for name, kind in KINDS.items() if name != "mine"}


def work_for(request: Request) -> Work:
    """The request's `Work`. This imports torch."""
    work: Work = resolve_name(KINDS[request.kind].work)(request)
    return work
