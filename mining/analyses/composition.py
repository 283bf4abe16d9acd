"""How memories combine within a layer and across layers (Geva et al. 2021, section 5).

`y` is a feed-forward block's output, `o` its layer's output, and `r = o − y` the residual.
"""

import heapq
import math
import random
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mining.analyses.intervals import mean_interval, median_interval, quartiles, share_interval
from mining.analyses.memory_results import ChangedPrediction, CompositionLayer, CompositionResult
from mining.analyses.piecewise import Json, Piecewise, Plan
from mining.analyses.result import Header
from mining.analyses.states import LayerState, check_layers_end_on_blocks, layer_states
from mining.catalog import CompositionOptions
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.errors import UserError
from mining.models.loading import LoadedModel, LoadedTokenizer, load_tokenizer
from mining.models.readout import Readout, readout_for
from mining.models.vocabulary import token_text, top_tokens
from mining.options import parse_options
from mining.triggers.tokenising import Row, Tokenising
from mining.work import Tick

EXAMPLES = 30
SHARD_PREFIXES = 200
FEWEST_SHARDS = 8
"""Every shard also reads its share of the values, which is long work however few the prefixes."""


class Composition(Piecewise[CompositionOptions]):
    def divide(self, tick: Tick) -> Plan:
        summary = CorpusSummary()
        prefixes = self.sample(summary, tick)
        count = max(math.ceil(len(prefixes) / SHARD_PREFIXES), min(len(prefixes), FEWEST_SHARDS))
        chunks = [prefixes[_share(len(prefixes), number, count)] for number in range(count)]
        tasks = [
            (len(chunk), {"prefixes": chunk, "share": [number, count]})
            for number, chunk in enumerate(chunks)
        ]
        return Plan(summary.as_dict(), tasks)

    def sample(self, summary: CorpusSummary, tick: Tick) -> list[Json]:
        """One random prefix of each of a random sample of sentences, in random order."""
        rng = random.Random(self.options.seed)
        words = load_tokenizer(self.request.model)
        corpus = parse_options(CorpusOptions, self.request.corpus_options)
        tokenise = Tokenising.of(words, corpus)

        def drawn() -> Iterator[tuple[float, Row]]:
            for sentence in read_sentences(self.request.inputs, corpus, summary):
                if sentence.index % 1000 == 0:
                    tick(0)
                yield rng.random(), (sentence.text, sentence.index, sentence.document, 0)

        prefixes = []
        for _, row in heapq.nsmallest(self.options.prefixes, drawn()):
            table = tokenise([row])[0]
            run = np.flatnonzero(table.tokens.depths < tokenise.longest)
            if len(ends := run[table.nominating(tokenise.longest)]):
                one = table.trigger(int(ends[rng.randrange(len(ends))]), 0, None, 1, "")
                prefixes.append(
                    {"ids": one.token_ids, "text": one.prefix, "next": one.next_token_id}
                )
        if not prefixes:
            raise UserError("This model's tokenizer finds no token in the corpus.")
        return prefixes

    def measure(self, model: LoadedModel, task: Json, tick: Tick) -> Json:
        reader, how = readout_for(model), self.options.readout
        check_layers_end_on_blocks(model)
        value_tops = []
        for layer, block in enumerate(model.blocks):
            values = reader.values(layer, _share(block.keys, *task["share"]))
            tops = [top_tokens(scores) for _, scores in reader.directions_in_chunks(values, how)]
            value_tops.append(torch.cat(tops).unique().tolist() if tops else [])
            tick(0)
        rows = [{"text": prefix["text"], "next": prefix["next"]} for prefix in task["prefixes"]]
        for places, states in layer_states(model, [prefix["ids"] for prefix in task["prefixes"]]):
            found = _read(reader, states, how)
            for row, place in enumerate(places):
                rows[place].update({name: table[row].tolist() for name, table in found.items()})
            tick(len(places))
        return {"value_tops": value_tops, "prefixes": rows}

    def summarise(self, head: Header, notes: Json, pieces: list[Json]) -> CompositionResult:
        rows = [row for piece in pieces for row in piece["prefixes"]]
        tables = {
            name: np.array([row[name] for row in rows])
            for name in ("active", "r", "y", "o", "probability")
        }
        layers = [
            _layer(layer, tables, [top for piece in pieces for top in piece["value_tops"][layer]])
            for layer in range(tables["o"].shape[1])
        ]
        words = load_tokenizer(self.request.model)
        changed = [row for row in rows if row["o"][-1] != row["r"][-1]]
        return {
            **head,
            "readout": "raw" if self.options.readout == "raw" else "normed",
            "prefixes": len(rows),
            "layers": layers,
            "examples": [_example(words, row) for row in changed[:EXAMPLES]],
        }


