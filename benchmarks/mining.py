"""Mining's speed on a CPU against its peers and the hardware's limit, its memory, and its accuracy.

Contenders take turns on the same sentences and must find the same coefficients. Times include
reading, tokenising and writing the trigger store, and leave out loading the model.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import mining_accuracy
from benchmarks.harness import apart, arguments, data_file, report, spread
from benchmarks.mining_peers import BaseModelHooks, Keys, timed
from mining.corpus import CorpusOptions, read_sentences
from mining.forward.lanes import lane_count, lanes
from mining.forward.passes import CPU_BATCH_TOKENS
from mining.models.blocks import is_projection, rows_of
from mining.models.loading import LoadedModel, load_model
from mining.models.preflight import check_model
from mining.models.products import LIBRARIES, chosen_library
from mining.models.spec import DTYPES, ModelSpec
from mining.runner import run_locally
from mining.triggers.store import TriggerStore
from mining.work import Request

GPT2 = "openai-community/gpt2"
PYTHIA = "EleutherAI/pythia-70m"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
USUAL = ("gpt2", "all_keys", "pythia", "smollm2", "records", "busy_core", "memory")
DEVICE = "cpu"
OTHERS = ("profile", "precision", "baseline")

Figures = dict[str, Any]
Contender = Callable[[list[str]], tuple[float, list[list[float]]]]
"""Given sentences: its seconds, and each sampled key's best coefficients."""


