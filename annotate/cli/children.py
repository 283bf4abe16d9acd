"""The processes that `keylore serve` keeps running: workers, and more of the web server."""

import logging
import os
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from pathlib import Path

logger = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 60
_STOP_SECONDS = 10


def _import_path() -> str:
    """Keylore is imported from where this process found it, never from the current folder."""
    paths, root = [os.environ.get("PYTHONPATH", "")], Path(__file__).parents[2]
    # On PYTHONPATH, an old backport among the installed packages would hide the standard module.
    if root != Path(sysconfig.get_path("purelib")):
        paths.append(str(root))
    return os.pathsep.join(filter(None, paths))


class Child:
    """A module run as a process. It must stop when its standard input closes."""

    def __init__(self, title: str, command: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        self._title, self._command, self._descriptors = title, command, descriptors
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._not_before = self._pause = 0.0

    def ensure_running(self) -> None:
        """Start it, or start it again. One that keeps dying is tried less and less often."""
        self.reap()
        if self._process or time.monotonic() < self._not_before:
            return
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", *self._command],
            pass_fds=self._descriptors,
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": _import_path()},
        )
        self._started_at = time.monotonic()

    def reap(self) -> None:
        if self._process is None or self._process.poll() is None:
            return
        now, status = time.monotonic(), self._process.returncode
        if status:
            logger.warning("%s ended with status %s", self._title, status)
        crashed_early = status and now - self._started_at < _LONGEST_PAUSE_SECONDS
        self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE_SECONDS) if crashed_early else 0
        self._not_before = now + self._pause
        self.stop()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            try:
                process.communicate(timeout=_STOP_SECONDS)  # Closing its pipe asks it to stop.
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                process.kill()
                process.wait()


def worker_process(queue: str, device: str) -> Child:
    command = ["annotate", "worker", "--queue", queue, "--device", device, "--supervised"]
    return Child(f"The worker for {queue}", command)


def web_process(listener: socket.socket) -> Child:
    command = ["annotate.cli.web_server", str(listener.fileno())]
    return Child("A process of the web server", command, [listener.fileno()])
