"""Whether a key's value predicts the token after its triggers (Geva et al. 2021, section 4).

`p = softmax(read(v))`. Values are read a few hundred at a time, and only each one's top tokens,
highest probability and the rank of its next token are kept: never the whole distribution.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from mining.analyses.intervals import mean, median_interval, quartiles, share_interval
from mining.analyses.memory_results import (
    ConfidenceBin,
    ConfidentValue,
    Promotions,
    ValuesLayer,
    ValuesResult,
)
from mining.analyses.piecewise import Json, Piecewise, Plan
from mining.analyses.result import Header
from mining.analyses.states import finite
from mining.catalog import ValuesOptions
from mining.errors import UserError
from mining.models.loading import LoadedModel, LoadedTokenizer, load_tokenizer
from mining.models.readout import readout_for
from mining.models.vocabulary import token_text, top_tokens
from mining.triggers.store import TriggerStore
from mining.work import Tick

PROMOTED = 5
CONFIDENT = 100
BINS = 8
TRIGGERS = 50
SHARD_KEYS = 3072


@dataclass(frozen=True, slots=True)
class _Value:
    layer: int
    index: int
    promoted: list[int]
    probability: float
    """max p"""
    next_token: int | None
    """What follows the key's top trigger."""
    rank: int | None
    triggers: int
    hits: int

    @property
    def agrees(self) -> bool | None:
        return None if self.next_token is None else self.next_token == self.promoted[0]


class Values(Piecewise[ValuesOptions]):
    def divide(self, tick: Tick) -> Plan:
        store = self.open_run()
        layers = sorted({key.layer for key in store.summaries()})
        if not layers:
            raise UserError("This run has no keys.")
        return Plan.on_run(store, _tasks(store, layers))

    def measure(self, model: LoadedModel, task: Json, tick: Tick) -> Json:
        reader = readout_for(model)
        layer = task["layer"]
        rows: list[tuple[object, ...]] = []
        values = reader.unit_values(model.units[layer], layer, task["indices"])
        values = -values if task["sign"] == "negative" else values
        # A negative id stands for a sentence's end, or for a trigger that the key lacks.
        following = torch.tensor(task["next_tokens"], device=values.device)
        for chunk, scores in reader.directions_in_chunks(values, self.options.readout):
            after = following[chunk]
            promoted = top_tokens(scores, PROMOTED)
            best = scores.gather(1, promoted[:, :1])
            target = scores.gather(1, after[:, :1].clamp_min(0))
            ranks = 1 + torch.stack([row.count_nonzero() for row in scores > target])
            probabilities = finite(model, 1 / scores.sub_(best).exp_().sum(1))
            scored = (after[:, 0] >= 0).tolist()
            rows += zip(
                task["indices"][chunk],
                promoted.tolist(),
                probabilities.tolist(),
                _only_where(scored, after[:, 0].tolist()),
                _only_where(scored, ranks.tolist()),
                (after >= 0).sum(1).tolist(),
                (after == promoted[:, :1]).sum(1).tolist(),
                strict=True,
            )
            tick(len(scored))
        return {"layer": layer, "vocabulary_size": len(reader.unembedding), "values": rows}

    def summarise(self, head: Header, notes: Json, pieces: list[Json]) -> ValuesResult:
        words = load_tokenizer(self.request.model)
        values = [_Value(piece["layer"], *row) for piece in pieces for row in piece["values"]]
        layers = defaultdict(list)
        for value in values:
            layers[value.layer].append(value)
        confident = sorted(values, key=lambda value: -value.probability)[:CONFIDENT]
        return {
            **head,
            "sign": notes["sign"],
            "readout": "raw" if self.options.readout == "raw" else "normed",
            "vocabulary_size": pieces[0]["vocabulary_size"],
            "layers": [_layer(layer, members) for layer, members in layers.items()],
            "confidence": _by_confidence([value for value in values if value.agrees is not None]),
            "confident": [_confident(words, value) for value in confident],
            "promoted": _promotions(words, layers),
        }


def _tasks(store: TriggerStore, layers: list[int]) -> Iterator[tuple[int, Json]]:
    for layer in layers:
        indices, next_tokens = store.next_token_ids(layer)
        for start in range(0, len(indices), SHARD_KEYS):
            chunk = slice(start, start + SHARD_KEYS)
            task = {
                "layer": layer,
                "sign": store.header["sign"],
                "indices": indices[chunk].tolist(),
                "next_tokens": next_tokens[chunk, :TRIGGERS].tolist(),
            }
            yield len(task["indices"]), task


def _only_where(wanted: list[bool], numbers: list[int]) -> list[int | None]:
    return [number if keep else None for keep, number in zip(wanted, numbers, strict=True)]


def _layer(layer: int, values: list[_Value]) -> ValuesLayer:
    scored = [value for value in values if value.agrees is not None]
    agrees = [bool(value.agrees) for value in scored]
    ranks = [value.rank or 0 for value in scored]
    spread = quartiles(ranks)
    # The mean over every way of giving a key another value of its layer. One random shuffle
    # estimates the same figure, but too noisily for shares as small as these.
    tops = Counter(value.promoted[0] for value in values)
    shuffled = [
        (tops[value.next_token] - bool(value.agrees)) / (len(values) - 1)
        for value in scored
        if value.next_token is not None and len(values) > 1
    ]
    return {
        "layer": layer,
        "keys": len(values),
        "scored": len(scored),
        "agreeing": sum(agrees),
        "agreement": mean(agrees),
        "shuffled_agreement": mean(shuffled),
        "median_rank": spread[1] if spread else None,
        "rank_quartiles": spread,
        "intervals": {"agreement": share_interval(agrees), "median_rank": median_interval(ranks)},
    }


def _by_confidence(scored: list[_Value]) -> list[ConfidenceBin]:
    """Bins of equal width in log max p, which spans several powers of ten."""
    if not scored:
        return []
    confidence = np.array([value.probability for value in scored])
    agrees = np.array([value.agrees for value in scored])
    low, high = confidence.min(), confidence.max()
    edges = np.geomspace(low, high, BINS + 1 if high > low else 2).clip(low, high)
    bins = np.digitize(confidence, edges[1:-1])
    return [
        {
            "low": float(edges[number]),
            "high": float(edges[number + 1]),
            "keys": int((bins == number).sum()),
            "agreement": mean(agrees[bins == number]),
            "interval": share_interval(agrees[bins == number]),
        }
        for number in range(len(edges) - 1)
    ]


def _confident(words: LoadedTokenizer, value: _Value) -> ConfidentValue:
    return {
        "layer": value.layer,
        "index": value.index,
        "token": token_text(words, value.promoted[0]),
        "probability": value.probability,
        "triggers": value.triggers,
        "hits": value.hits,
        "precision": value.hits / value.triggers if value.triggers else None,
    }


def _promotions(words: LoadedTokenizer, layers: dict[int, list[_Value]]) -> Promotions:
    used = sorted({t for values in layers.values() for value in values for t in value.promoted})
    place = {token: number for number, token in enumerate(used)}
    return {
        "vocabulary": [token_text(words, token) for token in used],
        "layers": [
            {
                "layer": layer,
                "indices": [value.index for value in values],
                "tokens": [[place[token] for token in value.promoted] for value in values],
                "agrees": [value.agrees for value in values],
            }
            for layer, values in layers.items()
        ],
    }
