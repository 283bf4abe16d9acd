"""Running sentences through the model and adding up where each head looks."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mining.analyses.attention.tokens import TaggedSentence
from mining.analyses.attention.totals import OPENING, Exemplar, Totals
from mining.analyses.heads import Heads, watch_heads
from mining.models.loading import LoadedModel
from mining.work import Tick

MOSTLY_NULL = 0.9
"""Entropy skips a row that gives the first token more than this."""

BATCH_TOKENS = {"cpu": 640}
_ACCELERATOR_TOKENS = 4096


def measure(
    model: LoadedModel, sentences: Sequence[TaggedSentence], keep: int, tick: Tick
) -> Totals:
    totals = Totals(keep)
    for batch in _batches(model, sentences):
        totals.absorb(_Batch(batch, keep).run(model))
        tick(len(batch))
    return totals


def openings(
    model: LoadedModel, sentences: Sequence[TaggedSentence]
) -> Iterator[NDArray[np.float32]]:
    """The weights among each sentence's first tokens, as [sentences, layers, heads, cells]."""
    rows = [sentence.ids[:OPENING] for sentence in sentences if len(sentence.ids) >= OPENING]
    size = max(1, _budget(model) // OPENING)
    layers: list[Tensor] = []
    for at in range(0, len(rows), size):
        layers.clear()
        ids = torch.tensor(rows[at : at + size])
        watch_heads(model, ids, lambda heads: layers.append(_opening(heads.weights)))
        yield torch.stack(layers, dim=1).numpy()


def _opening(weights: Tensor) -> Tensor:
    """[..., i, j] → [..., cells], for 1 ≤ j ≤ i < OPENING."""
    rows, columns = torch.tril_indices(OPENING - 1, OPENING - 1) + 1
    return weights[..., rows, columns].float().cpu()


def _budget(model: LoadedModel) -> int:
    return BATCH_TOKENS.get(model.device.type, _ACCELERATOR_TOKENS)


def _batches(
    model: LoadedModel, sentences: Sequence[TaggedSentence]
) -> Iterator[list[TaggedSentence]]:
    """Sorted by length, so that little is padding."""
    batch: list[TaggedSentence] = []
    for sentence in sorted(sentences, key=lambda each: len(each.ids)):
        if batch and (len(batch) + 1) * len(sentence.ids) > _budget(model):
            yield batch
            batch = []
        batch.append(sentence)
    if batch:
        yield batch


class _Batch:
    """Padding goes on the right, where no real token of a causal model can see it."""

    def __init__(self, sentences: list[TaggedSentence], keep: int) -> None:
        self.sentences, self.keep = sentences, keep
        self.ids = _padded([sentence.ids for sentence in sentences], 0)
        lengths = torch.tensor([len(sentence.ids) for sentence in sentences])
        self.long_enough = lengths >= OPENING
        places = torch.arange(self.ids.shape[1])
        self.rows = (places > 0) & (places < lengths[:, None])
        """[batch, i]: the real tokens after the first."""
        self.pairs = self.rows[:, :, None] & (places > 0) & (places <= places[:, None])
        """[batch, i, j]: the pairs that count."""
        self.of_pairs = self._pair_properties(places)
        self.of_tokens = self._token_properties()
        self.sums: list[dict[str, Tensor]] = []
        self.exemplars: list[list[Exemplar]] = []
        self.openings: list[Tensor] = []

    def _pair_properties(self, places: Tensor) -> dict[str, Tensor]:
        words = _padded([sentence.words for sentence in self.sentences], -1)
        heads = _padded([sentence.heads for sentence in self.sentences], -1)
        depends = (heads[:, :, None] == words[:, None, :]) & (heads[:, :, None] >= 0)
        depends &= words[:, :, None] != words[:, None, :]
        properties = {
            "all": torch.tensor(1),
            "distance": places[:, None] - places,
            "in_tagged": torch.tensor([each.tagged for each in self.sentences])[:, None, None],
            "in_parsed": torch.tensor([each.parsed for each in self.sentences])[:, None, None],
            "to_parent": depends,
            "to_child": depends.mT,
        }
        return {name: each.expand_as(self.pairs).float() for name, each in properties.items()}

    def _token_properties(self) -> dict[str, Tensor]:
        properties: dict[str, NDArray[np.float32]] = {}
        for row, sentence in enumerate(self.sentences):
            for group, names in (("pos", sentence.tags), ("label", sentence.labels)):
                for place, name in enumerate(names):
                    if name:
                        key = f"{group}/{name}"
                        if key not in properties:
                            properties[key] = np.zeros(self.ids.shape, dtype=np.float32)
                        properties[key][row, place] = 1
        return {name: torch.from_numpy(each) for name, each in properties.items()}

    def run(self, model: LoadedModel) -> Totals:
        watch_heads(model, self.ids, self._watch)
        totals = Totals(self.keep, exemplars=self.exemplars)
        for name in self.sums[0]:
            totals.sums[name] = torch.stack([layer[name] for layer in self.sums]).double().numpy()
        if self.openings:
            block = torch.stack(self.openings, dim=1).numpy()
            totals.openings = [block]
            totals.sums["opening"] = block.sum(axis=0, dtype=np.float64)
        uniform = self._weighted(self.pairs[:, None].float())
        totals.counts.update({f"pairs/{name}": round(float(n)) for name, n in uniform.items()})
        totals.counts.update(
            sentences=len(self.sentences),
            tokens=sum(len(sentence.ids) for sentence in self.sentences),
            tagged=sum(sentence.tagged for sentence in self.sentences),
            parsed=sum(sentence.parsed for sentence in self.sentences),
            openings=int(self.long_enough.sum()),
            rows=int(self.rows.sum()),
        )
        return totals

    def _watch(self, heads: Heads) -> None:
        weights = heads.weights.float().cpu()
        null = weights[..., 0]
        counted = weights * self.pairs[:, None]
        spread = self.rows[:, None] & (null <= MOSTLY_NULL)
        renormalised = counted / counted.sum(-1, keepdim=True).clamp_min(1e-30)
        self.sums.append(
            {
                **self._weighted(counted),
                "null": (null * self.rows[:, None]).sum((0, 2)),
                "entropy": (torch.special.entr(renormalised).sum(-1) * spread).sum((0, 2)),
                "entropy_rows": spread.sum((0, 2)),
            }
        )
        if self.long_enough.any():
            self.openings.append(_opening(weights)[self.long_enough])
        self._note_exemplars(weights, counted)

    def _weighted(self, counted: Tensor) -> dict[str, Tensor]:
        """Σ α·property for each property. [batch, heads, i, j] → [heads] each."""
        sums = _products(counted.flatten(2), {k: v.flatten(1) for k, v in self.of_pairs.items()})
        for direction, mass in (("to", counted.sum(2)), ("from", counted.sum(3))):
            for name, total in _products(mass, self.of_tokens).items():
                sums[f"{direction}_{name}"] = total
        return sums

    def _note_exemplars(self, weights: Tensor, counted: Tensor) -> None:
        peaks, cells = (each.T.tolist() for each in counted.flatten(2).max(-1))
        for head, (peak, cell) in enumerate(zip(peaks, cells, strict=True)):
            best: dict[str, Exemplar] = {}
            ranked = sorted(enumerate(self.sentences), key=lambda s: (-peak[s[0]], s[1].index))
            for row, sentence in ranked:
                if len(best) < self.keep and peak[row] > 0 and sentence.text not in best:
                    source, target = divmod(cell[row], weights.shape[-1])
                    shown = weights[row, head, source, : source + 1].double().numpy().round(3)
                    best[sentence.text] = {
                        "text": sentence.text,
                        "document": sentence.document,
                        "sentence_index": sentence.index,
                        "offsets": sentence.offsets[: source + 1],
                        "weights": shown.tolist(),
                        "target": target,
                        "weight": peak[row],
                    }
            self.exemplars.append(list(best.values()))


def _products(mass: Tensor, properties: dict[str, Tensor]) -> dict[str, Tensor]:
    """`mass` is [batch, heads, n] and each property [batch, n]."""
    if not properties:
        return {}
    stacked = torch.stack(list(properties.values()), dim=-1)
    return dict(zip(properties, (mass @ stacked).double().sum(0).T, strict=True))


def _padded(rows: list[list[int]], filler: int) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, filler)