class Bench:
    """A method for each part."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.sentences = args.sentences or (8 if args.quick else 160)
        self.clock = "process_time" if args.cpu_time else "perf_counter"

    def gpt2(self) -> Figures:
        return self._race(GPT2, self._texts(self.sentences), rounds=5, headline=True)

    def all_keys(self) -> Figures:
        """On a corpus where ranking and writing weigh less than in the short rounds of `gpt2`."""
        texts = self._texts(self.args.sentences or (8 if self.args.quick else 1000))
        self._mine(self._request(GPT2, texts[:4], "10"))
        ratios = []
        for _ in range(self._rounds(5)):
            sampled, _ = self._mine(self._request(GPT2, texts, "10"))
            seconds, store = self._mine(self._request(GPT2, texts, "all"))
            ratios.append(sampled / seconds)
        return {"prefixes": store.header["prefixes"], "all_keys_against_120": spread(ratios)}

    def pythia(self) -> Figures:
        return self._race(PYTHIA, self._texts(self.sentences), rounds=3)

    def smollm2(self) -> Figures:
        return self._race(SMOLLM2, self._texts(self.sentences // 2), rounds=2)

    def records(self) -> Figures:
        """Records of about 512 tokens, where padding costs the hooks nothing."""
        words = load_model(ModelSpec(GPT2, device=DEVICE))
        ids = words.encode(" ".join(self._texts(2 * self.sentences)))[0]
        starts = range(0, max(len(ids) // 2 - 512, 1), 512)
        texts = [words.tokenizer.decode(ids[at : at + 512]).strip() for at in starts]
        return self._race(GPT2, texts, rounds=3)

    def memory(self) -> Figures:
        """Each size in a fresh process."""
        peaks, few = [], self.sentences * 5 // 8
        for sentences in (few, 10 * few):
            request = self._request(GPT2, self._texts(sentences), self.args.keys_per_layer)
            peaks.append(apart(peak_megabytes, request, self.folder / "store"))
        return {
            "sentences": few,
            "peak_mb": peaks[0],
            "at_ten_times_mb": peaks[1],
            "ratio": peaks[1] / peaks[0],
        }

    def busy_core(self) -> Figures:
        """How much longer GPT-2 takes while another process keeps one core busy."""
        request, ratios = self._request(GPT2, self._texts(self.sentences), "10"), []
        self._mine(self._request(GPT2, self._texts(4), "10"))
        for _ in range(self._rounds(3)):
            alone, _ = self._mine(request)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                try:
                    ratios.append(self._mine(request)[0] / alone)
                finally:
                    other.kill()
        return {"slowdown": spread(ratios)}

    def profile(self) -> Figures:
        """Each operator's share of the time. The rest is Python, NumPy and files."""
        request = self._request(GPT2, self._texts(self.sentences), self.args.keys_per_layer)
        self._mine(self._request(GPT2, self._texts(4), "1"))
        # The profiler sees this thread alone.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        with torch.profiler.profile() as profiler:
            seconds, _ = timed("perf_counter", partial(self._mine, request))
        torch.set_num_threads(threads)
        events = [e for e in profiler.key_averages() if e.key.startswith(("aten::", "mkl"))]
        shares = {event.key: event.self_cpu_time_total / 1e6 / seconds for event in events}
        largest = dict(sorted(shares.items(), key=lambda item: -item[1])[:10])
        others = sum(shares.values()) - sum(largest.values())
        return {**largest, "other_operators": others, "the_rest": 1 - sum(shares.values())}

    def precision(self) -> Figures:
        """Low precision with rescoring, against float32. The longer the corpus, the less of it is
        scored again."""
        texts = self._texts(self.args.sentences or (8 if self.args.quick else 3000))
        found = {}
        for dtype in ("float32", self.args.dtype):
            load_model(ModelSpec(GPT2, dtype=dtype, device=DEVICE))
            found[dtype] = self._mine(self._request(GPT2, texts, self.args.keys_per_layer, dtype))
        (slow, exact), (quick, low) = found.values()
        figures = {"prefixes": exact.header["prefixes"], "against_float32": slow / quick}
        return figures | mining_accuracy.overlap(low, exact)

    def baseline(self) -> Figures:
        if self.args.store:
            return mining_accuracy.baseline(TriggerStore(self.args.store))
        options = {"keys": mining_accuracy.BASELINE_KEYS}
        request = Request("mine", ModelSpec(GPT2, device=DEVICE), options, self._wikitext())
        return mining_accuracy.baseline(self._mine(request)[1])

    def _race(self, name: str, texts: list[str], rounds: int, headline: bool = False) -> Figures:
        rounds = self._rounds(rounds)
        sample = self._mine(self._request(name, texts[:4], "10"))[1]
        model = load_model(ModelSpec(name, device=DEVICE))
        keys: list[list[int]] = [[] for _ in model.blocks]
        for key in sample.keys():
            keys[key.layer].append(key.index or 0)
        hooks = BaseModelHooks(name, DEVICE)
        contenders: dict[str, Contender] = {
            "keylore": partial(self._keylore, name, keys, "10"),
            "base_model_hooks": lambda some: timed(self.clock, partial(hooks.mine, some, keys)),
        }
        figures: Figures = {}
        with ExitStack() as stack:
            if headline:
                contenders["all_keys"] = partial(self._keylore, name, keys, "all")
                if self.args.transformer_lens:
                    contenders["transformer_lens"] = stack.enter_context(self._lens(name, keys))
                else:
                    figures["against_transformer_lens"] = "skipped: no --transformer-lens PYTHON"
            for contender in contenders.values():
                contender(texts[:4])
            results = [self._round(contenders, texts, model) for _ in range(rounds)]

        def ratio(above: str, below: str) -> dict[str, float]:
            return spread([each[above] / each[below] for each in results])

        for peer in ("base_model_hooks", "transformer_lens"):
            if peer in contenders:
                figures[f"against_{peer}"] = ratio("keylore", peer)
        figures["share_of_dense_limit"] = ratio("keylore", "dense_limit")
        if headline:
            figures["all_keys_against_120"] = ratio("all_keys", "keylore")
        rates = {who: spread([each[who] for each in results])["median"] for who in results[0]}
        size = {"prefixes": _prefixes(model, texts), "rounds": rounds}
        return {**size, "prefixes_per_second": rates, **figures}

    def _round(
        self, contenders: dict[str, Contender], texts: list[str], model: LoadedModel
    ) -> dict[str, float]:
        rates, found = {"dense_limit": _dense_limit(model, self.clock)}, {}
        for who, contender in contenders.items():
            print(f"{model.spec.name}: {who}", file=sys.stderr)
            seconds, found[who] = contender(texts)
            rates[who] = _prefixes(model, texts) / seconds
            for theirs, ours in zip(found[who], found["keylore"], strict=True):
                np.testing.assert_allclose(theirs, ours, 2e-3, 2e-3, err_msg=f"{who} disagrees")
        return rates

    def _keylore(
        self, name: str, keys: Keys, per_layer: str, texts: list[str]
    ) -> tuple[float, list[list[float]]]:
        seconds, store = self._mine(self._request(name, texts, per_layer))
        records = [store.key(layer, index) for layer, some in enumerate(keys) for index in some]
        return seconds, [[trigger.coefficient for trigger in key.triggers] for key in records]

    @contextmanager
    def _lens(self, name: str, keys: Keys) -> Iterator[Contender]:
        code = "import sys; from benchmarks.mining_peers import serve; serve(*sys.argv[1:])"
        command = [self.args.transformer_lens, "-c", code, name, DEVICE, self.clock]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=Path(__file__).parent.parent, **pipes) as server:

            def ask(texts: list[str]) -> tuple[float, list[list[float]]]:
                assert server.stdin and server.stdout
                print(json.dumps([texts, keys]), file=server.stdin, flush=True)
                seconds, found = json.loads(server.stdout.readline() or sys.exit("It has stopped."))
                return seconds, found

            yield ask

    def _rounds(self, usual: int) -> int:
        return self.args.rounds or (1 if self.args.quick else usual)

    def _wikitext(self) -> tuple[str, ...]:
        names = (f"wikitext/wiki.{split}.raw" for split in ("valid", "test"))
        return tuple(str(data_file(self.args, name)) for name in names)

    def _texts(self, count: int) -> list[str]:
        found = read_sentences(self._wikitext(), CorpusOptions(max_sentences=count))
        return [sentence.text for sentence in found]

    def _request(self, name: str, texts: list[str], keys: str, dtype: str = "float32") -> Request:
        corpus = self.folder / f"corpus-{len(texts)}.txt"
        corpus.write_text("\n".join(texts), encoding="utf-8")
        # With its revision pinned, so that the Hub is not asked while the clock runs.
        spec = check_model(ModelSpec(name, dtype=dtype, device=DEVICE)).spec
        return Request("mine", spec, {"keys_per_layer": keys}, (str(corpus),), {"split": "lines"})

    def _mine(self, request: Request) -> tuple[float, TriggerStore]:
        out = self.folder / f"{request.model.dtype}.store"
        return timed(self.clock, partial(run_locally, request, out))[0], TriggerStore(out)


