"""Real `keylore` processes that start at once, as forks of one that has imported torch.

That import is most of what a worker costs in a test. Settings that the libraries read as they are
imported are the same for every fork: one thread, and the usual model cache with no Hub.
"""

import importlib.util
import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import forkserver
from unittest import mock

from tests.needs import ROOT

FIXED = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
_IMPORTED = [
    "celery.worker.consumer",
    "django.db.models",
    "mining.runner",
    "mining.triggers.job",
    "transformers.models.gpt2.modeling_gpt2",
]


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, log, env, cwd):
        forkserver.set_forkserver_preload(_IMPORTED)
        with mock.patch.dict(os.environ, FIXED | {"PYTHONPATH": str(ROOT)}):
            forkserver.ensure_running()
        self.args, self.log = arguments, log
        log.touch()
        given = (arguments, log, env | FIXED, cwd)
        self._process = multiprocessing.get_context("forkserver").Process(target=_run, args=given)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def _run(arguments, log, environment, folder):
    os.setsid()
    with log.open("wb") as out:
        for stream in (1, 2):
            os.dup2(out.fileno(), stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    sys.modules.pop("sitecustomize", None)
    if importlib.util.find_spec("sitecustomize"):
        importlib.import_module("sitecustomize")

    from annotate.cli.main import main

    main(arguments, prog_name="keylore")
