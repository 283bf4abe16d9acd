"""Running one shard through the model: each sentence nominates its best prefix for each row.

Everything that is as large as tokens × rows stays on the model's device, and the host waits for
it only between batches.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel
from mining.triggers.activity import Sample, lots, sample_size
from mining.triggers.arrays import Array, Ragged, spans, starts_of
from mining.triggers.batches import Batch
from mining.triggers.candidates import Candidates
from mining.triggers.forward import forward_passes
from mining.triggers.keys import Rows
from mining.triggers.parts import Part
from mining.triggers.scores import watching
from mining.triggers.sentences import prefix_hashes
from mining.work import Tick

_MAX_MODE = 2
_LEAST_PENDING = 2**16


@dataclass(frozen=True)
class _Seen:
    """One batch's scores for some rows, reduced."""

    best: Tensor
    """[sentences, rows]"""
    where: Tensor
    """Like `best`: its position."""
    active: Tensor
    """[rows]: how many prefixes scored above 0, or NaN if a score was not finite."""
    sampled: Tensor
    """[sampled prefixes, rows]"""
    traced: Tensor
    """[tokens, traced rows]"""


class Scan:
    def __init__(
        self,
        model: LoadedModel,
        rows: Rows,
        options: MiningOptions,
        keep: int,
        tokens: Ragged,
        origins: Array,
        hint: Part | None,
    ) -> None:
        """`origins` are the sentences' places in the corpus. `hint` holds other shards' finds."""
        if tokens.values.max() >= len(model.base.get_input_embeddings().weight):
            raise UserError(
                f"The tokenizer of “{model.spec.name}” has tokens that the model lacks."
            )
        self.model, self.rows, self.options, self.keep = model, rows, options, keep
        self.tokens, self.places = tokens, spans(origins, tokens.lengths)
        self.hashes = self._send(prefix_hashes(tokens))
        self.floors = torch.full((len(rows),), -torch.inf, device=model.device)
        if hint:
            self.floors = hint.candidates.floors(len(rows), keep).to(model.device)
        # Until the shard is done, a candidate's place counts within the shard.
        self.found: list[Candidates] = []
        self.active = torch.zeros(len(rows), dtype=torch.int64, device=model.device)

        known = np.concatenate([self.places, hint.sample.places]) if hint else self.places
        drawn = np.argsort(lots(known, options.seed))[: sample_size(len(rows))]
        self.drawn = drawn[drawn < len(self.places)]
        self.slots = np.full(len(self.places), -1)
        self.slots[self.drawn] = np.arange(len(self.drawn))
        self.sampled = torch.empty(len(self.drawn), len(rows), device=model.device)
        self.traced_rows = np.flatnonzero(rows.traced)
        self.traced_columns = self._send(self.traced_rows)
        self.traced = torch.empty(len(self.places), len(self.traced_rows), device=model.device)

    def run(self, number: int, tick: Tick, batch_tokens: int = 0) -> Part:
        with watching(self.model, self.rows, self.options, self._see) as last:
            for batch in forward_passes(
                self.model,
                self.tokens,
                until=last,
                before=self._begin,
                after=self._end,
                batch_tokens=batch_tokens,
            ):
                if sum(map(len, self.found)) > max(2 * self.keep * len(self.rows), _LEAST_PENDING):
                    self._prune()
                tick(len(batch.positions.values))
        self._prune()
        found = self.found[0].arrays()
        trails = self._trails(found["row"], found["place"])
        return Part(
            [number],
            len(self.model.blocks),
            self.rows,
            Candidates.from_arrays(found | {"place": self.places[found["place"]]}),
            trails,
            self.active.cpu().numpy(),
            Sample(self.places[self.drawn], self.sampled.cpu().numpy()),
        )

    def _send(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.model.device, non_blocking=True)

    def _begin(self, batch: Batch) -> None:
        positions = batch.positions
        firsts = self.tokens.starts[batch.sequences]
        own = spans(firsts, positions.lengths)
        in_sample = self.slots[own] >= 0
        self.seen: list[_Seen] = []
        self.own, self.firsts = self._send(own), self._send(firsts)
        self.positions, self.bags = self._send(positions.values), self._send(positions.starts[:-1])
        self.depths = self._send(batch.depths.ravel() - len(self.model.start))
        # A shared opening has one position, which stands for a prefix of each of its sentences.
        uses = np.bincount(positions.values, minlength=batch.ids.size)
        self.uses = self._send(uses.astype(np.float32))
        self.sample_slots = self._send(self.slots[own[in_sample]])
        self.sample_positions = self._send(positions.values[in_sample])

    def _see(self, first: int, scores: Tensor) -> None:
        # One kernel gathers each sentence's positions and finds the earliest of their maxima.
        best, _, _, where = torch.ops.aten._embedding_bag(
            scores, self.positions, self.bags, False, _MAX_MODE
        )
        above = torch.gt(scores, 0, out=torch.empty_like(scores, dtype=torch.float32))
        active = self.uses @ above + 0 * scores.sum(dtype=torch.float32)
        low, high = np.searchsorted(self.traced_rows, [first, first + scores.shape[1]]).tolist()
        traced = scores[:, self.traced_columns[low:high] - first][self.positions]
        self.seen.append(_Seen(best, where, active, scores[self.sample_positions], traced))

    def _end(self, batch: Batch) -> None:
        """If memory runs out the batch is run again, so nothing is added up until the end."""
        best, where, active, sampled, traced = (
            torch.cat(pieces, dim=-1)
            for pieces in zip(*(vars(seen).values() for seen in self.seen), strict=True)
        )
        self.seen = []
        if not active.isfinite().all():
            raise not_finite(self.model.spec.name, self.model.dtype)
        self.sampled[self.sample_slots] = sampled.float()
        self.traced[self.own] = traced.float()
        sentence, row = (best >= self.floors).nonzero(as_tuple=True)
        at = self.firsts[sentence] + self.depths[where[sentence, row]]
        once = torch.ones_like(row, dtype=torch.int32)
        new = Candidates(row.int(), best[sentence, row].float(), self.hashes[at], at, once)
        self.active += active.long()
        self.found.append(new)

    def _prune(self) -> None:
        joined = Candidates.joined(self.found)
        self.found.clear()
        self.found.append(joined.best(len(self.rows), self.keep)[0])
        self.floors = self.floors.maximum(self.found[0].floors(len(self.rows), self.keep))

    def _trails(self, rows: Array, at: Array) -> Ragged:
        lengths = (self.tokens.depths[at] + 1) * self.rows.traced[rows]
        tokens = spans(at + 1 - lengths, lengths)
        columns = np.repeat(np.cumsum(self.rows.traced)[rows] - 1, lengths)
        values = self.traced[self._send(tokens), self._send(columns)]
        return Ragged(values.cpu().numpy(), starts_of(lengths))