def _prefixes(model: LoadedModel, texts: list[str]) -> int:
    return sum(len(ids) for ids, _ in model.encode_all(texts))


def _dense_limit(model: LoadedModel, clock: str) -> float:
    """Prefixes a second if the layers' matrix products were all, by the fastest library.

    The threads either share each product or take a batch each, whichever is faster.
    """
    parts = [part for block in model.blocks for part in block.layer.modules()]
    weights = [rows_of(part).T for part in parts if is_projection(part)]
    library = LIBRARIES[chosen_library(model.dtype)]
    products = [library(weight, None, "none") for weight in weights]
    inputs = {weight.shape[1]: torch.randn(CPU_BATCH_TOKENS, weight.shape[1]) for weight in weights}

    def multiply(_: int) -> None:
        for product, weight in zip(products, weights, strict=True):
            product(inputs[weight.shape[1]])

    def rate(count: int) -> float:
        with lanes(count) as pool:
            tries = [timed(clock, lambda: list(pool.map(multiply, range(count)))) for _ in range(2)]
        return count * CPU_BATCH_TOKENS / min(seconds for seconds, _ in tries)

    return max(map(rate, {1, lane_count(model.device)}))


def peak_megabytes(request: Request, out: Path) -> float:
    # Weights are mapped from their file, and an embedding's row would count only once it is met.
    load_model(request.model).base.get_input_embeddings().weight.sum()
    run_locally(request, out)
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux `ru_maxrss` starts from the parent's peak.
    return int(status.read_text(encoding="utf-8").split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = arguments(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=USUAL + OTHERS, help=f"default: {' '.join(USUAL)}")
    add("--sentences", type=int, help="default: 160, 1,000 for all_keys and 3,000 for precision")
    add("--transformer-lens", metavar="PYTHON", help="the Python of an environment that has it")
    add("--rounds", type=int)
    add("--dtype", choices=DTYPES[1:], default="bfloat16", help="for precision")
    add("--keys-per-layer", default="10", help="for memory, profile and precision")
    add("--store", type=Path, help="for baseline: a finished run's store, instead of mining")
    add("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    args = parser.parse_args()
    parts = args.only or USUAL
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as folder:
        bench = Bench(args, Path(folder))
        figures = {"threads": torch.get_num_threads(), "products": chosen_library(torch.float32)}
        report(figures | {part: getattr(bench, part)() for part in parts}, args.json)


if __name__ == "__main__":
    main()
