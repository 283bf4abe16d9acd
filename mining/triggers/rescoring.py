"""Scoring chosen prefixes again, in float32, after low precision has picked them.

A cell is a place in a `Ranking`: row × columns + column.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mining.arrays import Array, Ragged, read_arrays, spans, starts_of, write_arrays
from mining.catalog import MiningOptions
from mining.forward.batches import Batch
from mining.forward.transfers import send
from mining.models.discovery import not_finite
from mining.models.loading import LoadedModel
from mining.models.spec import DTYPES
from mining.triggers.keys import Rows, study_sample
from mining.triggers.method import is_sparse
from mining.triggers.parts import Part
from mining.triggers.ranking import Ranking, Tables, sources
from mining.triggers.scores import score_batches
from mining.triggers.storing import MISSING
from mining.work import Shard, Tick

_ROUNDINGS = 2
"""How far below the last trigger a candidate may still overtake it, in the dtype's epsilons."""
_FLOAT32 = DTYPES.index("float32")


def contenders(
    ranking: Ranking, part: Part, options: MiningOptions, dtype: str, ranks: int, keep: int
) -> Array:
    """[rows, columns]: the cells to score again, of a ranking with `ranks` candidates a row."""
    score, sure = ranking.score[:, :ranks], _exact_ranks(options, keep)
    last = score[:, sure - 1, None]
    margin = _ROUNDINGS * torch.finfo(getattr(torch, dtype)).eps * np.abs(last)
    wanted = np.full(ranking.place.shape, options.rescore == "all")
    wanted[:, :ranks] = score >= last - margin
    wanted[:, :sure] = True
    if is_sparse(part.anatomy):
        # Rounding can change which experts or features win, and then any candidate may fall to 0.
        wanted[:, :ranks] = True
    if options.rescore == "sample":
        wanted[~study_sample(part.rows, options.seed)] = False
    wanted &= ranking.place != MISSING
    return wanted


def _exact_ranks(options: MiningOptions, keep: int) -> int:
    return keep if options.rescore == "all" else options.top


@dataclass(frozen=True)
class _Asked:
    """[cells] each, in the order of their sentences."""

    cell: Array
    row: Array
    sentence: Array
    length: Array
    """Of the prefix, in tokens."""
    kept: Array
    """How many of its last tokens' scores are kept: all, or one."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(*(arrays[item.name] for item in fields(cls)))

    def of_sentences(self, first: int, beyond: int) -> "_Asked":
        """With sentences counted from the `first`."""
        some = slice(*np.searchsorted(self.sentence, [first, beyond]))
        columns = {name: column[some] for name, column in vars(self).items()}
        return _Asked(**columns | {"sentence": columns["sentence"] - first})


def write_rescoring_shards(
    ranking: Ranking, wanted: Array, rows: Rows, seed: int, tables: Tables, size: int, folder: Path
) -> Iterator[Shard]:
    """Shards of about `size` tokens. A sentence is cut to its last token and layer in question."""
    cell = np.flatnonzero(wanted)
    sentences, at = sources(ranking.place.ravel()[cell], tables)
    row, sentence = cell // wanted.shape[1], sentences.rows_at(at)
    length = at - sentences.tokens.starts[sentence] + 1
    # With every token's score, a study needs no model to colour these triggers.
    kept = np.where(study_sample(rows, seed)[row], length, 1)
    needed, deepest = np.zeros((2, len(sentences)), np.int64)
    np.maximum.at(needed, sentence, length)
    np.maximum.at(deepest, sentence, rows.layer[row].astype(np.int64))

    by_layer = np.argsort(deepest, kind="stable")
    needed, deepest, sentence = needed[by_layer], deepest[by_layer], np.argsort(by_layer)[sentence]
    order, used = np.argsort(sentence, kind="stable"), wanted.any(axis=1)
    # A direction is known by its place among its layer's, and is read together with some key.
    used |= (rows.index == MISSING) | rows.matched
    row = (np.cumsum(used) - 1)[row]
    asked = _Asked(cell[order], row[order], sentence[order], length[order], kept[order])
    firsts = np.flatnonzero(np.diff(starts_of(needed)[:-1] // size, prepend=-1)).tolist()
    for number, (first, beyond) in enumerate(zip(firsts, [*firsts[1:], len(needed)], strict=True)):
        some, path = slice(first, beyond), folder / f"rescoring-{number}"
        tokens = sentences.tokens.values[
            spans(sentences.tokens.starts[by_layer[some]], needed[some])
        ]
        arrays = {
            **vars(rows.take(np.asarray(used))),
            **vars(asked.of_sentences(first, beyond)),
            **Ragged(tokens, starts_of(needed[some])).arrays("tokens"),
            "deepest": deepest[some],
        }
        write_arrays(path, {}, arrays)
        yield Shard(path, len(tokens))


def rescore_shard(
    model: LoadedModel | None, options: MiningOptions, shard: Path, out: Path, tick: Tick
) -> None:
    """Write each cell's kept scores. With no model, the cells are written with none."""
    arrays = read_arrays(shard)[1]
    rows, asked = Rows.from_arrays(arrays), _Asked.from_arrays(arrays)
    tokens, deepest = Ragged.named("tokens", arrays), arrays["deepest"]
    scores = Ragged(np.zeros(0, np.float32), np.zeros(len(asked.cell) + 1, np.int64))
    if model:
        found = []
        for layer in np.unique(deepest).tolist():
            first, beyond = np.searchsorted(deepest, [layer, layer + 1])
            some, own = asked.of_sentences(first, beyond), tokens.take(np.arange(first, beyond))
            found.append(_scores(model, rows, layer, options, own, some, tick))
        scores = Ragged(np.concatenate(found), starts_of(asked.kept))
        if not np.isfinite(scores.values).all():
            raise not_finite(model.spec.name, model.dtype)
    write_arrays(out, {}, {"cell": asked.cell, **scores.arrays("scores")})


