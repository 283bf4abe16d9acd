"""The Celery app, and the nudges that tell idle workers to look in the database."""

import logging
from typing import Any

from celery import Celery
from django.conf import settings
from django.db import transaction

from annotate.runs.models import Queue, Step, Worker

logger = logging.getLogger(__name__)

TASK = "keylore.work"


def _broker() -> dict[str, Any]:
    if settings.REDIS_URL:
        options = {"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0}
        return {"broker_url": settings.REDIS_URL, "broker_transport_options": options}
    folder = settings.KEYLORE_HOME / "broker"
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "filesystem://",
        "broker_transport": "annotate.runs.engine.transport:Transport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "polling_interval": 0.05,
        },
    }


# Celery's Django fix-up would put the current folder on the import path.
app = Celery("keylore", fixups=[])
app.conf.update(
    **_broker(),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue=Queue.JOBS.value,
    task_ignore_result=True,
    task_publish_retry=False,
    # Together these keep a busy worker from holding a nudge that an idle one could use.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
)


def nudge(queue: Queue, times: int = 1) -> None:
    """Send nudges. Losing one costs a moment: an idle worker that sees work nudges itself."""
    if not times:
        return
    try:
        with app.connection_for_write() as connection:
            for _ in range(times):
                app.send_task(TASK, queue=queue.value, connection=connection)
    # Each transport raises errors of its own, and none of them may undo what was just saved.
    except Exception as error:
        logger.warning("The broker cannot be reached: %s", error)


def wake_workers(queue: Queue = Queue.JOBS, busy: str = "") -> None:
    """Once the transaction commits, nudge each idle worker but `busy`."""

    def wake() -> None:
        working = Step.objects.filter(state=Step.State.RUNNING).values("worker")
        idle = Worker.objects.alive().filter(queue=queue).exclude(name__in=working)
        nudge(queue, idle.exclude(name=busy).count())

    transaction.on_commit(wake, robust=True)
