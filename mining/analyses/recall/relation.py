"""One relation, from its prompts to its figures.

It takes two passes: heads are classed by their mean over all the kept facts, and only then can
the classes be read and knocked out.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mining.analyses.intervals import mean, mean_interval
from mining.analyses.recall.attribution import Attributor
from mining.analyses.recall.classes import classes_by_threshold, classify
from mining.analyses.recall.mechanisms import Mechanisms
from mining.analyses.recall.prompts import Prompt
from mining.analyses.recall.shape import Fact, Relation
from mining.analyses.recall.waterfall import describe_fact, describe_head, largest_keys
from mining.catalog import RecallOptions
from mining.work import Tick

BATCH_FACTS = 32
_BATCH_TOKENS = 640
_KEYS_SHOWN = 20


def analyse_relation(
    attributor: Attributor,
    name: str,
    templates: list[str],
    prompts: Sequence[Prompt],
    options: RecallOptions,
    tick: Tick,
) -> Relation:
    facts, sums, error = _attribute(attributor, prompts, options.top_rank, tick)
    waterfalls = {at: fact["waterfall"] for at, fact in enumerate(facts) if fact["waterfall"]}
    logits = [facts[at]["centred_logit"] for at in waterfalls]
    relation: Relation = {
        "name": name,
        "templates": templates,
        "kept": len(waterfalls),
        "dropped": len(facts) - len(waterfalls),
        "ambiguous": sum(facts[at]["ambiguous"] for at in waterfalls),
        "centred_logit": mean(logits),
        "interval": mean_interval(logits),
        "embeddings": mean([each["embeddings"] for each in waterfalls.values()]),
        "biases": mean([each["biases"] for each in waterfalls.values()]),
        "mlps": [],
        "heads": [],
        "keys": [],
        "thresholds": [],
        "mechanisms": [],
        "knockouts": [],
        "largest_error": error,
        "facts": facts,
    }
    if not waterfalls:
        return relation

    heads, mlps, keys, coefficients = (total / len(waterfalls) for total in sums)
    rule = (heads.numpy(), options.heads, options.threshold, options.last_token)
    kinds = classify(*rule)
    relation["thresholds"] = classes_by_threshold(*rule)
    relation["mlps"] = mlps.tolist()
    relation["keys"] = largest_keys(keys, coefficients, _KEYS_SHOWN)
    relation["heads"] = [describe_head(heads, *place) for place in np.ndindex(heads.shape[:2])]
    for head in (*relation["heads"], *(h for each in waterfalls.values() for h in each["heads"])):
        head["kind"] = kinds.get((head["layer"], head["head"]))

    mechanisms = Mechanisms(attributor, heads, kinds, {prompt.target for prompt in prompts})
    for batch in _batches(prompts, waterfalls):
        for at, found in zip(batch, mechanisms.add([prompts[at] for at in batch]), strict=True):
            facts[at]["mechanisms"] = found
        tick(len(batch))
    relation["mechanisms"] = mechanisms.of_relation()
    relation["knockouts"] = mechanisms.knockouts()
    return relation


def _attribute(
    attributor: Attributor, prompts: Sequence[Prompt], top_rank: int, tick: Tick
) -> tuple[list[Fact], list[Tensor], float]:
    """The facts, the kept ones' sums by head, block, key and coefficient, and the worst error."""
    answers = defaultdict(set)
    for prompt in prompts:
        answers[prompt.target].add(prompt.answer)
    facts: dict[int, Fact] = {}
    sums = [torch.tensor(0.0, dtype=torch.float64)] * 4
    error = 0.0
    for batch in _batches(prompts, range(len(prompts))):
        targets = torch.tensor([prompts[at].target for at in batch], device=attributor.device)
        found = attributor.attribute(attributor.trace([prompts[at] for at in batch]), targets)
        error = max(error, found.error)
        for row, at in enumerate(batch):
            facts[at] = describe_fact(attributor.model, prompts[at], found, row, top_rank)
            facts[at]["ambiguous"] |= len(answers[prompts[at].target]) > 1
        kept = [row for row, at in enumerate(batch) if facts[at]["waterfall"]]
        parts = (found.heads, found.mlps, found.keys, found.coefficients)
        sums = [s + part[kept].cpu().double().sum(0) for s, part in zip(sums, parts, strict=True)]
        tick(len(batch) - len(kept))
    return [facts[at] for at in range(len(prompts))], sums, error


def _batches(prompts: Sequence[Prompt], chosen: Iterable[int]) -> Iterator[list[int]]:
    """Places in `prompts`, grouped by length, so that nothing is padded."""
    by_length = defaultdict(list)
    for at in chosen:
        by_length[len(prompts[at].ids)].append(at)
    for length, places in by_length.items():
        size = max(1, min(BATCH_FACTS, _BATCH_TOKENS // length))
        for start in range(0, len(places), size):
            yield places[start : start + size]