def _scores(
    model: LoadedModel,
    rows: Rows,
    last_layer: int,
    options: MiningOptions,
    tokens: Ragged,
    asked: _Asked,
    tick: Tick,
) -> Array:
    """The kept scores end to end. Each sentence runs once, as far as `last_layer`."""
    reached = rows.layer <= last_layer
    row = np.repeat((np.cumsum(reached) - 1)[asked.row], asked.kept)
    depth = spans(asked.length - asked.kept, asked.kept)
    starts = starts_of(asked.kept)[np.searchsorted(asked.sentence, np.arange(len(tokens) + 1))]
    begin = partial(_Reader, model.device, Ragged(np.arange(len(row)), starts), row, depth)
    wanted, seen = [], []

    def end(reader: _Reader) -> None:
        wanted.append(reader.wanted)
        seen.append(torch.cat(reader.seen))
        tick(reader.tokens)

    score_batches(model, rows.take(reached), options, tokens, begin, end)
    found = np.empty(len(row), np.float32)
    found[np.concatenate(wanted)] = torch.cat(seen).float().cpu().numpy()
    return found


class _Reader:
    def __init__(
        self, device: torch.device, asked: Ragged, row: Array, depth: Array, batch: Batch
    ) -> None:
        """`asked` lists, for each sentence, its entries of `row` and `depth`."""
        asked, positions = asked.take(batch.sequences), batch.positions
        tokens = np.repeat(positions.starts[:-1], asked.lengths) + depth[asked.values]
        by_row = np.argsort(row[asked.values])
        self.wanted, self.tokens = asked.values[by_row], len(positions.values)
        self.rows = row[self.wanted]
        self.pairs = send(np.stack([positions.values[tokens[by_row]], self.rows]), device)
        self.seen: list[Tensor] = []

    def see(self, first: int, scores: Tensor) -> None:
        """`scores`: [positions, some rows]"""
        low, high = np.searchsorted(self.rows, [first, first + scores.shape[1]]).tolist()
        positions, rows = self.pairs[:, low:high]
        self.seen.append(scores[positions, rows - first])


def reranked(
    ranking: Ranking,
    rescored: Sequence[Path],
    part: Part,
    options: MiningOptions,
    ranks: int,
    keep: int,
) -> tuple[Ranking, bool]:
    """Put the new scores in, and cut the first `ranks` columns to the best `keep`.

    A row takes its new scores only if it got them all. Also gives whether every row did.
    """
    files = [read_arrays(path)[1] for path in rescored]
    cell = np.concatenate([arrays["cell"] for arrays in files])
    scores = Ragged.joined([Ragged.named("scores", arrays) for arrays in files])
    row, column = np.divmod(cell, ranking.place.shape[1])
    whole = np.flatnonzero(~np.isin(row, row[scores.lengths == 0]))
    cells = row[whole], column[whole]
    score, scored_in, trail = ranking.score.copy(), ranking.scored_in.copy(), ranking.trail.copy()
    score[cells], scored_in[cells] = scores.values[scores.starts[whole + 1] - 1], _FLOAT32
    trail[cells] = np.where(
        study_sample(part.rows, options.seed)[cells[0]], len(ranking.trails) + whole, 0
    )

    changed = np.flatnonzero(scored_in[:, 0] == _FLOAT32)
    kept = np.r_[:keep, ranks : score.shape[1]]
    active = np.where(is_sparse(part.anatomy) & (score <= 0), MISSING, ranking.place)
    order = _order(
        active[changed],
        score[changed],
        scored_in[changed],
        ranks,
        _exact_ranks(options, keep),
    )
    order = order[:, kept]
    tables = []
    for table in (active, score, ranking.count, scored_in, trail):
        tables.append(table[:, kept])
        tables[-1][changed] = np.take_along_axis(table[changed], order, axis=1)
    place, score, count, scored_in, trail = tables
    trails = Ragged.joined([ranking.trails, scores])
    return Ranking(place, score, count, scored_in, trail, trails), len(whole) == len(cell)


def _order(place: Array, score: Array, scored_in: Array, ranks: int, top: int) -> Array:
    """[rows, columns]: the best `top` in float32, the other candidates, then the lower examples."""
    falling = np.where(place == MISSING, np.inf, -score)
    places, candidates = place[:, :ranks], falling[:, :ranks]
    exact = np.where(scored_in[:, :ranks] == _FLOAT32, candidates, np.inf)
    is_reserve = np.lexsort((places, candidates, exact)).argsort(axis=1) >= top
    lower = np.argsort(falling[:, ranks:], kind="stable")
    return np.hstack([np.lexsort((places, candidates, is_reserve)), ranks + lower])
