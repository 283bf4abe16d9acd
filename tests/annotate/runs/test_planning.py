"""Shards that run while their plan is still being made."""

import random

import pytest

from annotate.runs import control
from annotate.runs.engine import leases
from annotate.runs.engine.execute import execute
from annotate.runs.engine.sweep import sweep
from annotate.runs.progress import progress_of
from tests.annotate.runs.toy import expire_leases, found, fresh
from tests.support.servers import wait_for


@pytest.fixture(autouse=True)
def offers_each_shard(toy, monkeypatch):
    toy.plans_while_running = True
    monkeypatch.setattr("annotate.runs.engine.execute.OFFER_SECONDS", 0)


def another_works():
    while lease := leases.claim("another"):
        execute(lease, "cpu")


def finish(toy):
    toy.planned = lambda number: None
    another_works()


@pytest.mark.django_db(transaction=True)
def test_one_worker_runs_shards_while_it_plans(queue, toy, worker):
    toy.planned = lambda number: wait_for(lambda: number in toy.ran, "the shard", 60, 0.01)
    run = queue()
    worker.drain()
    assert found(run) == toy.ran == [0, 1, 2]
    assert {step.attempts for step in run.steps.all()} == {1} and not worker.held


def test_other_workers_run_them_too_and_nothing_ends_before_the_plan(queue, toy):
    run, seen = queue(), []
    plan = leases.claim("planner")

    def planned(number):
        another_works()
        leases.renew(plan)
        seen.append((progress_of(fresh(run)), run.steps.filter(kind="finish").exists()))

    toy.planned = planned
    execute(plan, "cpu")
    assert toy.ran == [0, 1, 2]
    assert [(p.units, p.seconds_left, ended) for p, ended in seen] == [(0, None, False)] * 3
    assert seen[1][0].stage == "Preparing the shards: 20 prefixes so far, and 20 through the model"
    finish(toy)
    assert found(run) == toy.ran == [0, 1, 2]


def test_a_kind_that_does_not_ask_for_it_waits_for_its_plan(queue, toy):
    toy.plans_while_running, toy.planned = False, lambda number: another_works()
    run = queue()
    execute(leases.claim("planner"), "cpu")
    assert toy.ran == [] and run.steps.filter(kind="shard").count() == 3


@pytest.mark.parametrize("how", ["fails", "is lost", "is given back", "is cancelled"])
def test_nothing_of_an_unfinished_plan_reaches_the_result(queue, toy, how):
    toy.shards, run, late = 6, queue(), []
    plan = leases.claim("planner")

    def planned(number):
        if number < 4:
            return another_works()
        late.append(leases.claim("late"))
        if how == "fails":
            raise OSError("Stale file handle")
        if how == "is lost":
            expire_leases()
            sweep()
        elif how == "is given back":
            leases.give_back(plan)
        else:
            control.cancel(run)
            control.resume(run)
        return None

    toy.planned = planned
    execute(plan, "cpu")
    assert toy.ran == [0, 1, 2, 3]
    assert list(run.steps.values_list("kind", "state")) == [("plan", "waiting")]
    execute(*late, "cpu")
    toy.shards = 2  # As a worker with another device would cut it.
    finish(toy)
    assert found(run) == [0, 1]


def test_an_offer_whose_answer_was_lost_is_not_made_twice(queue, toy, monkeypatch):
    real = leases.offer
    monkeypatch.setattr(leases, "offer", lambda *given: (real(*given), real(*given)))
    run = queue()
    finish(toy)
    assert found(run) == toy.ran == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_offers_claims_and_losses_gives_the_same_result(queue, toy, settings, seed):
    rng, held = random.Random(seed), []
    settings.KEYLORE_MAX_ATTEMPTS, toy.shards = 1000, 5

    def anything(_=None):
        roll = rng.random()
        if roll < 0.5:
            held.extend(filter(None, [leases.claim("worker")]))
        elif roll < 0.95 and held:
            execute(held.pop(rng.randrange(len(held))), "cpu")
        elif roll >= 0.95:
            expire_leases()
            sweep()

    toy.planned = lambda _: [anything() for _ in range(3)]
    run = queue()
    while fresh(run).is_active:
        anything()
    assert found(run) == list(range(5))
