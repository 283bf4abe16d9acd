"""The workers that `keylore serve` keeps running."""

import logging
import os
import subprocess
import sys
import sysconfig
import time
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


class WorkerProcess:
    def __init__(self, queue: str, device: str) -> None:
        self.queue, self.device = queue, device
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._not_before = self._pause = 0.0

    def ensure_running(self) -> None:
        """Start it, or start it again. One that keeps dying is tried less and less often."""
        self.reap()
        if self._process or time.monotonic() < self._not_before:
            return
        flags = ["--queue", self.queue, "--device", self.device, "--supervised"]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "annotate", "worker", *flags],
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": _import_path()},
        )
        self._started_at = time.monotonic()

    def reap(self) -> None:
        if self._process is None or self._process.poll() is None:
            return
        now, status = time.monotonic(), self._process.returncode
        if status:
            logger.warning("The worker for %s ended with status %s", self.queue, status)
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
