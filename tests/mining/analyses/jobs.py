"""Running the analyses of keys and values in tests."""

import json
import tempfile
from pathlib import Path

from mining.analyses.result import read_result
from mining.catalog import work_for
from mining.models.spec import ModelSpec
from mining.work import Request


def run_backwards(request, out):
    """Do a job's shards last first, merging as they come, and check that the progress adds up."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shards = list(work_for(request).plan(folder, lambda _: None))
        merged = []
        for number, shard in reversed(list(enumerate(shards))):
            ticks = []
            work_for(request).run(shard.path, folder / "part", None, ticks.append)
            assert request.kind == "mine" or sum(ticks) == shard.units
            work_for(request).merge([folder / "part", *merged], folder / f"merged{number}")
            merged = [folder / f"merged{number}"]
        work_for(request).finish(merged[0], lambda n: shards[n].path, out, lambda _: None)
    return out


def request_for(kind, folder, model, sentences=(), triggers=None, **options):
    corpus = folder / "corpus.txt"
    corpus.write_text("\n".join(sentences), encoding="utf-8")
    spec = model if isinstance(model, ModelSpec) else ModelSpec(str(model))
    return Request(kind, spec, options, (str(corpus),), {"split": "lines"}, triggers)


def mine(folder, model, sentences, **options):
    request = request_for("mine", folder, model, sentences, **options)
    return run_backwards(request, folder / "run.store")


def analyse(kind, folder, model, sentences=(), triggers=None, **options):
    """The result, which must also pass the check that imported files get."""
    request = request_for(kind, folder, model, sentences, triggers, **options)
    out = run_backwards(request, folder / "result.json")
    assert read_result(out) == json.loads(out.read_bytes())
    return read_result(out)
