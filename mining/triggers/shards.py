"""Cutting a corpus into files of tokenised sentences."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mining.arrays import read_arrays, write_arrays
from mining.corpus import CorpusOptions, CorpusSummary
from mining.corpus.passages import Map, grouped
from mining.corpus.sentences import read_sentences_with
from mining.errors import UserError
from mining.triggers.sentences import SentenceTable
from mining.triggers.tokenising import Row, Tokenised, Tokenising
from mining.work import Shard, Tick


@dataclass(frozen=True)
class Plan:
    """All that decides the shards. It is pickled for the planner, which must not import torch."""

    inputs: tuple[str, ...]
    options: CorpusOptions
    tokenising: Tokenising
    size: int
    """About how many tokens a shard holds."""
    folder: Path


def write_shards(
    plan: Plan,
    tick: Tick,
    spread: Map | None = None,
    tokenise: Callable[[list[Row]], Tokenised] | None = None,
) -> Iterator[Shard]:
    """The last shard carries the totals of the whole corpus.

    `spread` shares out splitting and `tokenise`, which is the plan's tokenising where it runs.
    """
    size, longest, summary = plan.size, plan.tokenising.longest, CorpusSummary()
    sentences = read_sentences_with(spread, plan.inputs, plan.options, summary)
    fields = ((s.text, s.index, s.document, s.document_index) for s in sentences)
    groups = grouped(fields, lambda row: len(row[0]))
    totals = Counter(prefixes=0, cut_sentences=0, cut_tokens=0, tokenless_sentences=0)
    tables = _in_sequence((spread or map)(tokenise or plan.tokenising, groups), totals, tick)
    waiting: list[SentenceTable] = []
    for number in count():
        # Reading a little past the shard shows whether it is the last.
        while _tokens_before_last(waiting) < size and (more := next(tables, None)) is not None:
            waiting.append(more)
        if not waiting:
            raise UserError("This model's tokenizer finds no token in the corpus.")
        # One record may fill hundreds of shards, so what is left of it is never copied.
        table = waiting[0] if len(waiting) == 1 else SentenceTable.joined(waiting)
        inside = int(np.searchsorted(table.tokens.starts[:-1], size))
        meta: dict[str, Any] = {"number": number, "longest": longest}
        if is_last := inside == len(table):
            meta |= {"corpus": summary.as_dict(), **totals}
        path, own = plan.folder / f"shard-{number}", table.between(0, inside)
        write_arrays(path, meta, own.arrays())
        yield Shard(path, int(own.nominating(longest).sum()))
        if is_last:
            return
        waiting = [table.between(inside, len(table))]


def read_shard(path: Path) -> tuple[dict[str, Any], SentenceTable]:
    meta, arrays = read_arrays(path)
    return meta, SentenceTable.from_arrays(arrays)


def _tokens_before_last(tables: list[SentenceTable]) -> int:
    return int(tables[-1].origins[-1] - tables[0].origins[0]) if tables else -1


def _in_sequence(
    groups: Iterator[Tokenised], totals: Counter[str], tick: Tick
) -> Iterator[SentenceTable]:
    origin = 0
    for table, counts in groups:
        totals.update(counts)
        tick(0)
        if len(table):
            yield replace(table, origins=table.origins + origin)
            origin += len(table.tokens.values)
