"""Planning (reading, splitting, tokenising, writing shards) in a pool against in one process."""

import hashlib
import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks import harness
from mining.models.loading import load_tokenizer
from mining.models.preflight import check_model
from mining.models.spec import ModelSpec
from mining.triggers.job import Mining
from mining.work import Request

WAYS = {
    "one_core": {"KEYLORE_PLAN_PROCESSES": "1", "TOKENIZERS_PARALLELISM": "false"},
    "one_process": {"KEYLORE_PLAN_PROCESSES": "1", "TOKENIZERS_PARALLELISM": "true"},
    "pool": {},
}
"""In `one_process` the tokenizer's own threads use every core."""


class Timing(NamedTuple):
    prefixes: int
    seconds: float
    first_shard: float
    own_cpu: float
    digest: str


def plan(request: Request, settings: dict[str, str]) -> Timing:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, settings):
        start, cpu, shards, times = time.perf_counter(), time.process_time(), [], []
        for shard in Mining(request).plan(Path(folder), lambda _: None):
            shards.append(shard)
            times.append(time.perf_counter() - start)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        digest = hashlib.sha256()
        for shard in shards:
            digest.update(shard.path.read_bytes())
    return Timing(sum(shard.units for shard in shards), seconds, times[0], cpu, digest.hexdigest())


def figures(timings: list[Timing]) -> dict[str, Any]:
    return {
        "prefixes_per_second": median(each.prefixes / each.seconds for each in timings),
        "seconds_to_first_shard": median(each.first_shard for each in timings),
        "cores_used_in_the_mining_process": median(each.own_cpu / each.seconds for each in timings),
    }


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="whose tokenizer to use")
    parser.add_argument("--corpus", type=Path, help="plain text, in place of WikiText")
    parser.add_argument("--split", default="sentences")
    parser.add_argument("--megabytes", type=int, default=20, help="the text is repeated up to this")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    text = (args.corpus or harness.data_file(args, "wikitext/wiki.valid.raw")).read_bytes()
    spec = check_model(ModelSpec(args.model)).spec
    load_tokenizer(spec)
    timings: dict[str, list[Timing]] = {way: [] for way in args.ways}
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        corpus.write_bytes(text * (1 + (2 if args.quick else args.megabytes) * 2**20 // len(text)))
        request = Request("mine", spec, {}, (str(corpus),), {"split": args.split})
        for _ in range(1 if args.quick else args.rounds):
            for way, found in timings.items():
                found.append(plan(request, WAYS[way]))
    every = [each for found in timings.values() for each in found]
    report: dict[str, Any] = {way: figures(found) for way, found in timings.items()}
    rates = {way: each["prefixes_per_second"] for way, each in report.items()}
    if pool := rates.pop("pool", 0):
        report["pool_against"] = {way: pool / rate for way, rate in rates.items()}
    same = len({each.digest for each in every}) == 1
    harness.report({"prefixes": every[0].prefixes, "same_shards": same, **report}, args.json)
    if not same:
        raise SystemExit("The shards differ.")


if __name__ == "__main__":
    main()
