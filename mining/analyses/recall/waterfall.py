"""One fact's path to its logit, as plain data."""

from torch import Tensor

from mining.analyses.recall.attribution import Attribution
from mining.analyses.recall.prompts import Prompt
from mining.analyses.recall.shape import Fact, Head, Key, Waterfall
from mining.models.loading import LoadedTokenizer
from mining.models.vocabulary import token_text

SHOWN = 10
"""How many of a fact's heads and keys are named."""


def describe_fact(
    tokenizer: LoadedTokenizer, prompt: Prompt, found: Attribution, row: int, top_rank: int
) -> Fact:
    """A fact whose target ranks below `top_rank` has no waterfall. 0 gives every fact one."""
    logits = found.logits[row]
    rank = 1 + int((logits > logits[prompt.target]).sum())
    target = token_text(tokenizer, prompt.target)
    return {
        "subject": prompt.subject,
        "answer": prompt.answer,
        "prompt": prompt.text,
        "target": target,
        "prediction": token_text(tokenizer, int(logits.argmax())),
        "rank": rank,
        "centred_logit": float(logits[prompt.target]),
        "ambiguous": not target.strip(),
        "waterfall": None if 0 < top_rank < rank else _waterfall(found, row),
        "mechanisms": [],
    }


def describe_head(heads: Tensor, layer: int, head: int) -> Head:
    """`heads` is [layers, heads, groups]."""
    start, subject, relation, end = heads[layer, head].tolist()
    return {
        "layer": layer,
        "head": head,
        "start": start,
        "subject": subject,
        "relation": relation,
        "end": end,
        "kind": None,
    }


def largest_keys(keys: Tensor, coefficients: Tensor, count: int) -> list[Key]:
    """Both are [layers, keys]."""
    return [
        {
            "layer": layer,
            "index": index,
            "coefficient": float(coefficients[layer, index]),
            "attribution": float(keys[layer, index]),
        }
        for layer, index in _largest(keys, count)
    ]


def _waterfall(found: Attribution, row: int) -> Waterfall:
    heads, keys = found.heads[row], found.keys[row]
    return {
        "embeddings": float(found.embeddings[row]),
        "biases": float(found.biases[row]),
        "attention": heads.sum((1, 2)).tolist(),
        "mlps": found.mlps[row].tolist(),
        "heads": [describe_head(heads, *place) for place in _largest(heads.sum(-1), SHOWN)],
        "keys": largest_keys(keys, found.coefficients[row], SHOWN),
    }


def _largest(grid: Tensor, count: int) -> list[tuple[int, int]]:
    """The places of the entries that are largest in size, whatever their sign."""
    places = grid.abs().flatten().topk(min(count, grid.numel())).indices
    return [divmod(place, grid.shape[1]) for place in places.tolist()]
