import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db import OperationalError, connection

from annotate.runs import control
from annotate.runs.engine import leases, outages
from annotate.runs.engine.execute import execute
from annotate.runs.engine.sweep import sweep
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Key, Step
from annotate.runs.progress import progress_of
from annotate.runs.stores import open_store
from annotate.storage import files
from mining.steps import MERGE_PARTS
from tests.annotate.runs.toy import expire_leases, found, fresh


def in_threads(actions):
    def closing(action):
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(closing, actions))


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("shards", [1, 2, 9, 30])
def test_a_run_ends_with_every_shard_once_and_leaves_only_its_result(queue, toy, worker, shards):
    toy.shards = shards
    run = queue()
    worker.drain()
    assert found(run) == toy.ran == list(range(shards))
    assert Key.objects.filter(run=run.pk, decoy="").count() == 6
    assert not files.work_folder(run.pk).exists()
    assert len(list(files.path_of("results").iterdir())) == 1


@pytest.mark.django_db(transaction=True)
def test_of_simultaneous_claims_on_one_step_one_wins(queue):
    queue()
    start = threading.Barrier(6)
    claims = [lambda name=str(n): (start.wait(), leases.claim(name))[1] for n in range(6)]
    assert len([lease for lease in in_threads(claims) if lease]) == 1
    assert Step.objects.get().attempts == 1


@pytest.mark.django_db(transaction=True)
def test_workers_that_race_do_each_shard_once(queue, toy, worker):
    toy.shards = 40
    run = queue()
    worker.do_next()
    in_threads([Labourer().drain for _ in range(4)])
    assert found(run) == sorted(toy.ran) == list(range(40))


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_claims_losses_and_cancels_gives_the_same_result(
    queue, toy, model, settings, seed
):
    rng, held = random.Random(seed), []
    settings.KEYLORE_MAX_ATTEMPTS, toy.shards = 1000, rng.randint(1, 25)
    run = queue(model=replace(model, dtype="bfloat16" if seed % 2 else "float32"))
    while not fresh(run).is_done:
        roll = rng.random()
        if roll < 0.45:
            held += filter(None, [leases.claim(f"worker {len(held)}")])
        elif roll < 0.92 and held:
            execute(held.pop(rng.randrange(len(held))), "cpu")
        elif roll < 0.98:
            expire_leases()
            sweep()
        else:
            control.cancel(run)
            control.resume(run)
    for late in held:
        execute(late, "cpu")
    assert found(run) == list(range(toy.shards))
    assert open_store(fresh(run)).header["rescored"] == (found(run) if seed % 2 else [])
    assert all(number not in hint for number, hint in toy.hints)
    assert Key.objects.count() == 12


def test_rescoring_is_shared_among_workers_and_shows_its_progress(queue, toy, model, worker):
    run = queue(model=replace(model, dtype="bfloat16"))
    while not run.steps.filter(kind="rescore").exists():
        worker.do_next()
    first, second = leases.claim("one"), leases.claim("two")
    assert [str(lease.step) for lease in (first, second)] == [f"Rescoring shard {n}" for n in "12"]

    execute(second, "cpu")
    progress = progress_of(fresh(run))
    assert (progress.stage, progress.units_done, progress.units) == ("Rescoring in float32", 5, 15)
    assert (progress.shards_done, progress.shards) == (1, 3)


def test_a_worker_that_lost_its_lease_cannot_commit(queue, toy, worker):
    run = queue()
    worker.do_next()
    slept = leases.claim("sleeper")
    expire_leases()
    sweep()
    taken = leases.claim("other")
    assert taken.step.pk == slept.step.pk

    execute(slept, "cpu")
    assert toy.ran == [0]
    assert (taken.row.get().state, taken.row.get().worker) == ("running", "other")
    execute(taken, "cpu")
    worker.drain()
    assert found(run) == [0, 1, 2]


def test_a_heartbeat_keeps_the_lease(queue, worker):
    queue()
    worker.held = [leases.claim(worker.name)]
    expire_leases()
    worker.beat()
    sweep()
    assert worker.held[0].row.get().state == "running"


def test_a_commit_whose_answer_was_lost_is_not_made_twice(queue, toy, model, worker, monkeypatch):
    real, seen = leases.commit, set()

    def twice(lease, record, part):
        real(lease, record, part)
        real(lease, record, part)
        seen.add(lease.step.kind)

    monkeypatch.setattr(leases, "commit", twice)
    run = queue(model=replace(model, dtype="bfloat16"))
    worker.drain()
    assert seen == set(Step.Kind)
    assert found(run) == [0, 1, 2]


def test_a_worker_that_is_asked_to_stop_spends_no_attempt(queue, worker):
    queue()
    worker.held = [leases.claim(worker.name)]
    worker.leave()
    assert Step.objects.values_list("state", "attempts", "error").get() == ("waiting", 0, "")
    assert not worker.do_next()


def test_an_analysis_slips_in_between_the_shards_of_a_run(queue, toy, worker):
    run = queue()
    worker.do_next()
    worker.do_next()
    analysis = queue("composition")
    while not fresh(analysis).is_done:
        worker.do_next()
    assert run.steps.filter(kind="shard", state="done").count() == 1


def test_unmerged_parts_stay_few_and_later_shards_get_a_hint(queue, toy, worker):
    toy.shards, waiting = 60, []
    run = queue()
    toy.during = lambda _: waiting.append(len(list(files.work_folder(run.pk).glob("*/part"))))
    worker.drain()
    assert max(waiting) <= MERGE_PARTS
    assert all(len(hint) > number - MERGE_PARTS for number, hint in toy.hints)


@pytest.mark.django_db(transaction=True)
def test_a_worker_that_freezes_in_a_transaction_does_not_keep_the_job(queue, settings):
    if connection.vendor != "postgresql":
        pytest.skip("on SQLite every worker is on one host, and its lock ends with its process")
    settings.KEYLORE_LEASE_SECONDS = 1
    run, lease = queue(), leases.claim("frozen")
    inside, thawed = threading.Event(), threading.Event()

    def frozen():
        with pytest.raises(Exception, match=r"idle-in-transaction|closed|terminat") as caught:
            leases.commit(lease, lambda job: (inside.set(), thawed.wait(60)))
        return outages.is_outage(caught.value)

    def other():
        inside.wait(60)
        control.cancel(run)
        thawed.set()

    assert in_threads([frozen, other])[0]
    assert (fresh(run).state, Step.objects.get().state) == ("cancelled", "waiting")


@pytest.mark.django_db(transaction=True)
def test_finished_work_waits_out_the_database(queue, toy, worker, monkeypatch):
    real, refusals = leases.commit, iter([True, True, False] * 100)

    def flaky(*arguments):
        if next(refusals):
            raise OperationalError("the database system is starting up")
        real(*arguments)

    monkeypatch.setattr(leases, "commit", flaky)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    run = queue()
    worker.drain()
    assert found(run) == toy.ran == [0, 1, 2]
