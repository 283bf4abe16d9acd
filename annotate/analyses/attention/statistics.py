"""The statistics of an attention result, each with a name, a title and a way to read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from mining.analyses.attention.shape import AttentionResult, Head
from mining.errors import UserError


@dataclass(frozen=True)
class Statistic:
    name: str
    """A field of a head, or a group and a tag, as in `to_pos/NOUN`."""
    title: str
    about: str
    unit: str = "Share of attention"
    style: str = ".1%"

    def of(self, head: Mapping[str, Any]) -> float | None:
        """A head's value, or the baseline's."""
        field, _, tag = self.name.partition("/")
        value: float | None = head[field].get(tag) if tag else head.get(field)
        return value

    def grid(self, result: AttentionResult) -> list[list[float | None]]:
        return [[self.of(head) for head in layer] for layer in layers_of(result)]

    def layer_means(self, result: AttentionResult) -> list[float | None]:
        present = ([v for v in row if v is not None] for row in self.grid(result))
        return [fmean(values) if values else None for values in present]

    def highest(self, result: AttentionResult) -> Head:
        return max(result["heads"], key=lambda head: self.of(head) or 0)


ALIGNMENT = Statistic(
    "dependency_alignment",
    "Dependency alignment",
    "The share of attention that joins two words of which one is the other's syntactic head.",
)
DISTANCE = Statistic(
    "distance", "Distance", "How many tokens back attention reaches, on average.", "Tokens", ".2f"
)
NULL_SHARE = Statistic(
    "null_share",
    "Attention to the first token",
    "The mean weight on the first token, which every other statistic leaves out.",
)
GENERAL = (
    ALIGNMENT,
    DISTANCE,
    Statistic(
        "entropy",
        "Entropy",
        "How widely a token's attention is spread. Tokens that give the first token over 0.9 are "
        "skipped.",
        "Nats",
        ".2f",
    ),
    Statistic(
        "variability",
        "Variability",
        "How far attention over the first 10 tokens differs between sentences. A head that goes "
        "by position alone has 0.",
        "Variability",
        ".3f",
    ),
    NULL_SHARE,
    Statistic(
        "to_parent",
        "From a word to its head",
        "The part of dependency alignment in which a word attends to its syntactic head.",
    ),
    Statistic(
        "to_child",
        "From a word to its dependent",
        "The part of dependency alignment in which a word attends to one that depends on it.",
    ),
)
TAG_GROUPS = {
    "to_pos": "Attention to a part of speech",
    "from_pos": "Attention from a part of speech",
    "to_label": "Attention to a dependency label",
    "from_label": "Attention from a dependency label",
}


def of_tags(result: Mapping[str, Any], group: str) -> dict[str, Statistic]:
    """By tag, the corpus's commonest first."""
    goes, shares = group.partition("_")[0], result["baseline"][group]
    verb = "goes to" if goes == "to" else "comes from"
    return {
        tag: Statistic(
            f"{group}/{tag}",
            f"Attention {goes} {tag}",
            f"The share of attention that {verb} words marked {tag}.",
        )
        for tag in sorted(shares, key=lambda tag: -shares[tag])
    }


def general(result: AttentionResult) -> list[Statistic]:
    """Those that this corpus could give: some need a parse, and one needs long sentences."""
    return [one for one in GENERAL if any(one.of(head) is not None for head in result["heads"])]


def available(result: AttentionResult) -> list[Statistic]:
    by_tag = (one for group in TAG_GROUPS for one in of_tags(result, group).values())
    return [*general(result), *by_tag]


def chosen_statistic(result: AttentionResult, name: str) -> Statistic:
    known = {one.name: one for one in available(result)}
    if name and name not in known:
        raise UserError(
            f"This result has no statistic “{name:.80}”. They are named as in its table of heads."
        )
    return known[name] if name else next(iter(known.values()), NULL_SHARE)


def layers_of(result: AttentionResult) -> list[list[Head]]:
    heads = result["heads"]
    width = heads[-1]["head"] + 1
    return [heads[at : at + width] for at in range(0, len(heads), width)]
