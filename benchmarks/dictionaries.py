"""Mining a sparse dictionary: its speed against hooks with sparsify's encoder, and its memory.

The dictionaries have random weights. Contenders take turns on the same sentences and must find
the same activations. Keylore's time includes measuring the fit and writing the trigger store.
"""

import argparse
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from benchmarks.harness import apart, arguments, data_file, report, spread
from benchmarks.mining import peak_megabytes
from benchmarks.mining_peers import BATCH, TOP, timed
from mining.corpus import CorpusOptions, read_sentences
from mining.models.preflight import check_model
from mining.models.spec import DictionarySpec, ModelSpec
from mining.runner import run_locally
from mining.triggers.store import TriggerStore
from mining.work import Request
from tests.support.peers import sparsify
from tests.support.tiny import tiny_model, tiny_sentences

MODEL, WIDTH, SAMPLED = "distilbert/distilgpt2", 768, 120
Figures = dict[str, Any]


class SparsifyHooks:
    """Sorted batches of 32 through the base model, and a running top-k of each sentence's best.

    It does less than Keylore: it keeps only activations, and lets a prefix repeat.
    """

    def __init__(self, coder: Any, hookpoint: str) -> None:
        self.tokenizer, self.coder = AutoTokenizer.from_pretrained(MODEL), coder
        self.model = AutoModel.from_pretrained(MODEL, dtype="float32").eval()
        self.caught: list[Tensor] = []
        self.model.get_submodule(hookpoint).register_forward_hook(
            lambda _module, _inputs, output: self.caught.append(output)
        )

    @torch.no_grad()
    def mine(self, texts: list[str], features: Sequence[int]) -> Tensor:
        """[25, features]"""
        start, chosen = self.tokenizer.bos_token_id, torch.tensor(features)
        encoded = sorted(self.tokenizer(texts, add_special_tokens=False)["input_ids"], key=len)
        best = torch.zeros(TOP, len(chosen))
        for first in range(0, len(encoded), BATCH):
            rows = encoded[first : first + BATCH]
            ids = torch.tensor([[-1, *row] + [-1] * (len(rows[-1]) - len(row)) for row in rows])
            self.model(input_ids=torch.where(ids < 0, start, ids), use_cache=False)
            values, indexes, _ = self.coder.encode(self.caught.pop()[ids >= 0])
            cells = (ids >= 0).nonzero()[:, :1] * self.coder.num_latents + indexes
            nominated = torch.zeros(len(rows) * self.coder.num_latents)
            nominated.scatter_reduce_(0, cells.flatten(), values.flatten(), "amax")
            best = torch.cat([best, nominated.view(len(rows), -1)[:, chosen]]).topk(TOP, 0).values
        return best


def speed(args: argparse.Namespace, folder: Path) -> Figures:
    """In a middle layer, and in the last, where stopping early saves nothing."""
    options = CorpusOptions(max_sentences=args.sentences or (8 if args.quick else 150))
    wikitext = str(data_file(args, "wikitext/wiki.valid.raw"))
    texts = [sentence.text for sentence in read_sentences([wikitext], options)]
    return {f"layer_{layer}": _race(args, folder, texts, f"h.{layer}.mlp") for layer in (2, 5)}


def _race(args: argparse.Namespace, folder: Path, texts: list[str], hookpoint: str) -> Figures:
    clock, out = "process_time" if args.cpu_time else "perf_counter", folder / "store"
    coder = _saved_coder(folder / hookpoint, WIDTH, 32 * WIDTH)
    peer, request = SparsifyHooks(coder, hookpoint), partial(_request, MODEL, folder / hookpoint)
    peer.mine(texts[:4], [0])
    run_locally(request(texts[:4], "1"), out)
    figures: Figures = {"features": coder.num_latents}
    for name, count in (("sampled", str(SAMPLED)), ("all", "all")):
        ratios = []
        for _ in range(1 if args.quick else args.rounds):
            ours, _ = timed(clock, partial(run_locally, request(texts, count), out))
            store = TriggerStore(out)
            keys = list(store.summaries())
            theirs, best = timed(clock, partial(peer.mine, texts, [key.index or 0 for key in keys]))
            found = [key.top_coefficient or 0 for key in keys]
            # Rounding may decide between a token's 32nd and 33rd features.
            if np.isclose(found, best[0], 2e-3, 2e-3).mean() < 0.99:
                raise AssertionError("sparsify finds other activations")
            ratios.append(theirs / ours)
        figures |= {"prefixes": store.header["prefixes"], f"{name}_against_hooks": spread(ratios)}
    return figures


def memory(args: argparse.Namespace, folder: Path) -> Figures:
    """Peak MB with a million features on a narrow model, each size in a fresh process."""
    features, few = (2**14, 4) if args.quick else (2**20, 25)
    model, dictionary = str(tiny_model(folder / "model")), folder / "h.1.mlp"
    _saved_coder(dictionary, 32, features)
    size = (dictionary / "sae.safetensors").stat().st_size
    figures: Figures = {"features": features, "dictionary_mb": size / 1e6}
    for name, count in (("sampled", str(SAMPLED)), ("all", "all")):
        for sentences in (few, 10 * few):
            request = _request(model, dictionary, tiny_sentences(sentences), count)
            peak = apart(peak_megabytes, request, folder / "store")
            figures[f"{name}_on_{sentences}_sentences_mb"] = peak
    return figures


def _saved_coder(folder: Path, width: int, features: int) -> Any:
    torch.manual_seed(0)
    coder = sparsify().SparseCoder(width, sparsify().SparseCoderConfig(num_latents=features))
    coder.requires_grad_(False).save_to_disk(folder)
    return coder


def _request(model: str, dictionary: Path, texts: list[str], count: str) -> Request:
    corpus = dictionary.parent / f"corpus-{len(texts)}.txt"
    corpus.write_text("\n".join(texts), encoding="utf-8")
    given = ModelSpec(model, device="cpu", dictionaries=(DictionarySpec(str(dictionary)),))
    options = {"keys_per_layer": count}
    return Request("mine", check_model(given).spec, options, (str(corpus),), {"split": "lines"})


def main() -> None:
    parts = {"speed": speed, "memory": memory}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sentences", type=int, help="for speed (150)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="with OMP_NUM_THREADS=1")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as folder:
        figures = {name: parts[name](args, Path(folder)) for name in args.only}
    report({"threads": torch.get_num_threads(), **figures}, args.json)


if __name__ == "__main__":
    main()
