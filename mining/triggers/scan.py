"""Running one shard through the model: each sentence nominates its best prefix for each row.

Everything that is as large as tokens × rows stays on the model's device, and the host waits for
it only when the top-k is sifted.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, Ragged, prefix_hashes, spans, starts_of
from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.forward.batches import Batch
from mining.forward.kernels import fast_kernels
from mining.forward.passes import batch_size, forward_passes
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel, is_out_of_memory
from mining.triggers.activity import Sample, draw
from mining.triggers.candidates import Candidates
from mining.triggers.keys import Rows
from mining.triggers.maxima import maxima
from mining.triggers.parts import Part
from mining.triggers.scores import watching
from mining.triggers.topk import Nominations, TopK
from mining.work import Tick

_SCANS = 4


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
        self.model, self.rows, self.options = model, rows, options
        self.tokens, self.places = tokens, spans(origins, tokens.lengths)
        floors = hint.candidates.floors(len(rows), keep) if hint else None
        self.top = TopK(len(rows), keep, self._send(prefix_hashes(tokens)), floors)
        self.active = torch.zeros(len(rows), dtype=torch.float64, device=model.device)

        known = np.concatenate([self.places, hint.sample.places]) if hint else self.places
        drawn = draw(known, len(rows), options.seed)
        self.drawn = drawn[drawn < len(self.places)]
        self.slots = np.full(len(self.places), -1)
        self.slots[self.drawn] = np.arange(len(self.drawn))
        self.sampled = torch.empty(len(self.drawn), len(rows), device=model.device)
        self.traced_rows = np.flatnonzero(rows.traced)
        self.traced_columns = self._send(self.traced_rows)
        self.traced = torch.empty(len(self.places), len(self.traced_rows), device=model.device)

    def run(self, number: int, tick: Tick, batch_tokens: int = 0) -> Part:
        with (
            fast_kernels(self.model),
            watching(self.model, self.rows, self.options, self._see) as last,
        ):
            for batch in forward_passes(
                self.model, self.tokens, until=last, before=self._begin, batch_tokens=batch_tokens
            ):
                # Only now is it certain that the batch will not be run again for want of memory.
                for first, (nominations, active) in self.seen.items():
                    self.active[first : first + len(active)] += active
                    self.top.add(first, nominations)
                if self.top.is_full:
                    self._check_finite()
                    self.top.sift()
                tick(len(batch.positions.values))
        self._check_finite()
        found = self.top.best().arrays()
        return Part(
            [number],
            len(self.model.blocks),
            self.rows,
            Candidates.from_arrays(found | {"place": self.places[found["place"]]}),
            self._trails(found["row"], found["place"]),
            self.active.long().cpu().numpy(),
            Sample(self.places[self.drawn], self.sampled.cpu().numpy()),
        )

    def _send(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.model.device, non_blocking=True)

    def _begin(self, batch: Batch) -> None:
        positions = batch.positions
        firsts = self.tokens.starts[batch.sequences]
        own = spans(firsts, positions.lengths)
        in_sample = self.slots[own] >= 0
        self.seen: dict[int, tuple[Nominations, Tensor]] = {}
        self.own, self.firsts = self._send(own), self._send(firsts.astype(np.int32))
        self.positions, self.starts = self._send(positions.values), self._send(positions.starts)
        self.depths = self._send(batch.depths.astype(np.int32) - len(self.model.start))
        # A shared opening has one position, which stands for a prefix of each of its sentences.
        uses = np.bincount(positions.values, minlength=batch.ids.size)
        self.uses = self._send(uses.astype(np.float32))
        # One for all layers: fresh pages would cost more than the comparison that fills them.
        self.above = self.uses.new_empty(0)
        self.sample_slots = self._send(self.slots[own[in_sample]])
        self.sample_positions = self._send(positions.values[in_sample])

    def _see(self, first: int, scores: Tensor) -> None:
        beyond = first + scores.shape[1]
        best, where = maxima(scores, self.positions, self.starts)
        at = self.firsts[:, None] + self.depths.take(where)
        above = torch.gt(scores, 0, out=self.above.resize_(scores.shape))
        # A score that is not finite turns the count into NaN, with no wait for the device.
        active = self.uses @ above + 0 * scores.sum(dtype=torch.float32)
        self.seen[first] = Nominations(best, at), active

        sampled = scores.index_select(0, self.sample_positions).float()
        self.sampled[:, first:beyond].index_copy_(0, self.sample_slots, sampled)
        low, high = np.searchsorted(self.traced_rows, [first, beyond]).tolist()
        traced = scores[:, self.traced_columns[low:high] - first]
        self.traced[self.own, low:high] = traced[self.positions].float()

    def _check_finite(self) -> None:
        if not self.active.isfinite().all():
            raise not_finite(self.model.spec.name, self.model.dtype)

    def _trails(self, rows: Array, at: Array) -> Ragged:
        lengths = (self.tokens.depths[at] + 1) * self.rows.traced[rows]
        tokens = spans(at + 1 - lengths, lengths)
        columns = np.repeat(np.cumsum(self.rows.traced)[rows] - 1, lengths)
        values = self.traced[self._send(tokens), self._send(columns)]
        return Ragged(values.cpu().numpy(), starts_of(lengths))


def scan_in_memory(
    model: LoadedModel, begin: Callable[[], Scan], number: int, tick: Tick, batch_tokens: int
) -> Part:
    """Run a scan, and begin it again with half the batch if its top-k runs out of memory.

    A forward pass that runs out is repeated by itself, but a top-k may be left half changed.
    """
    told = done = 0

    def tick_once(units: int) -> None:
        nonlocal told, done
        done += units
        tick(max(done - told, 0))
        told = max(done, told)

    for _ in range(_SCANS):
        done = 0
        try:
            return begin().run(number, tick_once, batch_tokens)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        model.batch_limit = max(batch_size(model, batch_tokens) // 2, 1)
    raise UserError(
        f"There is too little memory left beside “{model.spec.name}” to rank its keys. "
        "Free the device, mine fewer keys, or try bfloat16."
    )
