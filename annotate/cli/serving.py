"""Running the web server, its workers and the sweep, for `serve` and `demo`."""

import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import click

from annotate.cli.children import Child, web_process, worker_process
from annotate.cli.django import setup
from mining.errors import UserError

Command = TypeVar("Command", bound=Callable[..., Any])

_ROUND_SECONDS = 0.5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serving_flags(command: Command) -> Command:
    for flag in (
        click.option("--device", default="auto", help="The workers' device: cpu, cuda:0, …"),
        click.option("--no-worker", is_flag=True, help="Start no workers: they run elsewhere."),
        click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True),
        click.option("--host", default="127.0.0.1", show_default=True),
    ):
        command = flag(command)
    return command


def serve(
    host: str, port: int, device: str | None, *, processes: int = 1, demo: bool = False
) -> None:
    """Serve until Ctrl-C or SIGTERM. With no `device`, no workers are started.

    This process is one of the `processes` that answer requests.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # First, so that a second server on one port stops before it touches the database.
        listener = stack.enter_context(_listen(host, port))
        _prepare()

        from annotate.cli.web_server import start_web

        if demo:
            from annotate.cli.demo import load_example, start_demo

            load_example()
        web = start_web(listener)
        address = _announce(host, listener.getsockname()[1])
        steady = [web_process(listener) for _ in range(processes - 1)]
        steady += [worker_process("jobs", device)] if device else []
        probing = [worker_process("probes", device)] if device else []
        for child in steady + probing:
            stack.callback(child.stop)
        _supervise(web, steady, probing, [start_demo(address)] if demo else [])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(
            f"Keylore cannot listen on {host}, port {port}: {reason}. Choose another with --host "
            "or --port."
        ) from error


def _prepare() -> None:
    from django.conf import settings
    from django.db import OperationalError

    try:
        setup(migrate=True)
    except OperationalError as error:
        raise UserError(f"The database cannot be used: {error}") from error
    settings.KEYLORE_FILES.mkdir(parents=True, exist_ok=True)


def _announce(host: str, port: int) -> str:
    from django.conf import settings

    from annotate.accounts import links

    shown = host if host in _LOOPBACK else "localhost"
    local = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
    address = links.full_address("", local)
    click.echo(f"Keylore is running at {address}/ and keeps its data in {settings.KEYLORE_HOME}")
    if path := links.first_admin_path():
        click.echo(f"To sign in, set a password with this link. It works once:\n  {address}{path}")
    else:
        click.echo(f"Sign in at {address}/sign-in/")
    if host not in _LOOPBACK and not settings.KEYLORE_PUBLIC_URL:
        click.echo("Other machines are refused until KEYLORE_PUBLIC_URL is set.", err=True)
    click.echo("Ctrl-C stops it.")
    return address


def _supervise(
    web: threading.Thread,
    steady: list[Child],
    for_probes: list[Child],
    chores: list[Callable[[], None]],
) -> None:
    """The `steady` children always run. The one `for_probes` starts when there is a question."""
    from annotate.runs.engine import outages, probing
    from annotate.runs.engine.sweep import Sweeper
    from annotate.runs.models import Queue
    from annotate.runs.progress import has_worker

    chores = [Sweeper(), *chores]
    while web.is_alive():
        try:
            for child in steady:
                child.ensure_running()
            for child in for_probes:
                child.reap()
                if probing.claimable().exists() and not has_worker(Queue.PROBES):
                    child.ensure_running()
            for chore in chores:
                chore()
        except Exception as error:
            outages.note(error, "The sweep")
        time.sleep(_ROUND_SECONDS)
    raise UserError("The web server has stopped. Its log says why.")
