"""Everything that needs a GPU: the exactness tests, and mining's speed beside plain hooks.

Models have GPT-2's shape and a 7B model's, with random weights, and the text is made up. Times
include reading, tokenising and writing the trigger store, and leave out the first load of a model.
It needs torch, transformers and pytest, and for the 7B shape 15 GB of disk and 60 GB on the card.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.utils import logging

from benchmarks import random_models
from benchmarks.gpu_gauges import dense_limit, host_syncs, load_readings
from benchmarks.harness import arguments, report
from benchmarks.mining_accuracy import overlap
from benchmarks.mining_peers import DeviceHooks
from mining.forward.passes import batch_size
from mining.models.hooks import hooked, on_input
from mining.models.loading import load_model, resolve_device, unload_model
from mining.models.spec import ModelSpec
from mining.runner import run_locally
from mining.triggers.store import TriggerStore
from mining.work import Request
from tests.needs import ROOT

Figures = dict[str, Any]
TESTS = (
    "tests/mining/triggers/test_exact.py",
    "tests/mining/triggers/test_architectures.py",
    "tests/mining/triggers/test_maxima.py",
    "tests/mining/triggers/test_rescoring.py",
)


class Case(NamedTuple):
    dtype: str
    keys_per_layer: str
    sentences: int
    hooked_sentences: int
    """How many of them the plain hooks run, which take longer."""
    rescore: str = "none"


CASES = {
    "gpt2": {
        "bfloat16_sampled": Case("bfloat16", "10", 800_000, 100_000, "sample"),
        "bfloat16_all_keys": Case("bfloat16", "all", 800_000, 100_000, "sample"),
        "float32_sampled": Case("float32", "10", 60_000, 60_000),
    },
    "7b": {
        "bfloat16_all_keys": Case("bfloat16", "all", 120_000, 8000),
        "bfloat16_sampled": Case("bfloat16", "10", 16_000, 8000, "sample"),
    },
}
_TINY = {"num_hidden_layers": 2, "hidden_size": 96, "num_attention_heads": 4}


class Bench:
    def __init__(self, folder: Path, device: torch.device, shape: str, quick: bool) -> None:
        self.folder, self.device, self.shape, self.shrink = folder, device, shape, 2000**quick
        config = random_models.SHAPES[shape] | (_TINY if quick else {})
        if quick and "intermediate_size" in config:
            config |= {"intermediate_size": 200, "num_key_value_heads": 2}
        self.name = random_models.save_model(folder / "model", config, str(device))
        most = max(case.sentences for case in CASES[shape].values())
        self.texts = random_models.sentences(most // self.shrink)

    def race(self, case: Case) -> Figures:
        ours, store = self._mine(case)
        keys: list[list[int]] = [[] for _ in range(store.header["layers"])]
        for key in store.summaries():
            keys[key.layer].append(key.index)
        unload_model()
        hooks = DeviceHooks(self.name, str(self.device), case.dtype)
        texts = self.texts[: case.hooked_sentences // self.shrink]
        hooks.mine(texts[:50], keys)
        began = time.perf_counter()
        found, prefixes = hooks.mine(texts, keys)
        rate = prefixes / (time.perf_counter() - began)
        del hooks
        figures = ours | {"hooks_per_second": rate, "against_hooks": ours["per_second"] / rate}
        if case.dtype == "float32":
            best = [key.top_coefficient for key in store.summaries()]
            np.testing.assert_allclose(best, found[:, 0], 1e-4, 1e-4, err_msg="The hooks disagree")
            figures["largest_difference_from_hooks_millionths"] = 1e6 * float(
                abs(found[:, 0] - best).max()
            )
            low = self._mine(case._replace(dtype="bfloat16", rescore="sample"))[1]
            figures["found_by_bfloat16"] = overlap(low, store)["same_triggers"]
        return figures

    def _mine(self, case: Case) -> tuple[Figures, TriggerStore]:
        spec = ModelSpec(self.name, dtype=case.dtype, device=str(self.device))
        warm_up = self._request(spec, Case(case.dtype, "10", 0, 0), 50)
        run_locally(warm_up, self.folder / "warm-up")
        model = load_model(spec)
        limit = dense_limit(model, batch_size(model, 0))
        request = self._request(spec, case, case.sentences // self.shrink)
        out, batches, ends = self.folder / f"{case.dtype}.store", [], {}
        on_gpu = self.device.type == "cuda"
        if on_gpu:
            torch.cuda.reset_peak_memory_stats(self.device)
        counting = hooked([on_input(model.blocks[0].up, lambda _: batches.append(None))])
        del model  # Rescoring needs its room.

        def progress(stage: str, done: int, total: int | None) -> None:
            ends.setdefault(stage, (time.perf_counter(), len(syncs)))

        with counting, load_readings(self.device) as load, host_syncs(self.device) as syncs:
            began = time.perf_counter()
            run_locally(request, out, progress)
            seconds = time.perf_counter() - began
        (first, _), (last, waits) = ends["running"], ends["finishing"]
        store = TriggerStore(out)
        prefixes = store.header["prefixes"]
        figures = {
            "keys": store.header["key_count"],
            "prefixes": prefixes,
            "seconds": {
                "until_the_first_shard": first - began,
                "shards": last - first,
                "rescoring_and_writing": began + seconds - last,
            },
            "per_second": prefixes / seconds,
            "per_second_in_shards": prefixes / (last - first),
            "dense_limit_per_second": limit,
            "share_of_limit_in_shards": prefixes / (last - first) / limit,
        }
        if on_gpu:
            busy = [share for at, share in load if first <= at <= last]
            figures |= {
                "busy_in_shards": statistics.mean(busy) if busy else "unknown",
                "peak_gb": torch.cuda.max_memory_allocated(self.device) / 1e9,
                "syncs_a_batch": waits / len(batches),
            }
        return figures, store

    def _request(self, spec: ModelSpec, case: Case, sentences: int) -> Request:
        corpus = self.folder / "corpus.txt"
        corpus.write_text("\n".join(self.texts[:sentences]), encoding="utf-8")
        options = {"keys_per_layer": case.keys_per_layer, "rescore": case.rescore}
        return Request("mine", spec, options, (str(corpus),), {"split": "lines"})


def exactness(device: torch.device) -> str:
    """pytest's last line. A failure ends the benchmark."""
    processes = ["--numprocesses", "6"] if find_spec("xdist") else []
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *processes, *TESTS]
    settings = os.environ | {"KEYLORE_TEST_DEVICE": str(device), "OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nThe exactness tests fail on {device}.")
    return done.stdout.splitlines()[-1]


def main() -> None:
    parser, parts = arguments(__doc__), ("tests", *CASES)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--device", default="cuda", help="with --quick, a CPU will do")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        sys.exit("torch sees no GPU here. To see that the benchmark runs: --quick --device cpu")
    logging.disable_progress_bar()
    device, began = resolve_device(args.device), time.perf_counter()
    figures: Figures = {
        "card": torch.cuda.get_device_name(device) if device.type == "cuda" else "none",
        "cores": os.cpu_count(),
        **{name: version(name) for name in ("torch", "transformers")},
    }
    if "tests" in args.only:
        figures["tests"] = exactness(device)
    for shape in (shape for shape in CASES if shape in args.only):
        with tempfile.TemporaryDirectory(prefix="keylore-bench-") as folder:
            bench, figures[shape] = Bench(Path(folder), device, shape, args.quick), {}
            for name, case in CASES[shape].items():
                figures[shape][name] = bench.race(case)
                print(shape, name, figures[shape][name], file=sys.stderr)
    report(figures | {"minutes": (time.perf_counter() - began) / 60}, args.json)


if __name__ == "__main__":
    main()
