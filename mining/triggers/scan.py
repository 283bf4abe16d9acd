"""Running one shard through the model: each sentence nominates its best prefix for each row.

Everything that is as large as tokens × rows stays on the model's device, and the host waits for
it only when the top-k is sifted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from mining.arrays import Array, Ragged, spans, starts_of
from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.forward.batches import Batch
from mining.forward.passes import batch_size
from mining.forward.transfers import send
from mining.models.discovery import not_finite
from mining.models.hooks import hooked
from mining.models.loading import LoadedModel, is_out_of_memory
from mining.models.units import anatomy_of
from mining.triggers.activity import Sample, draw
from mining.triggers.fit import FitMeter
from mining.triggers.keys import Rows
from mining.triggers.maxima import maxima
from mining.triggers.method import is_sparse
from mining.triggers.parts import Part
from mining.triggers.scores import score_batches
from mining.triggers.topk import Nominations, TopK
from mining.work import Tick

_SCANS = 4
_CACHED = 2**17


class Scan:
    def __init__(
        self,
        model: LoadedModel,
        rows: Rows,
        options: MiningOptions,
        keep: int,
        tokens: Ragged,
        origins: Array,
        nominating: Array,
        hint: Part | None,
    ) -> None:
        """`origins` are the sentences' places in the corpus. `hint` holds other shards' finds.

        Only a token that is `nominating` [tokens] ends a prefix that is ranked, counted or sampled.
        """
        if tokens.values.max() >= len(model.base.get_input_embeddings().weight):
            raise UserError(
                f"The tokenizer of “{model.spec.name}” has tokens that the model lacks."
            )
        self.model, self.rows, self.options = model, rows, options
        self.tokens, self.origins, device = tokens, origins, model.device
        floors = hint.floors(keep) if hint else None
        self.anatomy = anatomy_of(model.units, model.blocks)
        self.top = TopK(len(rows), keep, tokens, floors, device, is_sparse(self.anatomy))
        self.active = torch.zeros(len(rows), dtype=torch.int64, device=device)
        self.poison = torch.zeros((), device=device)
        """NaN once any score has not been finite."""
        # A number that is not finite spoils every later layer, so the last one tells of all.
        self.last_layer = int(np.argmax(rows.layer == rows.layer[-1]))

        places = spans(origins, tokens.lengths)
        self.fit = FitMeter(model, np.unique(rows.layer).tolist(), places, nominating, options.seed)
        self.nominating = None if nominating.all() else nominating
        prefixes = places if self.nominating is None else places[nominating]
        known = np.concatenate([prefixes, hint.sample.places]) if hint else prefixes
        drawn = draw(known, len(rows), options.seed)
        drawn = drawn[drawn < len(prefixes)]
        if self.nominating is not None:
            drawn = np.flatnonzero(nominating)[drawn]
        self.drawn, self.slots = places[drawn], np.full(len(places), -1, np.int32)
        self.slots[drawn] = np.arange(len(drawn))
        self.sampled = torch.empty(len(drawn), len(rows), device=device)
        self.traced_rows = np.flatnonzero(rows.traced)
        self.traced_columns = self.send(self.traced_rows)
        self.traced = torch.empty(len(places), len(self.traced_rows), device=device)

    def run(self, number: int, tick: Tick, batch_tokens: int = 0) -> Part:
        def end(batch: _Batch) -> None:
            self.active += batch.active.long()
            self.poison += batch.poison
            self.top.add(batch.nominations)
            if self.top.is_full:
                self._check_finite()
                self.top.sift()
            tick(len(batch.positions))

        begin = partial(_Batch, self)
        with hooked(self.fit.hooks()):
            score_batches(
                self.model, self.rows, self.options, self.tokens, begin, end, batch_tokens
            )
        self._check_finite()
        found = self.top.best()
        starts = self.send(self.tokens.starts)
        sentence = torch.searchsorted(starts, found.place, right=True) - 1
        depth = found.place - starts[sentence]
        return Part(
            [number],
            len(self.model.blocks),
            self.rows,
            replace(found, place=self.send(self.origins.copy())[sentence] + depth).to("cpu"),
            self._trails(found.row, found.place, depth),
            self.active.cpu().numpy(),
            Sample(self.drawn, self.sampled.cpu().numpy()),
            self.anatomy,
            self.fit.sums(),
        )

    def send(self, array: Array) -> Tensor:
        return send(array, self.model.device)

    def _check_finite(self) -> None:
        if self.poison.isnan():
            raise not_finite(self.model.spec.name, self.model.dtype)

    def _trails(self, rows: Tensor, at: Tensor, depth: Tensor) -> Ragged:
        is_traced = self.send(self.rows.traced)[rows]
        starts = pad(((depth + 1) * is_traced).cumsum(0), (1, 0)).cpu().numpy()
        row, last, depth_of = (each[is_traced].cpu().numpy() for each in (rows, at, depth))
        tokens = spans(last - depth_of, depth_of + 1)
        columns = np.repeat(np.searchsorted(self.traced_rows, row), depth_of + 1)
        return Ragged(self.traced[self.send(tokens), self.send(columns)].cpu().numpy(), starts)


class _Batch:
    """What one pass finds. It may be run again, so it writes to the scan only its own cells."""

    def __init__(self, scan: Scan, batch: Batch) -> None:
        self.scan, positions, device = scan, batch.positions, scan.model.device
        own = spans(scan.tokens.starts[batch.sequences], positions.lengths)
        scan.fit.begin(own, positions.values)
        self.own = scan.send(own)
        self.own_positions = self.positions = scan.send(positions.values)
        if scan.nominating is not None:
            kept = scan.nominating[own]
            own = own[kept]
            positions = Ragged(positions.values[kept], starts_of(kept)[positions.starts])
            self.positions = scan.send(positions.values)
        self.starts, in_sample = scan.send(positions.starts), scan.slots[own] >= 0
        self.depths = scan.send(batch.depths.ravel().astype(np.int32) - len(scan.model.start))
        # A shared opening has one position, which stands for a prefix of each of its sentences.
        uses = np.bincount(positions.values, minlength=batch.ids.size)
        self.uses = scan.send(uses.astype(np.float32))
        self.sample_slots = scan.send(scan.slots[own[in_sample]].astype(np.int64))
        self.sample_positions = scan.send(positions.values[in_sample])

        shape = len(batch.sequences), len(scan.rows)
        self.nominations = Nominations(
            scan.send(batch.sequences),
            torch.empty(shape, dtype=scan.model.dtype, device=device),
            torch.empty(shape, dtype=torch.int32, device=device),
        )
        self.active = self.uses.new_empty(len(scan.rows))
        self.poison = self.uses.new_zeros(())

    def see(self, first: int, scores: Tensor) -> None:
        scan, some = self.scan, slice(first, first + scores.shape[1])
        gaps = scan.nominating is not None
        best, depth = maxima(scores, self.positions, self.starts, self.depths, gaps)
        self.nominations.score[:, some], self.nominations.depth[:, some] = best, depth
        self.active[some] = _count_active(scores, self.uses)
        if some.stop > scan.last_layer:
            self.poison += 0 * scores.sum(dtype=torch.float32)

        if len(self.sample_slots):
            sampled = scores.index_select(0, self.sample_positions).float()
            scan.sampled[:, some].index_copy_(0, self.sample_slots, sampled)
        low, high = np.searchsorted(scan.traced_rows, [some.start, some.stop]).tolist()
        if high - low < scores.shape[1]:
            scores = scores[:, scan.traced_columns[low:high] - first]
        scan.traced[self.own, low:high] = scores.index_select(0, self.own_positions).float()


def _count_active(scores: Tensor, uses: Tensor) -> Tensor:
    """[positions, rows], [positions] → [rows]: how many prefixes score above 0."""
    # A CPU takes pieces that stay in its cache.
    lines = max(_CACHED // scores.shape[1], 1) if scores.is_cpu else len(scores)
    above, counts = uses.new_empty(lines, scores.shape[1]), uses.new_zeros(scores.shape[1])
    for piece, weights in zip(scores.split(lines), uses.split(lines), strict=True):
        counts.addmv_(torch.gt(piece, 0, out=above[: len(piece)]).T, weights)
    return counts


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
