"""What the job mechanism costs, on GPT-2 and WikiText. It needs PostgreSQL and Redis.

Every ratio is of two runs made one after the other, each with its model already loaded. Shards are
far smaller than usual, which counts against the workers.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import harness
from mining.catalog import work_for
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.models.loading import load_tokenizer
from mining.models.preflight import check_model
from mining.models.spec import ModelSpec
from mining.runner import run_locally
from mining.triggers.runfile import write_run_file
from mining.triggers.store import TriggerStore
from mining.work import Request
from tests.support.processes import Installation
from tests.support.servers import Postgres, Redis

MODEL = ModelSpec("openai-community/gpt2", device="cpu")
SHARDS = 10
_SHARD_SIZE = "KEYLORE_SHARD_TOKENS"
GPU_SHARD = 2**22
"""Prefixes in a shard of GPT-2's on a GPU."""
GPU_RATE = 600_000
"""Prefixes a second. It is assumed, not measured: the aim for GPT-2 on one H100."""


def timed(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def request(corpus: Path, **options: str) -> Request:
    return Request("mine", MODEL, options, (str(corpus),), {"split": "lines"})


class Site:
    """A server and its workers, which mine one corpus again and again."""

    def __init__(self, lab: Installation, workers: int, corpus: Path) -> None:
        self.lab, self.workers = lab, [lab.worker() for _ in range(workers)]
        lab.serve("--no-worker")
        self.admin = lab.admin()
        sentences = corpus.read_text(encoding="utf-8").splitlines()
        self.corpus = self.admin.add_corpus(sentences)
        for worker in self.workers:
            worker.says("takes jobs", 600)
        warm_up = self.admin.add_corpus(sentences[: len(sentences) // 4])
        while not all("Shard" in worker.output for worker in self.workers):
            self.admin.finished(self.admin.queue_run(MODEL.name, warm_up))

    def seconds(self) -> float:
        """From asking to the result. Progress is read as often as its page reads it."""
        start, run = time.time(), self.admin.queue_run(MODEL.name, self.corpus)
        while (job := self.admin.job(run))["state"] in ("queued", "running"):
            time.sleep(2)
        if job["state"] != "done":
            sys.exit(job["error"])
        return datetime.fromisoformat(job["finished_at"]).timestamp() - start

    def result(self) -> Path:
        return max(self.lab.home.glob("files/results/*"), key=lambda path: path.stat().st_mtime)

    def probe_seconds(self, run: int) -> float:
        start = time.perf_counter()
        question = {"name": "prompt_layers", "arguments": {"text": "The Eiffel Tower is in"}}
        probe = self.admin.call("POST", f"jobs/{run}/probes/", **question)
        while not probe["answer"]:
            if probe["error"]:
                sys.exit(probe["error"])
            probe = self.admin.call("GET", f"probes/{probe['id']}/")
        return time.perf_counter() - start


@contextmanager
def site(workers: int, threads: int, corpus: Path, **settings: Any) -> Iterator[Site]:
    settings |= {"OMP_NUM_THREADS": threads, _SHARD_SIZE: os.environ[_SHARD_SIZE]}
    with tempfile.TemporaryDirectory() as folder, Installation(folder, **settings) as lab:
        yield Site(lab, workers, corpus)


def require_same(first: Path, second: Path) -> None:
    """Thread counts change the last digits of a sum, so the coefficients are only close."""
    for ours, theirs in zip(TriggerStore(first).keys(), TriggerStore(second).keys(), strict=True):
        pairs = zip(ours.triggers, theirs.triggers, strict=True)
        if any(abs(a.coefficient - b.coefficient) > 1e-3 for a, b in pairs):
            sys.exit(f"The two runs disagree on key {ours.layer}:{ours.index}.")


def against_keylore_mine(corpus: Path, rounds: int) -> dict[str, Any]:
    import torch

    kept = corpus.with_name("local.store")

    def convert(store: Path, out: Path) -> None:
        write_run_file(store, out)
        store.replace(kept)

    def locally() -> None:
        run_locally(request(corpus), corpus.with_name("run.jsonl"), convert=convert)

    with site(1, torch.get_num_threads(), corpus) as served:
        pairs = [(timed(locally), served.seconds()) for _ in range(rounds)]
        require_same(kept, served.result())
        prefixes = TriggerStore(kept).header["prefixes"]
        return {
            "threads": torch.get_num_threads(),
            "mine_prefixes_per_s": median(prefixes / local for local, _ in pairs),
            "celery_prefixes_per_s": median(prefixes / celery for _, celery in pairs),
            "ratio": harness.spread([local / celery for local, celery in pairs]),
            "probe_s": probes(served, rounds),
        }


def probes(served: Site, rounds: int) -> dict[str, Any]:
    served.lab.worker("--queue", "probes")
    served.probe_seconds(1)
    idle = [served.probe_seconds(1) for _ in range(rounds)]
    run = served.admin.queue_run(MODEL.name, served.corpus)
    served.workers[0].says(f"Job {run}: Shard 1: done")
    busy = [served.probe_seconds(1) for _ in range(rounds)]
    if served.admin.job(run)["state"] != "running":
        sys.exit("The run ended before the probes did.")
    return {"idle": harness.spread(idle), "while_mining": harness.spread(busy)}


def one_against_two(corpus: Path, rounds: int, postgres: Postgres) -> dict[str, Any]:
    with ExitStack() as stack:

        def cluster(workers: int) -> Site:
            redis = stack.enter_context(Redis())
            urls = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
            return stack.enter_context(site(workers, 1, corpus, **urls))

        one, two = cluster(1), cluster(2)
        ratios = [one.seconds() / two.seconds() for _ in range(rounds)]
        require_same(one.result(), two.result())
    return harness.spread(ratios)


def lock_seconds(postgres: Postgres, shards: int) -> float:
    """A claim and a commit, half way through a long run. One job allows one at a time."""
    with harness.installation(postgres.new_database()):
        from annotate.runs.engine import leases
        from annotate.runs.models import Job, Step

        job = Job.objects.create(kind="mine")
        Step.objects.bulk_create(
            Step(job=job, kind="shard", number=n, state="done" if n < shards // 2 else "waiting")
            for n in range(shards)
        )

        def claim_and_commit() -> None:
            while lease := leases.claim("worker"):
                leases.commit(lease, lambda job: None, "part")
                if lease.step.kind == Step.Kind.SHARD:
                    return

        count = min(200, shards // 2)
        return sum(timed(claim_and_commit) for _ in range(count)) / count


def merge_seconds(corpus: Path, keys_per_layer: str) -> float:
    """A shard's share of a merge, as workers make them: the parts so far, and eight more."""
    work = work_for(request(corpus, keys_per_layer=keys_per_layer))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shards = list(work.plan(folder, lambda _: None))
        parts, merged = [folder / f"part-{n}" for n in range(len(shards))], folder / "merged"
        for number, (shard, part) in enumerate(zip(shards, parts, strict=True)):
            if number == 2:
                work.merge(parts[:2], merged)
            work.run(shard.path, part, merged if number >= 2 else None, lambda _: None)
        return timed(lambda: work.merge([merged, *parts[2:]], folder / "all")) / len(parts[2:])


def planning_rate(text: Path) -> float:
    """Prefixes a second that one worker reads, splits, tokenises and writes as shards."""
    os.environ[_SHARD_SIZE] = str(GPU_SHARD)
    # Pinned, as a queued job's is, so that no question to the Hub is timed.
    work = work_for(Request("mine", check_model(MODEL).spec, {}, (str(text),)))

    def rate() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            prefixes = sum(shard.units for shard in work.plan(Path(scratch), lambda _: None))
            return prefixes / (time.perf_counter() - start)

    return median(rate() for _ in range(3))


def gpu_figures(lock: float, merges: dict[str, float], planning: float) -> dict[str, Any]:
    shard = GPU_SHARD / GPU_RATE
    return {
        "assumed_prefixes_per_s": GPU_RATE,
        "gpus_until_the_lock_is_never_free": shard / lock,
        "gpus_that_planning_keeps_up_with": planning / GPU_RATE,
        "busy_share": {keys: shard / (shard + lock + merge) for keys, merge in merges.items()},
    }


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    text = harness.data_file(args, "wikitext/wiki.valid.raw")
    read = read_sentences([text], CorpusOptions(), CorpusSummary())
    sentences = [sentence.text for sentence in islice(read, 30 if args.quick else 250)]
    prefixes = sum(len(ids) for ids, _ in load_tokenizer(MODEL).encode_all(sentences))
    # A shard ends with the sentence that fills it, so this size gives about SHARDS of them.
    os.environ[_SHARD_SIZE] = str(prefixes // SHARDS)
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        corpus = Path(scratch, "sentences.txt")
        corpus.write_text("\n".join(sentences), encoding="utf-8")
        merges = {"120_keys": merge_seconds(corpus, "10"), "all_keys": merge_seconds(corpus, "all")}
        figures = {
            "prefixes": prefixes,
            "celery_against_mine": against_keylore_mine(corpus, 1 if args.quick else 5),
            "two_workers_against_one": one_against_two(corpus, 1 if args.quick else 3, postgres),
        }
        planning = planning_rate(text)
        lock = lock_seconds(postgres, 200 if args.quick else 5000)
    figures |= {
        "claim_and_commit_ms": 1000 * lock,
        "merge_ms_a_shard": {keys: 1000 * seconds for keys, seconds in merges.items()},
        "planning_prefixes_per_s": planning,
        "gpt2_on_gpus": gpu_figures(lock, merges, planning),
    }
    harness.report(figures, args.json)


if __name__ == "__main__":
    main()
