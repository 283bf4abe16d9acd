"""A worker process: Celery's solo pool in the main thread, and a heartbeat in another."""

import logging
import os
import secrets
import socket
import threading
import time
from typing import NoReturn

from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from annotate.runs.engine import leases, probing
from annotate.runs.engine.celery import TASK, app, nudge
from annotate.runs.engine.execute import execute
from annotate.runs.engine.leases import OUTAGE, Lease, persistently
from annotate.runs.engine.sweep import sweep
from annotate.runs.models import Probe, Queue, Worker

logger = logging.getLogger(__name__)

_GOODBYE_SECONDS = 5
"""How long a stopping worker tries to reach the database before it leaves the rest to a sweep."""


class Labourer:
    """Claims work from one queue and does it. It needs no Celery, only a reason to look."""

    def __init__(self, queue: Queue = Queue.JOBS, device: str = "auto") -> None:
        self.queue, self.device = queue, device
        self.name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.lease: Lease | None = None
        self.busy = self.leaving = False
        self.active_at = time.monotonic()
        self._claiming = threading.Lock()

    def drain(self) -> None:
        """Work until there is nothing left to claim."""
        self.busy = True
        try:
            while self.do_next():
                self.active_at = time.monotonic()
        finally:
            self.busy = False

    def do_next(self) -> bool:
        with self._claiming:
            claimed = None if self.leaving else persistently(self._claim)
            self.lease = claimed if isinstance(claimed, Lease) else None
        self.active_at = time.monotonic()
        if isinstance(claimed, Lease):
            execute(claimed, self.device)
            self.lease = None
        elif claimed:
            probing.answer(claimed, self.device)
        return claimed is not None

    def beat(self) -> None:
        """Say that this worker is alive, and keep its lease."""
        alive = {"seen_at": Now(), "alive_until": leases.lease_end(), "device": self.device}
        if not Worker.objects.filter(name=self.name).update(**alive):
            host, pid = socket.gethostname(), os.getpid()
            Worker.objects.create(name=self.name, host=host, pid=pid, queue=self.queue, **alive)
        if lease := self.lease:
            leases.renew(lease)

    def sees_work(self) -> bool:
        return (leases if self.queue == Queue.JOBS else probing).claimable().exists()

    def quiet_seconds(self) -> float:
        lease = self.lease
        return time.monotonic() - (lease.ticked if lease else self.active_at)

    def leave(self, blame: str = "") -> None:
        """Free whatever this worker holds. With `blame`, the attempt counts as failed."""
        self.leaving = True
        with self._claiming:
            lease = self.lease
        Worker.objects.filter(name=self.name).delete()
        if lease and blame:
            leases.fail(lease.step, lease.row, blame)
        elif lease:
            leases.give_back(lease)

    def _claim(self) -> Lease | Probe | None:
        return (leases if self.queue == Queue.JOBS else probing).claim(self.name)


def run_worker(queue: Queue, device: str, stop: threading.Event, idle_exit: float = 0) -> None:
    """Be a worker until `stop` is set, or until `idle_exit` seconds pass with nothing to do."""
    labourer = Labourer(queue, device)
    # Busy from the start: importing torch takes a while, and pages should see a worker meanwhile.
    labourer.busy = True
    _await_tables(stop)
    labourer.beat()
    heart = threading.Thread(target=_keep_beating, args=(labourer, stop, idle_exit), daemon=True)
    heart.start()
    try:
        from mining.models.loading import resolve_device

        labourer.device = str(resolve_device(device))
        logger.info("Worker %s takes %s on %s", labourer.name, queue.value, labourer.device)

        @app.task(name=TASK)
        def work() -> None:
            try:
                labourer.drain()
            finally:
                connection.close_if_unusable_or_obsolete()

        labourer.busy = False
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
        except OUTAGE as error:
            news = "Waiting for the database: " + str(error).partition("\n")[0]
            connection.close()
        if news != said:
            logger.warning("%s", said := news)
        time.sleep(1)
        if stop.is_set():
            raise SystemExit


def _keep_beating(labourer: Labourer, stop: threading.Event, idle_exit: float) -> None:
    while not stop.wait(min(2.0, settings.KEYLORE_LEASE_SECONDS / 5)):
        quiet = labourer.quiet_seconds()
        if labourer.busy and quiet > settings.KEYLORE_STALL_SECONDS:
            # A thread that hangs in a driver cannot be stopped, so the process has to go.
            _exit(labourer, f"Its worker made no progress for {quiet:.0f} seconds, and gave up.")
        if idle_exit and not labourer.busy and quiet > idle_exit:
            break
        try:
            labourer.beat()
            sweep()
            if not labourer.busy and labourer.sees_work():
                nudge(labourer.queue)
        except OUTAGE as error:
            logger.warning("No heartbeat: %s", str(error).partition("\n")[0])
            connection.close()
        except Exception:
            logger.exception("The heartbeat failed")
    _exit(labourer)


def _exit(labourer: Labourer, blame: str = "") -> NoReturn:
    """End the process now. A step in mid-flight can be repeated, so nothing needs to wind down."""
    goodbye = threading.Thread(target=labourer.leave, args=(blame,), daemon=True)
    goodbye.start()
    goodbye.join(_GOODBYE_SECONDS)
    logger.info("Worker %s has stopped. %s", labourer.name, blame)
    os._exit(1 if blame else 0)
