"""Every kind of job and its settings. Free of torch, so that pages and `--help` can read it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pkgutil import resolve_name
from typing import Any, Literal

from mining.errors import UserError
from mining.models.spec import ModelSpec
from mining.options import option, parse_options
from mining.work import Request, Work


@dataclass(frozen=True)
class MiningOptions:
    keys_per_layer: str = option("10", "How many keys to sample in each layer, or “all”.")
    keys: str = option("", "Exact keys instead of a sample, as layer:index pairs: 0:12,9:652.")
    top: int = option(25, "How many triggers each key keeps.", low=1, high=1000)
    seed: int = option(0, "Seeds the sample of keys and the decoys.", low=0, high=2**31 - 1)
    sign: str = option("positive", "Which end to rank.", choices=("positive", "negative"))
    rescore: str = option(
        "sample",
        "What float32 scores again after low precision: the triggers of the keys that studies "
        "draw first (sample), those of every key (triggers), reserves too (all), or nothing.",
        choices=("sample", "triggers", "all", "none"),
    )


def _keys_per_layer(default: str) -> str:
    return option(default, "With no run given: how many keys to mine in each layer, or “all”.")


def _readout() -> str:
    return option(
        "normed",
        "Read values through the final norm's gain, or raw, as the paper did.",
        choices=("normed", "raw"),
    )


@dataclass(frozen=True)
class _ReadsTriggers:
    keys_per_layer: str = _keys_per_layer("10")
    keys: str = option("", "With no run given: exact keys to mine instead, as 0:12,9:652.")
    sign: str = option(
        "positive", "With no run given: which end to rank.", choices=("positive", "negative")
    )
    seed: int = option(0, "Seeds every random choice.", low=0, high=2**31 - 1)


@dataclass(frozen=True)
class AblationOptions(_ReadsTriggers):
    max_keys: int = option(100, "The most keys of a layer to test.", low=1, high=100)
    max_triggers: int = option(50, "The most triggers of a key to test.", low=1, high=50)


@dataclass(frozen=True)
class ValuesOptions(_ReadsTriggers):
    keys_per_layer: str = _keys_per_layer("all")
    readout: str = _readout()


@dataclass(frozen=True)
class CompositionOptions:
    prefixes: int = option(
        4000, "How many random prefixes to read, one a sentence.", low=1, high=100_000
    )
    readout: str = _readout()
    seed: int = option(0, "Seeds the sample of prefixes.", low=0, high=2**31 - 1)


@dataclass(frozen=True)
class AttentionOptions:
    exemplars: int = option(5, "How many exemplar sentences each head keeps.", low=1, high=50)
    spacy: str = option(
        "", "An installed spaCy pipeline, such as en_core_web_sm, for text that is not CoNLL-U."
    )
    max_tokens: int = option(1024, "Longer sentences are cut, and counted.", low=10, high=8192)


@dataclass(frozen=True)
class RecallOptions:
    template: str = option("", "A prompt with {} for the subject, in place of the file's own.")
    top_rank: int = option(
        10, "Keep facts whose answer the model ranks this high; 0 keeps all.", low=0, high=10**6
    )
    heads: int = option(10, "How many of a relation's largest heads to class.", low=1, high=200)
    threshold: float = option(
        10.0,
        "How many times more a subject or relation head draws from its source than the other.",
        low=1,
        high=10**6,
    )
    last_token: str = option(
        "relation",
        "In classing heads, count the prompt's last token with the relation, or keep it apart.",
        choices=("relation", "apart"),
    )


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
    """It reads a finished run. With none given, one is mined first: see `mining_for`."""
    result: str = "mining.analyses.result:Header"
    """`module:TypedDict`, free of torch, that an imported result is checked against."""

    @property
    def takes_dictionaries(self) -> bool:
        return self.name == "mine" or self.reuses_triggers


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
            "triggers",
            reuses_triggers=True,
            result="mining.analyses.memory_results:AblationResult",
        ),
        Kind(
            "values",
            "Values",
            "Test whether each key's value predicts the token after its triggers.",
            ValuesOptions,
            "mining.analyses.values:Values",
            "keys",
            reuses_triggers=True,
            result="mining.analyses.memory_results:ValuesResult",
        ),
        Kind(
            "composition",
            "Composition",
            "Follow how layers combine values and refine the prediction.",
            CompositionOptions,
            "mining.analyses.composition:Composition",
            "prefixes",
            result="mining.analyses.memory_results:CompositionResult",
        ),
        Kind(
            "attention",
            "Attention",
            "Measure each attention head against parts of speech and dependencies.",
            AttentionOptions,
            "mining.analyses.attention.job:Attention",
            "sentences",
            result="mining.analyses.attention.shape:AttentionResult",
        ),
        Kind(
            "recall",
            "Factual recall",
            "Attribute a recalled fact to heads, feed-forward blocks and keys.",
            RecallOptions,
            "mining.analyses.recall.job:Recall",
            "facts",
            reads="facts",
            result="mining.analyses.recall.shape:RecallResult",
        ),
    )
}
ANALYSES = {name: kind for name, kind in KINDS.items() if name != "mine"}


def mining_for(kind: Kind, options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the run that an analysis mines for itself: those it shares with mining."""
    given = asdict(parse_options(kind.options, options))
    return {item.name: given[item.name] for item in fields(MiningOptions) if item.name in given}


SETTLED_BY_RUN = ("keys_per_layer", "keys", "sign")
"""Options that an analysis takes from the run that it reads, whatever it was asked for."""


def settled_by(run_options: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(run_options[name]) for name in SETTLED_BY_RUN if name in run_options}


def check_units(kind: Kind, model: ModelSpec, options: Mapping[str, Any]) -> None:
    """Refuse what has no meaning for a dictionary's features."""
    if model.dictionaries and not kind.takes_dictionaries:
        raise UserError(
            f"{kind.title} is about the model's own heads and blocks, and has no meaning for a "
            "dictionary's features. Run it with no dictionary."
        )
    if model.dictionaries and options.get("sign") == "negative":
        raise UserError("A feature is active above 0, so it has no negative end to rank.")


def work_for(request: Request) -> Work:
    """The request's `Work`. This imports torch."""
    check_units(KINDS[request.kind], request.model, request.options)
    work: Work = resolve_name(KINDS[request.kind].work)(request)
    return work
