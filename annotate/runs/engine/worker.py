"""A worker process: Celery's solo pool in the main thread, and a heartbeat in another."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from django.conf import settings
from django.db import OperationalError, connection
from django.db.models.functions import Now

from annotate.runs.engine import leases, outages, probing
from annotate.runs.engine.celery import TASK, app, nudge
from annotate.runs.engine.execute import execute
from annotate.runs.engine.failures import broken_gpu
from annotate.runs.engine.gpus import gpu_fault
from annotate.runs.engine.leases import Lease
from annotate.runs.engine.outages import persistently
from annotate.runs.engine.sweep import Sweeper
from annotate.runs.models import Probe, Queue, Worker
from mining.errors import UserError

logger = logging.getLogger(__name__)

_GOODBYE_SECONDS = 5
"""How long a stopping worker tries to reach the database before it leaves the rest to a sweep."""
_NUDGES_UNHEARD = 3
_LOOK_SECONDS = 0.1


class Labourer:
    """Claims work from one queue and does it. It needs no Celery, only a reason to look."""

    def __init__(self, queue: Queue = Queue.JOBS, device: str = "auto") -> None:
        self.queue, self.device, self.warning = queue, device, ""
        self.name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.held: list[Lease] = []
        """One step, or a plan and one of the steps that came of it."""
        self.ready = self.leaving = False
        self.active_at = time.monotonic()
        self._claiming, self._working = threading.Lock(), threading.Lock()

    @property
    def busy(self) -> bool:
        return not self.ready or self._working.locked()

    def take_device(self) -> None:
        """Settle what `auto` means here, and tell the pages. This imports torch."""
        from mining.models.loading import resolve_device, unusable_gpu

        self.warning = unusable_gpu() if self.device == "auto" else ""
        self.device = str(resolve_device(self.device))
        persistently(self.beat)

    def drain(self) -> None:
        """Work until there is nothing left to claim, unless another thread is doing just that."""
        if not self._working.acquire(blocking=False):
            return
        try:
            self.active_at = time.monotonic()
            while self.do_next():
                self.active_at = time.monotonic()
        finally:
            self._working.release()

    def do_next(self, beside: Lease | None = None) -> bool:
        if fault := gpu_fault():
            _exit(self, broken_gpu(fault))
        with self._claiming:
            claimed = None if self.leaving else persistently(lambda: self._claim(beside))
            if isinstance(claimed, Lease):
                self.held.append(claimed)
        self.active_at = time.monotonic()
        if isinstance(claimed, Lease):
            with self._holding(claimed) as work_beside:
                pause = execute(claimed, self.device, work_beside)
            _step_aside(pause)
        elif claimed:
            probing.answer(claimed, self.device)
        return claimed is not None

    def beat(self) -> None:
        """Say that this worker is alive, and keep its lease."""
        alive: dict[str, object] = {"seen_at": Now(), "alive_until": leases.lease_end()}
        alive |= {"device": self.device, "warning": self.warning}
        if not Worker.objects.filter(name=self.name).update(**alive):
            host, pid = socket.gethostname(), os.getpid()
            Worker.objects.create(name=self.name, host=host, pid=pid, queue=self.queue, **alive)
        for lease in self.held.copy():
            leases.renew(lease)

    def sees_work(self) -> bool:
        return (leases.claimable() if self.queue == Queue.JOBS else probing.claimable()).exists()

    def quiet_seconds(self) -> float:
        ticks = (lease.ticked for lease in self.held.copy())
        return time.monotonic() - min(ticks, default=self.active_at)

    def leave(self, blame: str = "") -> None:
        """Free whatever this worker holds. With `blame`, the attempt counts as failed."""
        self.leaving = True
        with self._claiming:
            held = self.held.copy()
        Worker.objects.filter(name=self.name).delete()
        for lease in held:
            if blame:
                leases.fail(lease.step, lease.row, blame)
            else:
                leases.give_back(lease)

    @contextmanager
    def _holding(self, lease: Lease) -> Iterator[Callable[[], None]]:
        """Yields a function that sets a thread to work on a plan's shards until the plan ends."""
        ended = threading.Event()
        thread = threading.Thread(target=self._work_beside, args=(lease, ended), daemon=True)
        try:
            yield lambda: None if thread.ident else thread.start()
        finally:
            self.held.remove(lease)  # Or the heartbeat would renew it for ever.
            ended.set()
            if thread.ident:
                thread.join()  # Only one thread at a time may use the model.

    def _work_beside(self, plan: Lease, ended: threading.Event) -> None:
        try:
            while not ended.is_set():
                if not self.do_next(beside=plan):
                    ended.wait(_LOOK_SECONDS)
        finally:
            connection.close()

    def _claim(self, beside: Lease | None) -> Lease | Probe | None:
        if beside:
            return leases.claim_beside(beside)
        return leases.claim(self.name) if self.queue == Queue.JOBS else probing.claim(self.name)


