"""Throwaway PostgreSQL and Redis servers on loopback, each with a password of its own.

`python -m tests.support.servers COMMAND...` runs a command with KEYLORE_TEST_DATABASE_URL set to
such a PostgreSQL server.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import redis

from tests.needs import missing


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=180, pause=0.05):
    """The first true value of `condition()`. The limit is generous, for a busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(pause)
    return value


class _Server:
    """Use it in a `with` block. After `stop()`, `start()` brings it back on the same port."""

    stop_signal = signal.SIGKILL
    account = {}

    def __init__(self):
        self.port, self.password, self.process = free_port(), secrets.token_hex(8), None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="keylore-server-"))
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as out:
            self.process = subprocess.Popen(
                self._command(), stdout=out, stderr=out, cwd=self.folder, **self.account
            )
        wait_for(lambda: self.process.poll() is not None or self._answers(), "a server to start")
        if self.process.poll() is not None:
            raise RuntimeError(
                f"{type(self).__name__} did not start:\n{log.read_text(encoding='utf-8')}"
            )

    def stop(self):
        """As a crash would: no client is warned, and nothing is wound down."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def _prepare(self):
        pass


class Postgres(_Server):
    stop_signal = signal.SIGQUIT  # Takes its children with it, which SIGKILL would not.

    def __init__(self, *, fsync=True):
        super().__init__()
        self.fsync, self.programs = fsync, _postgres_programs() or missing("PostgreSQL")
        if os.geteuid() == 0:  # It refuses to run as root.
            self.account = {"user": "nobody", "group": 65534, "extra_groups": []}
        self._address = f"postgres://keylore:{self.password}@127.0.0.1:{self.port}"
        self.url = f"{self._address}/postgres"

    def new_database(self):
        """The URL of an empty database."""
        name = f"keylore_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"

    def _prepare(self):
        if self.account:
            shutil.chown(self.folder, self.account["user"])
        (self.folder / "password").write_text(self.password, encoding="utf-8")
        (self.folder / "password").chmod(0o644)
        flags = "-D data -U keylore -A md5 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [self.programs / "initdb", *flags.split()],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self.account,
        )

    def _command(self):
        return [
            *(self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)),
            *("-c", "unix_socket_directories=", "-c", f"fsync={self.fsync}"),
            *("-c", "max_connections=150"),
        ]

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url, connect_timeout=5):
            return True


class Redis(_Server):
    """It keeps nothing on disk, so it comes back empty."""

    def __init__(self):
        super().__init__()
        self.program = shutil.which("redis-server") or missing("Redis")
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def _command(self):
        return [
            *(self.program, "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--requirepass", self.password, "--save", "", "--appendonly", "no"),
        ]

    def _answers(self):
        with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
            return client.ping()


def _postgres_programs():
    """Debian keeps them off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def main(command):
    if not command:
        sys.exit(__doc__)
    if not _postgres_programs():
        sys.exit("PostgreSQL is not installed.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Postgres(fsync=False) as server:
        settings = os.environ | {"KEYLORE_TEST_DATABASE_URL": server.url}
        return subprocess.run(command, env=settings).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
