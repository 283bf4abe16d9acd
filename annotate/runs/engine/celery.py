"""The Celery app, and the nudges that tell idle workers to look in the database."""

import os
import ssl
from typing import Any

from celery import Celery
from django.conf import settings
from django.db import transaction

from annotate.runs.engine.outages import warn_sparingly
from annotate.runs.models import Queue, Step, Worker

TASK = "keylore.work"


def broker_settings(redis_url: str) -> dict[str, Any]:
    if not redis_url:
        folder = settings.KEYLORE_HOME / "broker"
        folder.mkdir(exist_ok=True)
        folders = {"data_folder_in": str(folder), "data_folder_out": str(folder)}
        return {
            "broker_url": "filesystem://localhost",  # kombu warns if it names no host.
            "broker_transport": "annotate.runs.engine.transport:Transport",
            "broker_transport_options": folders | {"polling_interval": 0.05},
        }
    # Unless it is told to, kombu checks no certificate.
    checked = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if redis_url.startswith("rediss:") else False
    return {
        "broker_url": redis_url,
        "broker_use_ssl": checked,
        "broker_transport_options": {
            # Nudges need no redelivery. With it, an acknowledgement that fails while Redis is down
            # keeps the worker's one prefetch slot, and the worker never listens again.
            "ack_emulation": False,
            "global_keyprefix": "keylore:",
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            # For senders, which must not keep a request waiting. Workers retry for ever.
            "max_retries": 0,
        },
    }


# These would overrule the settings below, and on a shared host they belong to another program.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]

# Celery's Django fix-up would put the current folder on the import path.
app = Celery("keylore", fixups=[])
app.conf.update(
    **broker_settings(settings.REDIS_URL),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    task_default_queue=Queue.JOBS.value,
    task_ignore_result=True,
    task_publish_retry=False,
    # Together these keep a busy worker from holding a nudge that an idle one could use.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
)


def nudge(queue: Queue, times: int = 1) -> bool:
    """Whether they were sent. A lost one costs a moment: idle workers look for work themselves."""
    try:
        with app.connection_for_write() as connection:
            for _ in range(times):
                # A worker's one task lasts for hours, and would keep a record of each nudge.
                app.send_task(TASK, queue=queue.value, connection=connection, add_to_parent=False)
    # Each transport raises errors of its own, and none of them may undo what was just saved.
    except Exception as error:
        warn_sparingly("The broker cannot be reached, so work starts a little late", error)
        return False
    return True


def wake_workers(queue: Queue = Queue.JOBS, busy: str = "") -> None:
    """Once the transaction commits, nudge each idle worker but `busy`."""

    def wake() -> None:
        working = Step.objects.filter(state=Step.State.RUNNING).values("worker")
        idle = Worker.objects.alive().filter(queue=queue).exclude(name__in=working)
        if count := idle.exclude(name=busy).count():
            nudge(queue, count)

    transaction.on_commit(wake, robust=True)
