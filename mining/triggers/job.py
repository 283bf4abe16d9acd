"""Mining as a job: the corpus in shards, each shard's best prefixes, and their merging."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mining import __version__
from mining.arrays import Array
from mining.catalog import MiningOptions
from mining.corpus import CorpusOptions
from mining.errors import UserError
from mining.models.loading import load_in_float32, load_model, load_tokenizer, resolve_device
from mining.models.locating import weights_fingerprint
from mining.models.preflight import ModelInfo, check_model
from mining.models.spec import DTYPES
from mining.options import parse_options
from mining.steps import StepKind, steps_of
from mining.triggers.fit import with_fit
from mining.triggers.keys import check_keys, choose_rows, mines_all, most_traced
from mining.triggers.method import (
    EXPERTS_HOOK_POINT,
    FEATURES_HOOK_POINT,
    HOOK_POINT,
    RANKING,
    SPARSE_RANKING,
    is_sparse,
)
from mining.triggers.parts import Part
from mining.triggers.planner import plan_shards
from mining.triggers.ranking import Ranking, Tables, key_table
from mining.triggers.rescoring import contenders, reranked, rescore_shard, write_rescoring_shards
from mining.triggers.scan import Scan, scan_in_memory
from mining.triggers.sentences import SentenceTable
from mining.triggers.shards import Plan, read_shard
from mining.triggers.storing import MISSING, save_store
from mining.triggers.templating import ChatTemplate
from mining.triggers.tokenising import WHOLE_TOTALS, Tokenising, notes_on
from mining.work import Request, Shard, Tick

RANKS = 50
"""Triggers and reserve together."""

# Tokens × layers × width² for a shard of some seconds on a CPU: GPT-2 gets 16,384 tokens.
_SHARD_WORK = 2**14 * 12 * 768**2
_GPU_SHARD_FACTOR = 256
# A GPU is some fifteen times slower in float32.
_GPU_RESCORING_FACTOR = 32
# Merging all keys takes seconds, however short the shard.
_ALL_KEYS_SHARD_FACTOR = 4


class Mining:
    plans_while_running = True

    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = parse_options(MiningOptions, request.options)
        self.corpus_options = parse_options(CorpusOptions, request.corpus_options)
        self.keep = max(self.options.top, RANKS)
        self.dtype = request.model.dtype
        # Where low precision only picks candidates, it picks twice as many.
        rescores = StepKind.RESCORE in steps_of(request.kind, self.dtype, request.options)
        self.ranks = 2 * self.keep if rescores else self.keep

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        info = check_model(self.request.model)
        check_keys(self.options, info.layers, [one.layer for one in info.spec.dictionaries])
        words, size = load_tokenizer(info.spec), _shard_tokens(info, self.options)
        tokenising = Tokenising.of(words, self.corpus_options)
        plan = Plan(self.request.inputs, self.corpus_options, tokenising, size, folder)
        return plan_shards(plan, tick, _setting("KEYLORE_PLAN_PROCESSES"))

    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        self.scan(shard, merged, tick)(out)

    def leaves_host_idle(self) -> bool:
        return resolve_device(self.request.model.device).type != "cpu"

    def scan(self, shard: Path, merged: Path | None, tick: Tick) -> Callable[[Path], None]:
        model = load_model(self.request.model)
        meta, sentences = read_shard(shard)
        counts = {layer: units.count for layer, units in model.units.items()}
        rows = choose_rows(self.options, [counts.get(at, 0) for at in range(len(model.blocks))])
        tokens = sentences.tokens.take(np.arange(len(sentences)), meta["longest"])
        places = sentences.origins, sentences.nominating(meta["longest"])

        def begin() -> Scan:
            hint = Part.read(merged) if merged else None
            return Scan(model, rows, self.options, self.ranks, tokens, *places, hint)

        batch_tokens = _setting("KEYLORE_BATCH_TOKENS")
        return scan_in_memory(model, begin, meta["number"], tick, batch_tokens).write

    def merge(self, parts: Iterable[Path], out: Path) -> None:
        Part.merged([Part.read(path) for path in parts], self.ranks, self.options.seed).write(out)

    def select(
        self, merged: Path, shard: Callable[[int], Path], folder: Path, tick: Tick
    ) -> Iterator[Shard]:
        part, tables, _ = read_found(merged, shard, tick)
        ranking = Ranking.of(part, self.ranks, self.dtype)
        wanted = contenders(ranking, part, self.options, self.dtype, self.ranks, self.keep)
        size = _shard_tokens(check_model(self.request.model), self.options, rescoring=True)
        seed = self.options.seed
        return write_rescoring_shards(ranking, wanted, part.rows, seed, tables, size, folder)

    def rescore(self, shard: Path, out: Path, tick: Tick) -> None:
        rescore_shard(load_in_float32(self.request.model), self.options, shard, out, tick)

    def finish(
        self,
        merged: Path,
        shard: Callable[[int], Path],
        out: Path,
        tick: Tick,
        rescored: Sequence[Path] = (),
    ) -> None:
        part, tables, totals = read_found(merged, shard, tick)
        ranking, fitted = Ranking.of(part, self.ranks if rescored else self.keep, self.dtype), True
        if rescored:
            ranking, fitted = reranked(ranking, rescored, part, self.options, self.ranks, self.keep)
        table = key_table(part, ranking, tables, self.options, self.keep, totals["prefixes"])
        scored = (part.rows.index != MISSING) & (ranking.place[:, 0] != MISSING)
        exact = ranking.scored_in[scored, 0] == DTYPES.index("float32")
        header = with_fit(self.header(part.layers, totals), part.fit)
        if exact.all():
            header["scored_in"] = "float32"
        else:
            header["notes"] = [*header["notes"], self._precision_note(exact, fitted)]
        save_store(out, header, *table, self.options.top, self.keep)

    def _precision_note(self, exact: Array, fitted: bool) -> str:
        """`exact` says of each key whether its triggers were scored in float32."""
        if not fitted:
            which = "some keys' coefficients" if exact.any() else "coefficients"
            return f"The model does not fit in float32, so {which} are in {self.dtype}."
        if not exact.any():
            return f"Nothing was scored again in float32, so coefficients are in {self.dtype}."
        return (
            f"The triggers of {np.count_nonzero(exact):,} keys, a seeded sample that studies draw "
            f"first, were scored again in float32. Those of the others are in {self.dtype}."
        )

    def header(self, layers: int, totals: dict[str, Any]) -> dict[str, Any]:
        """As it stands before any rescoring."""
        spec, corpus = self.request.model, totals["corpus"]
        notes = list(corpus["notes"])
        if totals["cut_sentences"]:
            notes.append(
                f"Sentences cut to the model's first {totals['longest']:,} tokens: "
                f"{totals['cut_sentences']:,} ({totals['cut_tokens']:,} tokens left out)."
            )
        if totals["tokenless_sentences"]:
            notes.append(f"Sentences with no token: {totals['tokenless_sentences']:,}.")
        if blockless := totals.get("blockless"):
            listed = ", ".join(map(str, blockless))
            notes.append(f"Layers with no feed-forward block, and so no keys: {listed}.")
        words = load_tokenizer(spec)
        template = ChatTemplate.of(words.tokenizer, words.start_id)
        notes += notes_on(totals, template)
        whole = {name: totals[name] for name in WHOLE_TOTALS if name in totals}
        if corpus.get("conversations"):
            whole["rendering"] = "template" if template.source else "plain"
        anatomy = {name: totals[name] for name in ("experts", "dictionaries") if totals.get(name)}
        hook_point = FEATURES_HOOK_POINT if "dictionaries" in anatomy else HOOK_POINT
        libraries = {name: version(name) for name in ("torch", "transformers")}
        counts = ("prefixes", "cut_sentences", "cut_tokens", "tokenless_sentences")
        return {
            "model": spec.name,
            "revision": spec.revision or check_model(spec).spec.revision,
            "weights_fingerprint": weights_fingerprint(spec),
            "sentences": corpus["sentences"],
            **{name: totals[name] for name in counts},
            **whole,
            "layers": layers,
            "dtype": spec.dtype,
            "scored_in": spec.dtype,
            "sign": self.options.sign,
            "seed": self.options.seed,
            "ranking": SPARSE_RANKING if is_sparse(anatomy) else RANKING,
            "hook_point": f"{hook_point} {EXPERTS_HOOK_POINT}"
            if "experts" in anatomy
            else hook_point,
            **anatomy,
            "start_token": words.tokenizer.decode(words.start) if words.start else None,
            "start_token_id": words.start_id,
            "corpus": corpus,
            "options": asdict(self.options),
            "corpus_options": asdict(self.corpus_options),
            "notes": notes,
            "versions": {"keylore": __version__, **libraries},
        }


def read_found(
    merged: Path, shard: Callable[[int], Path], tick: Tick
) -> tuple[Part, Tables, dict[str, Any]]:
    """The part that stands for every shard, their sentences, and the corpus's totals."""
    part = Part.read(merged)
    totals = read_shard(shard(part.shards[-1]))[0]
    if "corpus" not in totals or part.shards != list(range(len(part.shards))):
        raise ValueError("the merged part lacks some of the shards")

    def tables() -> Iterator[SentenceTable]:
        for number in part.shards:
            tick(0)
            yield read_shard(shard(number))[1]

    return part, tables, totals | part.anatomy


def _shard_tokens(info: ModelInfo, options: MiningOptions, rescoring: bool = False) -> int:
    """Some seconds of work, whose per-token coefficients take a small part of the memory."""
    tokens = _SHARD_WORK // max(info.layers * info.hidden_size**2, 1)
    tokens, room = min(max(tokens, 2**11), 2**15), 2**28
    if (device := resolve_device(info.spec.device)).type == "cuda":
        tokens *= _GPU_RESCORING_FACTOR if rescoring else _GPU_SHARD_FACTOR
        room = torch.cuda.get_device_properties(device).total_memory // 16
    if mines_all(options) and not rescoring:
        tokens *= _ALL_KEYS_SHARD_FACTOR
    fitting = room // (4 * max(most_traced(options, info.layers), 1))
    return _setting("KEYLORE_SHARD_TOKENS") or min(tokens, fitting)


def _setting(name: str) -> int:
    """0 where it is not set."""
    text = os.environ.get(name, "").strip() or "0"
    if not text.isdecimal():
        raise UserError(f"{name} must be a whole number, not “{text}”.")
    return int(text)
