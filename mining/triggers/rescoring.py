"""Scoring chosen prefixes again, in float32, after low precision has picked them."""

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, Ragged, spans, starts_of
from mining.catalog import MiningOptions
from mining.forward.batches import Batch
from mining.forward.passes import forward_passes
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel
from mining.triggers.keys import Rows
from mining.triggers.scores import watching
from mining.triggers.sentences import SentenceTable
from mining.work import Tick


def scores_at(
    model: LoadedModel,
    rows: Rows,
    options: MiningOptions,
    sentences: SentenceTable,
    row: Array,
    at: Array,
    tick: Tick,
) -> Array:
    """The score of each `row` on the prefix `at`. Each sentence runs once, as far as is needed."""
    sentence = sentences.rows_at(at)
    depth = at - sentences.tokens.starts[sentence]
    needed = np.zeros(len(sentences), np.int64)
    np.maximum.at(needed, sentence, depth + 1)
    tokens = sentences.tokens.values[spans(sentences.tokens.starts[:-1], needed)]
    asked = Ragged(np.argsort(sentence), starts_of(np.bincount(sentence, minlength=len(needed))))
    found = np.empty(len(at), np.float32)
    reader = _Reader(model, asked, row, depth)
    with watching(model, rows, options, reader.see) as last:
        sequences = Ragged(tokens, starts_of(needed))
        for _ in forward_passes(model, sequences, until=last, before=reader.begin):
            found[reader.wanted] = torch.cat(reader.seen).float().cpu().numpy()
            tick(0)
    if not np.isfinite(found).all():
        raise not_finite(model.spec.name, model.dtype)
    return found


class _Reader:
    def __init__(self, model: LoadedModel, asked: Ragged, row: Array, depth: Array) -> None:
        """`asked` lists, for each sentence, its entries of `row` and `depth`."""
        self.device, self.asked, self.row, self.depth = model.device, asked, row, depth

    def begin(self, batch: Batch) -> None:
        asked = self.asked.take(batch.sequences)
        tokens = np.repeat(batch.positions.starts[:-1], asked.lengths) + self.depth[asked.values]
        by_row = np.argsort(self.row[asked.values])
        self.wanted = asked.values[by_row]
        self.rows = self.row[self.wanted]
        pairs = np.stack([batch.positions.values[tokens[by_row]], self.rows])
        self.pairs = torch.from_numpy(pairs).to(self.device)
        self.seen: list[Tensor] = []

    def see(self, first: int, scores: Tensor) -> None:
        low, high = np.searchsorted(self.rows, [first, first + scores.shape[1]]).tolist()
        positions, rows = self.pairs[:, low:high]
        self.seen.append(scores[positions, rows - first])
