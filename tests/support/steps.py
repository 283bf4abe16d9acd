"""Driving an analysis by hand, with its parts merged in an awkward order."""

import tempfile
from pathlib import Path

from mining.analyses.result import read_result
from mining.catalog import work_for
from mining.models.spec import ModelSpec
from mining.work import Request


def run_steps(kind, model, inputs, dtype="float32", **options):
    """The result, as checked on import. Progress must add up to what was planned."""
    spec = ModelSpec(str(model), dtype=dtype, device="cpu")
    work = work_for(Request(kind, spec, options, tuple(map(str, inputs))))
    with tempfile.TemporaryDirectory() as scratch:
        folder, done, parts = Path(scratch), [], []
        shards = list(work.plan(folder, lambda _: None))
        for number, shard in reversed(list(enumerate(shards))):
            work.run(shard.path, folder / f"part{number}", None, done.append)
            work.merge([folder / f"part{number}", *parts], folder / f"merged{number}")
            parts = [folder / f"merged{number}"]
        assert sum(done) == sum(shard.units for shard in shards)
        work.finish(parts[0], lambda n: shards[n].path, folder / "out.json", lambda _: None)
        return read_result(folder / "out.json")
