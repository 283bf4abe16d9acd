"""Questions about keys and values, for the explorer. Scores are float32 logits."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from mining.analyses.states import LayerState, finite, layer_states
from mining.errors import UserError
from mining.forward.passes import coefficients
from mining.models.blocks import Hooks
from mining.models.dictionaries.features import Features
from mining.models.hooks import hooked
from mining.models.loading import LoadedModel
from mining.models.readout import Readout, readout_for
from mining.models.vocabulary import token_text, top_tokens
from mining.probes.arguments import check_choice, check_key, check_whole, read_prompt

MAX_SCALE = 100
_MOST_SHOWN = 50


def key_on_text(model: LoadedModel, *, layer: int, index: int, text: str) -> dict[str, Any]:
    """A key's coefficient on each token of a sentence."""
    check_key(model, layer, index)
    prompt = read_prompt(model, text)
    along = coefficients(model, [prompt.ids], [(layer, index)])[0][:, 0].tolist()
    tokens = [{**token, "coefficient": m} for token, m in zip(prompt.tokens(), along, strict=True)]
    return {"text": prompt.text, "tokens": tokens}


def value_tokens(
    model: LoadedModel,
    *,
    layer: int,
    index: int,
    sign: str = "positive",
    readout: str = "normed",
    count: int = 10,
) -> dict[str, Any]:
    """The tokens that a key's value promotes and suppresses most."""
    check_key(model, layer, index)
    check_choice("sign", sign, "positive", "negative")
    check_choice("readout", readout, "normed", "raw")
    check_whole("count", count, 1, _MOST_SHOWN)
    reader = readout_for(model)
    value = reader.unit_values(model.units[layer], layer, [index])[0]
    scores = finite(model, reader.direction(-value if sign == "negative" else value, readout))
    columns = {"score": scores, "probability": scores.softmax(0)}
    return {
        "sign": sign,
        "readout": readout,
        "promotes": _listed(model, scores, count, columns),
        "suppresses": _listed(model, -scores, count, columns),
    }


def prompt_layers(model: LoadedModel, *, text: str, count: int = 5) -> dict[str, Any]:
    """How the prediction after a prompt takes shape, and which keys shape it."""
    check_whole("count", count, 1, 20)
    prompt = read_prompt(model, text)
    reader = readout_for(model)
    [(_, states)] = layer_states(model, [prompt.ids])
    # Reading many vectors costs little more than reading one, so all layers go together.
    before = reader.residual(torch.cat([state.residual for state in states])).softmax(-1)
    after = reader.residual(torch.cat([state.output for state in states])).softmax(-1)
    block_tops = top_tokens(reader.direction(torch.cat([state.write for state in states])))
    predicted = int(after[-1].argmax())
    toward = reader.attribution_direction(predicted, states[-1].output[0])
    leading = _leading_keys(
        model, reader, states, _at_last(model, prompt.ids, states), toward, count
    )
    layers = [
        {
            "layer": layer,
            "before": _likeliest(model, before[layer], 3),
            "after": _likeliest(model, after[layer], 3),
            "ffn": _token(model, int(block_tops[layer])),
            "prediction_probability": float(after[layer, predicted]),
            "prediction_rank": int((after[layer] > after[layer, predicted]).sum()) + 1,
            **leading[layer],
        }
        for layer in range(len(states))
    ]
    return {
        "text": prompt.text,
        "tokens": prompt.tokens(),
        "prediction": _likeliest(model, after[-1], 5),
        "layers": layers,
    }


def _at_last(
    model: LoadedModel, ids: list[int], states: list[LayerState]
) -> dict[int, tuple[Tensor, float]]:
    """By layer, at the last token: every unit's coefficient, and a factor of all their writes."""
    features = {at: units for at, units in model.units.items() if isinstance(units, Features)}
    if not features:
        return {layer: (state.coefficients[0], 1.0) for layer, state in enumerate(states)}
    pieces: dict[int, list[Tensor]] = {layer: [] for layer in features}

    def keep(layer: int, seen: Tensor) -> None:
        pieces[layer].append(seen[-1].float().clone())

    def hooks() -> Hooks:
        for layer, units in features.items():
            yield from units.watch(torch.arange(units.count), partial(keep, layer))
            yield from units.watch_spread(partial(keep, layer))

    with hooked(hooks()), torch.no_grad():
        model.base(
            input_ids=torch.tensor([model.start + ids], device=model.device), use_cache=False
        )
    return {layer: (torch.cat(own[:-1]), float(own[-1])) for layer, own in pieces.items()}


