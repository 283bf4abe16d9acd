"""Where the heads look in a typed sentence. As in the analysis, no start token is added."""

import base64
from typing import Any

import torch
from torch import Tensor

from mining.analyses.attention.shape import MOST_TOKENS_DRAWN
from mining.analyses.heads import Heads, watch_heads
from mining.errors import UserError
from mining.models.loading import LoadedModel
from mining.probes.arguments import Prompt, check_whole, read_prompt


def attention_head(model: LoadedModel, text: str, layer: int, head: int) -> dict[str, Any]:
    """One head. Row i of `weights` and `scores` runs over tokens 0 to i.

    `queries[i]` times `keys[j]`, entry by entry, are the products behind `scores[i][j]`: their
    sum, after the model's scaling and any position bias or soft cap. A masked score is None.
    """
    prompt = _short_prompt(model, text)
    check_whole("layer", layer, 0, len(model.blocks) - 1)
    seen: list[Heads] = []
    watch_heads(model, torch.tensor([prompt.ids]), seen.append)
    heads = seen[layer]
    check_whole("head", head, 0, heads.weights.shape[1] - 1)
    masked = torch.finfo(model.dtype).min / 2
    return {
        "layer": layer,
        "head": head,
        "tokens": prompt.tokens(),
        "weights": _triangle(heads.weights[0, head]),
        "scores": [
            [score if score > masked else None for score in row]
            for row in _triangle(heads.scores[0, head])
        ],
        "queries": heads.queries[0, head].tolist(),
        "keys": heads.keys[0, head].tolist(),
    }


def attention_grid(model: LoadedModel, text: str) -> dict[str, Any]:
    """Every head, for drawing small.

    `layers[l][h]` is base 64: the rows of the head's triangle in turn, a byte a weight, out of 255.
    """
    prompt = _short_prompt(model, text)
    rows, columns = torch.tril_indices(len(prompt.ids), len(prompt.ids))
    layers: list[list[str]] = []

    def pack(heads: Heads) -> None:
        levels = (heads.weights[0].float().cpu()[:, rows, columns] * 255).round().byte()
        layers.append([base64.b64encode(bytes(head)).decode() for head in levels.tolist()])

    watch_heads(model, torch.tensor([prompt.ids]), pack)
    return {"tokens": prompt.tokens(), "layers": layers}


def _short_prompt(model: LoadedModel, text: str) -> Prompt:
    prompt = read_prompt(model, text)
    if len(prompt.ids) > MOST_TOKENS_DRAWN:
        raise UserError(
            f"The text has {len(prompt.ids)} tokens, and attention is drawn for at most "
            f"{MOST_TOKENS_DRAWN}. Shorten it."
        )
    return prompt


def _triangle(matrix: Tensor) -> list[list[float]]:
    return [row[: place + 1] for place, row in enumerate(matrix.tolist())]
