"""An installation with real `keylore` processes, reached over loopback as a user reaches it.

with Installation(tmp_path) as lab:
    lab.serve()
    admin = lab.admin()
    run = admin.queue_run(tiny_model(tmp_path / "model"), tiny_sentences(200))
    admin.finished(run)
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from tests.needs import ROOT
from tests.support.factories import PASSWORD
from tests.support.forking import Fork
from tests.support.servers import free_port, wait_for

_OWN_SETTINGS = ("KEYLORE_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "CELERY_")


class _Watched:
    """A command in a process group of its own, with all that it prints in the file `log`."""

    @property
    def output(self):
        return self.log.read_text(errors="replace", encoding="utf-8")

    def says(self, pattern, seconds=180):
        """Wait until it has printed `pattern`, and return the match."""

        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"It ended without printing {pattern}:\n{self.output}"
            return match

        return wait_for(found, f"“{pattern}” in {self.log.name}", seconds)

    def signal_group(self, number):
        """Signal it and its children, as Ctrl-C does."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)


class Process(_Watched, subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as out:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            super().__init__(command, start_new_session=True, **streams, **options)


class ForkedProcess(_Watched, Fork):
    pass


class Installation:
    """Lives in `folder`, which is also open to server paths. `settings` go in the environment.

    It uses SQLite and the embedded broker, unless given DATABASE_URL and REDIS_URL. The
    commands named in `forked` start as `forking` describes.
    """

    def __init__(self, folder, forked=(), **settings):
        self.forked = forked
        self.folder, self.port, self.processes = Path(folder), free_port(), []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home, self.url = self.folder / "home", f"http://127.0.0.1:{self.port}"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(_OWN_SETTINGS)}
        usual = {"KEYLORE_HOME": self.home, "KEYLORE_ALLOWED_PATHS": self.folder}
        self.environment |= _as_text(usual | {"PYTHONPATH": ROOT, "OMP_NUM_THREADS": 1} | settings)
        self._admin = self._server = None

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self.processes:
            process.signal_group(signal.SIGKILL)
            process.kill()  # A new fork may have no group yet.
            process.wait()
        if failure:
            print(self.logs(), file=sys.stderr)

    def logs(self):
        return "\n".join(f"--- {p.log.name}\n{p.output[-6000:]}" for p in self.processes)

    def start(self, *arguments, module="annotate", **settings):
        """Start `keylore ARGUMENTS…`, and do not wait for it."""
        arguments = list(map(str, arguments))
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        options = {"env": self.environment | _as_text(settings), "cwd": self.folder}
        self.processes.append(
            ForkedProcess(arguments, log, **options)
            if arguments[0] in self.forked
            else Process([sys.executable, "-m", module, *arguments], log, **options)
        )
        return self.processes[-1]

    def keylore(self, *arguments, **settings):
        """Run a command that must succeed, and return what it printed."""
        process = self.start(*arguments, **settings)
        assert process.wait() == 0, process.output
        return process.output

    def serve(self, *flags, command="serve", **settings):
        """Start the server, always on the same port, and wait until it listens."""
        self._server = self.start(command, "--port", self.port, *flags, **settings)
        self._server.says("Ctrl-C stops it")
        return self._server

    def worker(self, *flags, **settings):
        """Start a worker. `.says("takes jobs")` waits until it is ready."""
        return self.start("worker", "--device", "cpu", *flags, **settings)

    def admin(self):
        """The first admin, named `admin`, whose password is then `factories.PASSWORD`."""
        if not self._admin:
            link = self._server.says(r"/join/\S+")[0]
            self._admin = self._join(link, new_password1=PASSWORD, new_password2=PASSWORD)
        return self._admin

    def invite(self, name, role="annotator"):
        """A person who has joined by invitation, with `factories.PASSWORD`."""
        url = self.admin().call("POST", "invitations/", role=role)["url"]
        link = re.search(r"/join/\S+", url)[0]
        return self._join(link, username=name, password1=PASSWORD, password2=PASSWORD)

    def model_rater(self, name):
        """Quicker to make than a person, since no password is hashed."""
        rater = self.admin().call("POST", "people/", username=name)
        token = self.admin().call("POST", "tokens/", name="Tests", user=rater["id"])
        return Client(self.url, token["token"])

    def _join(self, link, **fields):
        with Client(self.url) as browser:
            browser.get(link).raise_for_status()
            browser.submit(link, **fields).raise_for_status()
            browser.headers["X-CSRFToken"] = browser.cookies["csrftoken"]
            client = Client(self.url, browser.call("POST", "tokens/", name="Tests")["token"])
            client.cookies.update(browser.cookies)
        return client


class Client(requests.Session):
    """Takes paths in place of addresses. A person's is signed in to the pages too."""

    def __init__(self, url, token=""):
        super().__init__()
        self.url, self.token, self.trust_env = url, token, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **({"timeout": 120} | options))

    def submit(self, path, **fields):
        """Post a page's form."""
        data = fields | {"csrfmiddlewaretoken": self.cookies["csrftoken"]}
        return self.post(path, data=data, allow_redirects=False)

    def call(self, method, route, /, **body):
        """The JSON from a route under /api/v1/, which must succeed."""
        response = self.request(method, f"/api/v1/{route}", json=body or None)
        assert response.ok, f"{method} {route}: {response.status_code} {response.text[:2000]}"
        return response.json() if response.content else None

    def add_corpus(self, sentences):
        """Upload them, one a line, and return the corpus's id."""
        files = {"files": ("sentences.txt", "\n".join(sentences).encode())}
        response = self.post("/api/v1/corpora/", files=files, data={"split": "lines"})
        assert response.ok, response.text
        return response.json()["id"]

    def queue_run(self, model, corpus, **options):
        """Queue a run on a corpus's id or on sentences, and return the run's id."""
        corpus = corpus if isinstance(corpus, int) else self.add_corpus(corpus)
        return self.call("POST", "runs/", model=str(model), corpus=corpus, options=options)["id"]

    def job(self, job_id):
        return self.call("GET", f"jobs/{job_id}/")

    def finished(self, job_id, state="done", seconds=400):
        """Wait for a job to end, which it must in `state`, and return it."""

        def ended():
            job = self.job(job_id)
            return job["state"] not in ("queued", "running") and job

        job = wait_for(ended, f"job {job_id} to end", seconds, pause=0.2)
        assert job["state"] == state, f"It is {job['state']}. {job['error']}"
        return job


def _as_text(settings):
    return {name: str(value) for name, value in settings.items()}
