"""The local runner, on a job that needs no model."""

import json
import threading

import pytest

from mining.models.spec import ModelSpec
from mining.runner import run_work
from mining.steps import MERGE_PARTS, PRIORITY, StepKind, steps_of
from mining.work import Request, Shard

REQUEST = Request("mine", ModelSpec("toy"))


class Counting:
    """Parts list the shards behind them."""

    def __init__(self, shards, fails_at=None):
        self.shards, self.fails_at, self.ran, self.hints = shards, fails_at, [], []

    def plan(self, folder, tick):
        for number in range(self.shards):
            (folder / str(number)).write_text(str(number), "ascii")
            yield Shard(folder / str(number), 10)

    def run(self, shard, out, merged, tick):
        self.measure(shard, merged)(out)

    def measure(self, shard, merged):
        number = int(shard.read_text("ascii"))
        if number == self.fails_at:
            raise KeyboardInterrupt
        self.ran.append(number)
        self.hints.append(json.loads(merged.read_text("ascii")) if merged else [])
        return lambda out: out.write_text(json.dumps([number]), "ascii")

    def merge(self, parts, out):
        out.write_text(
            json.dumps([n for part in parts for n in json.loads(part.read_text("ascii"))]), "ascii"
        )

    def finish(self, merged, shard, out, tick):
        out.write_bytes(merged.read_bytes())


class OnADevice(Counting):
    def leaves_host_idle(self):
        return True

    def scan(self, shard, merged, tick):
        return self.measure(shard, merged)


def test_only_low_precision_mining_is_rescored():
    assert " ".join(steps_of("mine", "bfloat16", {})) == "plan shard merge select rescore finish"
    for job in ("mine", "float32", {}), ("mine", "float16", {"rescore": "none"}):
        assert " ".join(steps_of(*job)) == "plan shard merge finish"
    assert " ".join(steps_of("values", "bfloat16", {})) == "plan shard merge finish"
    assert sorted(PRIORITY) == sorted(StepKind)


@pytest.mark.parametrize("kind", [Counting, OnADevice])
@pytest.mark.parametrize(("shards", "stop"), [(1, 0), (2, 1), (9, 6), (40, 29)])
def test_a_stopped_job_resumes_and_runs_no_shard_twice(tmp_path, kind, shards, stop):
    first, second, out = kind(shards, stop), kind(shards), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        run_work(first, REQUEST, out)
    run_work(second, REQUEST, out)

    assert json.loads(out.read_text("ascii")) == first.ran + second.ran == list(range(shards))
    for number, hint in enumerate(first.hints + second.hints):
        assert hint == list(range(len(hint)))
        assert number - 2 * MERGE_PARTS < len(hint) <= number
    assert list(tmp_path.iterdir()) == [out]


def test_a_device_takes_the_next_shard_while_parts_are_written_and_merged(tmp_path):
    begun = [threading.Event() for _ in range(5)]

    class Waiting(OnADevice):
        def scan(self, shard, merged, tick):
            number, write = int(shard.read_text("ascii")), self.measure(shard, merged)
            begun[number].set()

            def write_later(out):
                assert begun[min(number + 1, 4)].wait(30)
                write(out)

            return write_later

        def merge(self, parts, out):
            super().merge(parts, out)
            assert begun[min(len(json.loads(out.read_text("ascii"))), 4)].wait(30)

    run_work(Waiting(5), REQUEST, tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text("ascii")) == [0, 1, 2, 3, 4]


def test_a_merge_that_fails_beside_the_device_fails_the_job(tmp_path):
    class Full(OnADevice):
        def merge(self, parts, out):
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        run_work(Full(30), REQUEST, tmp_path / "out")
    again = OnADevice(30)
    run_work(again, REQUEST, tmp_path / "out")
    assert again.ran[0] >= 3
    assert json.loads((tmp_path / "out").read_text("ascii")) == list(range(30))
