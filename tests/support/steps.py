"""Driving a job by hand, with its parts merged in an awkward order."""

import json
import tempfile
from pathlib import Path

from mining.analyses.result import read_result
from mining.catalog import work_for
from mining.models.spec import ModelSpec
from mining.work import Request
from tests.support.finishing import finish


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
        finish(request, merged[0], shards, out)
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
    return _result(request_for(kind, folder, model, sentences, triggers, **options), folder)


def run_steps(kind, model, inputs, dtype="float32", **options):
    """As `analyse`, for files that are already there."""
    spec = ModelSpec(str(model), dtype=dtype)
    with tempfile.TemporaryDirectory() as scratch:
        return _result(Request(kind, spec, options, tuple(map(str, inputs))), Path(scratch))


def _result(request, folder):
    """It must also pass the check that imported files get."""
    out = run_backwards(request, folder / "result.json")
    result = read_result(out)
    assert result == json.loads(out.read_bytes())
    return result
