"""Time and peak memory of the value analysis, composition and the explorer's probes, on GPT-2.

Each job runs in a fresh process, so its time includes importing torch and loading the model.
The value analysis reads every key. Its cost does not depend on the corpus behind the triggers,
so a small one is mined first unless --store names a run.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchmarks import harness
from mining.models.spec import ModelSpec
from mining.probes import PROBES
from mining.runner import run_locally
from mining.work import Request

MODEL = "openai-community/gpt2"
QUICK_MODEL = "EleutherAI/pythia-70m"
VALUES_SECONDS, VALUES_GB, COMPOSITION_SECONDS = 60, 2, 300
PROMPT = "The Eiffel Tower, which was finished in 1889, stands in the middle of the city of"


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--store", type=Path, help="an all-key GPT-2 run in Keylore's file store")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    args = parser.parse_args()
    model = ModelSpec(QUICK_MODEL if args.quick and not args.store else MODEL, device="cpu")
    corpus = tuple(
        str(harness.data_file(args, f"wikitext/wiki.{split}.raw")) for split in ("valid", "test")
    )
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as scratch:
        store, folder = args.store or Path(scratch, "run.store"), args.keep or Path(scratch)
        if not args.store:
            keys, sentences = ("10", 20) if args.quick else ("all", 200)
            options, limit = {"keys_per_layer": keys}, {"max_sentences": sentences}
            timed(Request("mine", model, options, corpus, limit), store)

        out = folder / "values.json"
        values = timed(Request("values", model, triggers=store), out)
        values["keys"] = sum(layer["keys"] for layer in json.loads(out.read_bytes())["layers"])
        out, options = folder / "composition.json", {"prefixes": 16 if args.quick else 4000}
        composition = timed(Request("composition", model, options, corpus), out)
        composition["prefixes"] = json.loads(out.read_bytes())["prefixes"]

    if not args.quick:
        values["meets_target"] = (
            values["seconds"] < VALUES_SECONDS and values["peak_gb"] < VALUES_GB
        )
        composition["meets_target"] = composition["seconds"] < COMPOSITION_SECONDS
    figures = {"model": model.name, "values": values, "composition": composition}
    figures["warm_probe_seconds"] = harness.apart(probe_seconds, model)
    harness.report(figures, args.json)


def timed(request: Request, out: Path) -> dict[str, Any]:
    print(f"Running {request.kind}…", file=sys.stderr)
    start = time.perf_counter()
    peak = harness.apart(peak_bytes_of, request, out)
    return {"seconds": time.perf_counter() - start, "peak_gb": peak / 1e9}


def peak_bytes_of(request: Request, out: Path) -> int:
    run_locally(request, out)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def probe_seconds(spec: ModelSpec) -> dict[str, dict[str, float]]:
    """The worker's share of a probe: the queue and the request are not counted."""
    from mining.models.loading import load_model

    model = load_model(spec)
    key = {"layer": len(model.blocks) - 1, "index": 0}
    asked = {
        "key_on_text": {**key, "text": PROMPT},
        "value_tokens": key,
        "prompt_layers": {"text": PROMPT},
        "scale_key": {**key, "text": PROMPT},
    }

    def once(name: str) -> float:
        start = time.perf_counter()
        resolve_name(PROBES[name])(model, **asked[name])
        return time.perf_counter() - start

    return {name: harness.spread([once(name) for _ in range(6)][1:]) for name in asked}


if __name__ == "__main__":
    main()
