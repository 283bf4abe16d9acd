import errno
import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from annotate.runs import control
from annotate.runs.engine import celery, leases
from annotate.runs.engine.sweep import Sweeper, sweep
from annotate.runs.engine.worker import Labourer, keep_beating, run_worker
from annotate.runs.models import Queue, Step, Worker
from annotate.storage import files
from mining.errors import PassingError, UserError
from tests.annotate.runs.toy import expire_leases, found, fresh, raising


def wrapped(cause):
    error = UserError("The weights could not be loaded.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "attempts", "reason"),
    [
        (UserError("The model gave NaN in float16."), 1, "The model gave NaN in float16."),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "the disk is full"),
        (wrapped(OSError(errno.EDQUOT, "Quota")), 1, "the disk is full"),
        (RuntimeError("I/O error: No space left on device (os error 28)"), 1, "the disk is full"),
        (PassingError("The Hub is busy."), 3, "Shard 2 failed 3 times. The Hub is busy."),
        (MemoryError(), 3, "Shard 2 failed 3 times. The worker ran out of memory."),
        (KeyError("a\0b\ud800"), 3, "Shard 2 failed 3 times. The worker met an unexpected error"),
        (ValueError("a\0b\ud800"), 3, "(ValueError: ab?)"),
    ],
)
def test_a_failure_gives_its_reason_and_can_be_resumed(
    queue, toy, worker, caplog, error, attempts, reason
):
    caplog.set_level("CRITICAL", "annotate")  # pytest-xdist cannot pass on half a character.
    toy.during = raising(error)
    run = queue()
    worker.drain()
    assert fresh(run).state == "failed"
    assert reason in fresh(run).error
    assert run.steps.get(kind="shard", number=1).attempts == attempts
    assert not list(files.work_folder(run.pk).glob("shard-1-*"))

    toy.during = lambda number: None
    control.resume(run)
    worker.drain()
    assert found(run) == toy.ran == [0, 1, 2]
    assert fresh(run).error == ""


def test_a_worker_that_cannot_reach_the_hub_stands_aside_for_a_lease(queue, toy, worker, settings):
    toy.during = raising(PassingError("The Hub is busy."), shard=0)
    run = queue()
    worker.do_next()
    worker.do_next()
    assert toy.pauses == [0, settings.KEYLORE_LEASE_SECONDS]
    toy.during = lambda number: None
    Labourer().drain()
    assert found(run) == [0, 1, 2]


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for torch, on a host whose second GPU is this worker's. Set `fault` to break it."""

    def synchronize(number):
        assert number == 1
        if cuda.fault:
            raise RuntimeError(f"CUDA error: {cuda.fault}\nCompile with TORCH_USE_CUDA_DSA")

    cuda = SimpleNamespace(
        fault="",
        is_initialized=lambda: True,
        device_count=lambda: 2,
        max_memory_reserved=lambda number: number * 2**30,
        synchronize=synchronize,
    )
    modules = {"torch": SimpleNamespace(cuda=cuda)}
    monkeypatch.setattr("annotate.runs.engine.gpus.sys", SimpleNamespace(modules=modules))
    monkeypatch.setattr(os, "_exit", sys.exit)
    return cuda


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("error", [RuntimeError("CUDA error"), wrapped(RuntimeError()), None])
def test_a_worker_whose_gpu_breaks_frees_its_step_and_exits(queue, toy, worker, gpu, error):
    def during(number):
        gpu.fault = "an illegal memory access"
        if error:
            raise error

    toy.during, run = during, queue()
    with pytest.raises(SystemExit, match="1"):
        worker.drain()
    shards = run.steps.filter(kind="shard")
    assert [shard.attempts for shard in shards] == [1, 0, 0]
    assert ("GPU failed (CUDA error: an illegal memory access)" in shards[0].error) == bool(error)
    assert not Worker.objects.exists()

    toy.during, gpu.fault = lambda number: None, ""
    Labourer().drain()
    assert found(run) == [0, 1, 2]


