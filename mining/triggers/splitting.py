"""Mining one part of a corpus, for a cluster where each part is a job of its own.

Part I of N holds sentences I, I + N, I + 2N… Every part reads and tokenises the whole corpus, so
a prefix has the same place, and the corpus the same totals, whatever machine mines the part.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mining.arrays import write_arrays
from mining.catalog import KINDS, check_units
from mining.errors import UserError
from mining.models.preflight import check_model
from mining.runner import Progress, check_out, run_work
from mining.steps import steps_of
from mining.triggers.container import SUFFIX
from mining.triggers.decoys import decoy_pool
from mining.triggers.job import Mining, read_found
from mining.triggers.partfile import write_part_file
from mining.triggers.schema import MOST_PARTS, PART_FORMAT
from mining.triggers.sentences import SentenceTable
from mining.triggers.shards import read_shard
from mining.triggers.storing import VERSION
from mining.work import Request, Shard, Tick


def mine_part(
    request: Request, number: int, parts: int, out: Path, progress: Progress | None = None
) -> None:
    """Write part `number` of `parts`, counted from 1. It resumes as `run_locally` does."""
    if not 1 <= number <= parts <= MOST_PARTS:
        raise UserError(
            f"There is no part {number}/{parts}. Parts count from 1, and there are at most "
            f"{MOST_PARTS:,}."
        )
    if out.suffix.lower() != SUFFIX:
        raise UserError(f"A part is written as a {SUFFIX} file, and “{out}” is not named as one.")
    check_out(out, request.inputs)
    check_units(KINDS[request.kind], request.model, request.options)
    request = replace(request, model=check_model(request.model).spec)
    # Only the merge knows which candidates are worth scoring again.
    steps = steps_of(request.kind, request.model.dtype, {"rescore": "none"})
    run_work(_MiningPart(request, number, parts), request, out, progress, steps=steps)


class _MiningPart(Mining):
    def __init__(self, request: Request, number: int, parts: int) -> None:
        super().__init__(request)
        self.number, self.parts = number, parts
        self.ranks = self.keep if self.dtype == "float32" else 2 * self.keep

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        """This part's share of `parts` of the whole corpus's shards makes one of the usual size."""
        (folder / "whole").mkdir()
        numbers, shares = count(), []

        def shard(tables: list[SentenceTable], meta: dict[str, Any]) -> Shard:
            number, table = next(numbers), SentenceTable.joined(tables)
            path = folder / f"shard-{number}"
            write_arrays(path, meta | {"number": number}, table.arrays())
            return Shard(path, int(table.nominating(meta["longest"]).sum()))

        for whole in super().plan(folder / "whole", tick):
            meta, table = read_shard(whole.path)
            if len(own := np.flatnonzero(table.indexes[:, 0] % self.parts == self.number - 1)):
                shares.append(table.take(own))
            whole.path.unlink()
            # One share stays behind, so that there is a last shard to carry the totals.
            if len(shares) > self.parts:
                yield shard(shares[:-1], {"longest": meta["longest"]})
                del shares[:-1]
        if not shares:
            raise UserError(
                f"Part {self.number}/{self.parts} has nothing to mine: the corpus has only "
                f"{meta['corpus']['sentences']:,} sentences. Use fewer parts."
            )
        yield shard(shares, meta)

    def finish(
        self,
        merged: Path,
        shard: Callable[[int], Path],
        out: Path,
        tick: Tick,
        rescored: Sequence[Path] = (),
    ) -> None:
        part, tables, totals = read_found(merged, shard, tick)
        most = int(np.count_nonzero(part.rows.matched)) * self.keep
        pool = decoy_pool(most, totals["longest"], tables(), self.options.seed)
        about = {
            "format": PART_FORMAT,
            "version": VERSION,
            "part": self.number,
            "parts": self.parts,
            **({"fit": part.fit} if part.fit else {}),
        }
        write_part_file(out, about | self.header(part.layers, totals), part, tables, pool)
