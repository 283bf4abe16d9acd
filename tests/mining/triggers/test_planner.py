"""Planning in other processes gives the shards that planning in this one does."""

import json
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from mining.corpus import CorpusOptions
from mining.errors import PassingError, UserError
from mining.triggers.planner import plan_shards
from mining.triggers.shards import Plan, read_shard
from mining.triggers.tokenising import Tokenising
from tests.support.tiny import tiny_sentences, tiny_tokenizer


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each way of splitting, over several groups, with sentences that are cut."""
    folder, texts = tmp_path_factory.mktemp("corpus"), tiny_sentences(9000)
    threes = [" ".join(texts[n : n + 3]) for n in range(0, len(texts), 3)]
    (folder / "a.txt").write_text("\n\n".join(threes[:1500]) + " Ünï\x07code.", encoding="utf-8")
    (folder / "b.jsonl").write_text(
        "\n".join(json.dumps({"text": t}) for t in threes[1500:]), encoding="utf-8"
    )
    (folder / "c.raw").write_text(
        " = One = \n\n It is 3 @.@ 5 m . It sank . \n\n = Two = \n No . ", encoding="utf-8"
    )
    return folder


@pytest.fixture
def plan(corpus, tmp_path):
    tokenising = Tokenising(tiny_tokenizer().backend_tokenizer, 12)
    return Plan((str(corpus),), CorpusOptions(), tokenising, 20_000, tmp_path)


def contents(plan, processes):
    shards = plan_shards(plan, lambda _: None, processes)
    return [(shard.path.name, shard.units, shard.path.read_bytes()) for shard in shards]


def planners():
    found = psutil.Process().children(recursive=True)
    living = [each for each in found if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in living if "mining.triggers.planner" in each.cmdline()]


def assert_ended(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("most", [0, 4000])
def test_a_pool_writes_the_same_bytes(plan, most):
    plan = replace(plan, options=CorpusOptions(max_sentences=most))
    alone = contents(plan, 1)
    totals = read_shard(plan.folder / alone[-1][0])[0]
    assert len(alone) > 2 and totals["cut_sentences"] > 0
    assert totals["corpus"]["files"] == (1 if most else 3)
    assert contents(plan, 3) == alone


def test_a_small_corpus_starts_no_process_and_a_large_one_does(plan, monkeypatch):
    seen = []
    list(plan_shards(plan, lambda _: seen.extend(planners())))
    assert not seen
    monkeypatch.setattr("mining.triggers.planner._SMALL_BYTES", 1000)
    monkeypatch.setattr("mining.triggers.planner._cores", lambda: 2)

    def cancel(units):
        seen.extend(planners())
        raise InterruptedError

    with pytest.raises(InterruptedError):
        list(plan_shards(replace(plan, inputs=plan.inputs * 50), cancel))
    assert len(seen) == 3
    assert_ended(seen)


def test_a_mistake_in_the_corpus_is_told_as_it_is_in_one_process(plan):
    with pytest.raises(UserError, match=r"b\.jsonl has no column “body”"):
        contents(replace(plan, options=CorpusOptions(column="body")), 2)


@pytest.mark.parametrize("victim", [0, -1], ids=["planner", "pool"])
def test_a_killed_process_is_a_fault_to_try_again(plan, victim):
    shards = plan_shards(replace(plan, inputs=plan.inputs * 50), lambda _: None, 2)
    next(shards)
    started = planners()
    started[victim].kill()
    with pytest.raises(PassingError, match="want of memory"):
        list(shards)
    assert_ended(started)


UNGUARDED = """
import multiprocessing, os, pickle, psutil, sys
from mining.triggers.planner import plan_shards

# As in a Celery worker, where multiprocessing refuses to start a child.
multiprocessing.current_process().daemon = True
with open("plan.pickle", "rb") as file:
    shards = plan_shards(pickle.load(file), lambda _: None, 2)
print(next(shards).path.name, "torch" in sys.modules, flush=True)
print(*(each.pid for each in psutil.Process().children(recursive=True)), flush=True)
os._exit(0)
"""


def test_an_unguarded_daemon_plans_without_torch_and_its_death_ends_the_planner(plan, tmp_path):
    (tmp_path / "plan.pickle").write_bytes(pickle.dumps(replace(plan, inputs=plan.inputs * 500)))
    (tmp_path / "script.py").write_text(UNGUARDED, encoding="utf-8")
    # The planner inherits standard error, so this returns only when it and its pool have ended.
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=120,
        encoding="utf-8",
    )
    first, started = done.stdout.splitlines()
    assert (first, len(started.split()), done.stderr) == ("shard-0 False", 3, "")
    assert len(list(tmp_path.glob("shard-*"))) < 100