@pytest.mark.django_db(transaction=True)
def test_a_worker_that_celery_gives_up_on_does_not_end_as_a_success(monkeypatch, caplog):
    def broken(*_):
        raise ValueError("no way on")

    monkeypatch.setattr("celery.bootsteps.Blueprint.start", broken)
    monkeypatch.setattr("annotate.runs.engine.worker.keep_beating", lambda *_: None)
    monkeypatch.setattr("annotate.runs.engine.worker.nudge", lambda _: True)
    monkeypatch.setattr(celery.app, "task", lambda **_: lambda function: function)
    with pytest.raises(UserError, match="stopped listening"):
        run_worker(Queue.JOBS, "cpu", threading.Event())
    assert "no way on" in caplog.text and not Worker.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_full_database_fails_the_run_and_is_not_waited_for(queue, worker, monkeypatch):
    def full(*_):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(leases, "commit", full)
    run = queue()
    worker.drain()
    assert "the disk is full" in fresh(run).error


def test_a_step_whose_workers_keep_dying_fails_the_run(queue):
    run = queue()
    for name in ("a", "b", "c"):
        assert fresh(run).is_active
        leases.claim(name)
        expire_leases()
        sweep()
    assert "Preparing the shards failed 3 times. Its worker (c) stopped" in fresh(run).error
    assert leases.claim("d") is None


@pytest.mark.parametrize("steps_done", [0, 1, 2])
def test_a_worker_with_another_file_store_says_so(queue, worker, settings, tmp_path, steps_done):
    run, shared = queue(), settings.MEDIA_ROOT
    for _ in range(steps_done):
        worker.do_next()
    settings.MEDIA_ROOT = tmp_path / "elsewhere"
    worker.drain()
    assert "the same folder as KEYLORE_FILES" in fresh(run).error

    settings.MEDIA_ROOT = shared
    control.resume(run)
    worker.drain()
    assert found(run) == [0, 1, 2]


@pytest.mark.django_db(transaction=True)
def test_a_worker_that_hangs_gives_up_its_step_and_exits(queue, worker, settings, monkeypatch):
    settings.KEYLORE_LEASE_SECONDS, settings.KEYLORE_MAX_ATTEMPTS = 0.5, 1
    monkeypatch.setattr(os, "_exit", sys.exit)
    run = queue()
    worker.held = [leases.claim(worker.name)]
    worker.held[0].ticked -= settings.KEYLORE_STALL_SECONDS
    with pytest.raises(SystemExit, match="1"):
        keep_beating(worker, threading.Event(), 0)
    assert "made no progress for 72" in fresh(run).error
    assert not Worker.objects.exists()


def test_a_run_whose_workers_have_all_gone_is_not_left_running(queue, worker):
    run = queue()
    worker.do_next()
    sweep()
    assert fresh(run).state == "running"
    Worker.objects.all().delete()
    sweep()
    assert fresh(run).state == "queued"


@pytest.mark.parametrize(("gap", "freed"), [(0, True), (600, False)])
def test_after_a_gap_workers_get_time_to_renew_their_leases(queue, monkeypatch, gap, freed):
    now, sweeper = [time.time()], Sweeper()
    monkeypatch.setattr(time, "time", lambda: now[0])

    def after(*pauses):
        for pause in pauses:
            now[0] += pause
            sweeper()
        return Step.objects.get().state == "waiting"

    queue()
    leases.claim("asleep too")
    after(0, 5)
    expire_leases()
    assert after(gap + 5) == freed
    assert after(2, 2, 2)


def test_the_sweep_removes_what_a_late_worker_left(queue, worker):
    done = queue()
    worker.drain()
    waiting = queue()
    for job in (done, waiting):
        (files.work_folder(job.pk) / "late").mkdir(parents=True)
    sweep()
    assert [files.work_folder(job.pk).exists() for job in (done, waiting)] == [False, True]