def _step_aside(seconds: float) -> None:
    time.sleep(seconds)


def run_worker(queue: Queue, device: str, stop: threading.Event, idle_exit: float = 0) -> None:
    """Be a worker until `stop` is set, or until `idle_exit` seconds pass with nothing to do."""
    labourer = Labourer(queue, device)
    _await_tables(stop)
    # Before torch is imported, which takes a while: pages should see a worker meanwhile.
    persistently(labourer.beat)
    heart = threading.Thread(target=keep_beating, args=(labourer, stop, idle_exit), daemon=True)
    heart.start()
    try:
        labourer.take_device()
        logger.info("Worker %s takes %s on %s", labourer.name, queue.value, labourer.device)

        @app.task(name=TASK)
        def work() -> None:
            try:
                labourer.drain()
            finally:
                connection.close_if_unusable_or_obsolete()

        labourer.ready = True
        nudge(queue)
        app.WorkController(
            hostname=f"keylore@{labourer.name}",
            pool_cls="solo",
            concurrency=1,
            queues=[queue.value],
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
        # Celery logs an error that it cannot recover from, and returns as if all were well.
        raise UserError("The worker has stopped listening to the broker. Its log says why.")
    finally:
        labourer.leave()


def _await_tables(stop: threading.Event) -> None:
    """Only `serve` migrates, and a worker may well start before it has."""
    from django.db.migrations.executor import MigrationExecutor

    def behind() -> bool:
        executor = MigrationExecutor(connection)
        return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))

    said = ""
    while True:
        try:
            if not behind():
                return
            news = "Waiting for `keylore serve` or `keylore manage migrate` to make the tables."
        except OperationalError as error:
            news = "Waiting for the database: " + str(error).partition("\n")[0]
            connection.close()
        if news != said:
            logger.warning("%s", said := news)
        time.sleep(1)
        if stop.is_set():
            raise SystemExit


def keep_beating(labourer: Labourer, stop: threading.Event, idle_exit: float) -> None:
    sweep, unheard = Sweeper(), 0
    while not stop.wait(leases.beat_seconds()):
        quiet = labourer.quiet_seconds()
        if labourer.busy and quiet > settings.KEYLORE_STALL_SECONDS:
            # A thread that hangs in a driver cannot be stopped, so the process has to go.
            _exit(labourer, f"Its worker made no progress for {quiet:.0f} seconds, and gave up.")
        if idle_exit and not labourer.busy and quiet > idle_exit:
            break
        try:
            labourer.beat()
            sweep()
            unheard = unheard + 1 if not labourer.busy and labourer.sees_work() else 0
            if unheard and (unheard > _NUDGES_UNHEARD or not nudge(labourer.queue)):
                threading.Thread(target=_drain_unasked, args=(labourer,), daemon=True).start()
        except Exception as error:
            outages.note(error, "The heartbeat")
    _exit(labourer)


def _drain_unasked(labourer: Labourer) -> None:
    """The work is in the database, so it need not wait for a broker that is down or silent."""
    try:
        labourer.drain()
    finally:
        connection.close()


def _say_goodbye(labourer: Labourer, blame: str) -> None:
    try:
        labourer.leave(blame)
    except Exception as error:
        outages.note(error, "Leaving")
    connection.close()


def _exit(labourer: Labourer, blame: str = "") -> NoReturn:
    """End the process now. A step in mid-flight can be repeated, so nothing needs to wind down."""
    goodbye = threading.Thread(target=_say_goodbye, args=(labourer, blame), daemon=True)
    goodbye.start()
    goodbye.join(_GOODBYE_SECONDS)
    logger.info("Worker %s has stopped%s", labourer.name, blame and f". {blame}")
    os._exit(1 if blame else 0)