def _share(size: int, number: int, count: int) -> slice:
    return slice(size * number // count, size * (number + 1) // count)


def _read(reader: Readout, states: list[LayerState], how: str) -> dict[str, Tensor]:
    """Top tokens of r, y and o, the active share, and r's probability of the model's prediction.

    Each is [prefixes, layers].
    """
    shape = (len(states), len(states[0].output))

    def stacked(vectors: list[Tensor]) -> Tensor:
        return torch.cat([vector.to(reader.unembedding) for vector in vectors])

    def tops(chunks: Iterator[tuple[slice, Tensor]]) -> Tensor:
        return torch.cat([top_tokens(scores) for _, scores in chunks])

    y = tops(reader.directions_in_chunks(stacked([state.write for state in states]), how))
    o = tops(reader.residuals_in_chunks(stacked([state.output for state in states])))
    predicted = o[-shape[1] :].repeat(len(states), 1)
    r, probability = [], []
    for chunk, logits in reader.residuals_in_chunks(stacked([state.residual for state in states])):
        r.append(top_tokens(logits))
        weights = logits.sub_(logits.gather(1, r[-1])).exp_()
        probability.append(weights.gather(1, predicted[chunk]) / weights.sum(1, keepdim=True))
    active = stacked([state.active.float().mean(1) for state in states])
    found = {"r": torch.cat(r), "y": y, "o": o, "probability": torch.cat(probability)}
    return {name: flat.view(shape).T.cpu() for name, flat in {**found, "active": active}.items()}


def _layer(
    layer: int, tables: dict[str, NDArray[np.float64]], value_tops: list[int]
) -> CompositionLayer:
    r, y, o = (tables[name][:, layer] for name in "ryo")
    active, probability = tables["active"][:, layer], tables["probability"][:, layer]
    flags = {
        "zero_agreement": ~np.isin(y, value_tops),
        "residual_matches_output": r == tables["o"][:, -1],
        "residual": (o == r) & (o != y),
        "agreement": (o == r) & (o == y),
        "ffn": (o != r) & (o == y),
        "composition": (o != r) & (o != y),
    }
    shares = {name: float(happened.mean()) for name, happened in flags.items()}
    return {
        "layer": layer,
        "active": float(active.mean()),
        "zero_agreement": shares["zero_agreement"],
        "residual_matches_output": shares["residual_matches_output"],
        "output_probability": float(probability.mean()),
        "output_probability_quartiles": quartiles(probability) or [],
        "residual": shares["residual"],
        "agreement": shares["agreement"],
        "ffn": shares["ffn"],
        "composition": shares["composition"],
        "intervals": {
            "active": _within_unit(mean_interval(active)),
            "output_probability": _within_unit(mean_interval(probability)),
            "median_probability": median_interval(probability),
            **{name: share_interval(happened) for name, happened in flags.items()},
        },
    }


def _within_unit(interval: list[float] | None) -> list[float] | None:
    return interval and [max(0.0, interval[0]), min(1.0, interval[1])]


def _example(words: LoadedTokenizer, row: Json) -> ChangedPrediction:
    return {
        "prefix": row["text"],
        "residual_token": token_text(words, row["r"][-1]),
        "ffn_token": token_text(words, row["y"][-1]),
        "output_token": token_text(words, row["o"][-1]),
        "next_token": None if row["next"] is None else token_text(words, row["next"]),
    }
