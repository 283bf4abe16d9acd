"""`keylore worker`."""

import os
import signal
import threading

import click

from annotate.cli.django import setup

_PROBE_WORKER_IDLE_SECONDS = 15 * 60


@click.command("worker")
@click.option("--device", default="auto", show_default=True, help="cpu, cuda:0, …")
@click.option(
    "--queue",
    type=click.Choice(["jobs", "probes"]),
    default="jobs",
    show_default=True,
    help="Runs and analyses, or the short questions that the explorer asks.",
)
@click.option("--supervised", is_flag=True, hidden=True)
def command(device: str, queue: str, supervised: bool) -> None:
    """Run one Celery worker. Start one for each GPU."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if supervised:
        threading.Thread(target=_stop_with_parent, args=(stop,), daemon=True).start()
    setup()

    from annotate.rating.running import keep_rating
    from annotate.runs.engine.worker import run_worker
    from annotate.runs.models import Queue

    if queue == Queue.JOBS:
        threading.Thread(target=keep_rating, args=(stop,), daemon=True).start()
    # `serve` starts another when it is needed, so an unused model need not stay in memory.
    idle_exit = _PROBE_WORKER_IDLE_SECONDS if supervised and queue == Queue.PROBES else 0
    run_worker(Queue(queue), device, stop, idle_exit)


def _stop_with_parent(stop: threading.Event) -> None:
    """The pipe from `serve` closes however it ends, SIGKILL included."""
    while os.read(0, 1024):
        pass
    stop.set()
