"""The size of a run file of all of distilgpt2's keys, and the time to write and import it.

An import is a `keylore import` process of its own, so its time includes starting Python.
"""

import time
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.exports import measure
from mining.models.spec import ModelSpec
from mining.runner import run_locally
from mining.triggers.runfile import write_run_file
from mining.triggers.store import TriggerStore
from mining.work import Request

TARGETS = {"file_mb": 25, "import_seconds": 15}


def mine(corpus: Path, sentences: int, store: Path) -> dict[str, Any]:
    began: dict[str, float] = {}

    def progress(stage: str, done: int, total: int | None) -> None:
        began.setdefault(stage, time.perf_counter())

    model, limit = ModelSpec("distilbert/distilgpt2"), {"max_sentences": sentences}
    request = Request("mine", model, {"keys_per_layer": "all"}, (str(corpus),), limit)
    run_locally(request, store, progress)
    seconds = time.perf_counter() - began["finishing"]
    header = TriggerStore(store).header
    counts = {name: header[name] for name in ("key_count", "sentences", "prefixes")}
    return counts | {"finishing_seconds": seconds}


def travel(store: Path, out: Path) -> dict[str, float]:
    began = time.perf_counter()
    write_run_file(store, out)
    return {
        "file_mb": out.stat().st_size / 1e6,
        "write_seconds": time.perf_counter() - began,
        "import_seconds": measure("-m", "annotate", "import", out)["seconds"],
    }


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--jsonl", action="store_true", help="JSON Lines too, which takes minutes")
    args = parser.parse_args()
    corpus = harness.data_file(args, "wikitext/wiki.valid.raw")
    with harness.installation() as home:
        figures = mine(corpus, 5 if args.quick else 260, home / "store")
        for form in ("keylore", "jsonl") if args.jsonl else ("keylore",):
            figures[form] = travel(home / "store", home / f"run.{form}")
    harness.report(figures | {"targets": TARGETS}, args.json)


if __name__ == "__main__":
    main()