def _leading_keys(
    model: LoadedModel,
    reader: Readout,
    states: list[LayerState],
    at_last: dict[int, tuple[Tensor, float]],
    toward: Tensor,
    count: int,
) -> list[dict[str, Any]]:
    """By layer, the units whose write `mᵢ·vᵢ` is largest, and those that add most to the logit."""
    leading: list[dict[str, Any]] = [{"largest": [], "supporting": []} for _ in states]
    keys: list[dict[str, Any]] = []
    writes = []
    for layer, (every, factor) in at_last.items():
        # Most experts' keys and features are at 0, and all their values would fill the memory.
        units, indexes = model.units[layer], every.cpu().nonzero()[:, 0].tolist()
        values = reader.unit_values(units, layer, indexes)
        m = every[indexes].to(values)
        weights = m * factor
        if units.before_block_norm:
            weights *= reader.post_norms[layer].scale(states[layer].unnormed[0])
        sizes, effects = weights.abs() * values.norm(dim=1), weights * (values @ toward)
        columns = {"coefficient": m, "size": sizes, "effect": effects}
        for group, order in (("largest", sizes), ("supporting", effects)):
            chosen = order.topk(min(count, len(order))).indices
            writes.append(weights[chosen, None] * values[chosen])
            leading[layer][group] = [
                {"index": indexes[at], **{name: float(of[at]) for name, of in columns.items()}}
                for at in chosen.tolist()
            ]
            keys += leading[layer][group]
    for rows, scores in reader.directions_in_chunks(torch.cat(writes), "normed"):
        for key, tokens in zip(keys[rows], top_tokens(scores, 3).tolist(), strict=True):
            key["promotes"] = [token_text(model, token) for token in tokens]
    return leading


@torch.no_grad()
def scale_key(
    model: LoadedModel,
    *,
    layer: int,
    index: int,
    text: str,
    scale: float = 0.0,
    positions: str = "all",
    count: int = 10,
) -> dict[str, Any]:
    """The next-token distribution before and after a key's coefficient is multiplied by `scale`.

    `positions` is `all` the prompt's tokens (never the start token), or its `last` alone.
    """
    check_key(model, layer, index)
    check_choice("positions", positions, "all", "last")
    check_whole("count", count, 1, _MOST_SHOWN)
    if type(scale) not in (int, float) or not abs(scale) <= MAX_SCALE:
        raise UserError(f"“scale” must be a number from −{MAX_SCALE} to {MAX_SCALE}.")
    prompt = read_prompt(model, text)
    ids = torch.tensor([model.start + prompt.ids], device=model.device)
    units, factors = model.units[layer], torch.ones(ids.shape[1])
    factors[len(model.start) if positions == "all" else -1 :] = scale
    at_last: list[float] = []

    def predict() -> Tensor:
        logits = model.model(input_ids=ids, use_cache=False, logits_to_keep=1).logits
        return finite(model, logits[0, -1].float()).log_softmax(0)

    with hooked(units.watch(torch.tensor([index]), lambda m: at_last.append(float(m[-1, 0])))):
        before = predict()
    with hooked(units.scale(index, factors)):
        after = predict()
    columns = {"before": before.exp(), "after": after.exp()}
    change = columns["after"] - columns["before"]
    return {
        "text": prompt.text,
        "coefficient": at_last[0],
        "scale": scale,
        "positions": positions,
        "before": _listed(model, before, count, columns),
        "after": _listed(model, after, count, columns),
        "gained": _listed(model, change, min(count, int((change > 0).sum())), columns),
        "lost": _listed(model, -change, min(count, int((change < 0).sum())), columns),
        "moved": float(change.abs().sum() / 2),
        "kl": max(0.0, float(columns["before"] @ (before - after))),
    }


def _token(model: LoadedModel, token: int) -> dict[str, Any]:
    return {"id": token, "text": token_text(model, token)}


def _listed(
    model: LoadedModel, order: Tensor, count: int, columns: dict[str, Tensor]
) -> list[dict[str, Any]]:
    """The tokens that are highest in `order`, each with its entry of every column."""
    return [
        {**_token(model, token), **{name: float(column[token]) for name, column in columns.items()}}
        for token in order.topk(min(count, len(order))).indices.tolist()
    ]


def _likeliest(model: LoadedModel, probabilities: Tensor, count: int) -> list[dict[str, Any]]:
    return _listed(model, probabilities, count, {"probability": probabilities})
