"""Many annotators at once, against a real `keylore serve` on loopback.

Each annotator saves drafts through the screen's own routes, with a session cookie, and after every
10 to 30 of them submits and takes the next key. A request is timed from when it was due, so a
server that falls behind cannot hide it.

- postgresql: 200 annotators at a working pace, which is a save every 3 s and a key a minute, on as
  many processes as docker/compose.yaml starts. The target is a 95th percentile under 200 ms.
- sqlite: 10 annotators at three times that pace, while a worker mines and a researcher exports,
  both without pause.

Afterwards the database must hold every answer and draft that was acknowledged, and no key more
answers than it wants. If not, or if any request failed, the benchmark exits with 1.
"""

import http.client
import json
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import psutil

from benchmarks import harness
from tests.support.processes import Client, Installation
from tests.support.servers import Postgres, wait_for
from tests.support.tiny import tiny_model, tiny_sentences

ANNOTATORS = {"postgresql": 200, "sqlite": 10}
SERVER_FLAGS = {"postgresql": ["--no-worker", "--processes", 4], "sqlite": ["--device", "cpu"]}
PAUSE_SECONDS = {"postgresql": 3, "sqlite": 1}
PEOPLE_A_KEY = 3
API = "/api/v1/labelling"


class RequestFailed(Exception):
    pass


@dataclass
class Annotator:
    """One person at the screen, with a record of all that the server acknowledged."""

    name: str
    port: int
    session: str
    seconds: dict[str, list[float]] = field(default_factory=lambda: {"save": [], "submit": []})
    answers: dict[str, str] = field(default_factory=dict)
    """Assignment id → the description that was submitted."""
    draft: tuple[str, str] | None = None
    failures: list[str] = field(default_factory=list)

    def begin(self, study: int) -> None:
        # Not `requests`, whose own work would take a good share of the server's two cores.
        self.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.sheet = self._send("POST", f"studies/{study}/claim/", {})["assignment"]

    def work(self, start: float, seconds: float, pause: float) -> None:
        """One request every `pause` seconds."""
        rng = random.Random(self.name)
        start += pause * rng.random()
        submit_at = rng.randint(2, 30)
        for step in range(int(seconds / pause)):
            due = start + step * pause
            time.sleep(max(0, due - time.perf_counter()))
            if not self.act("submit" if step == submit_at else "save", step, rng, due):
                return
            if step == submit_at:
                submit_at += rng.randint(10, 30)

    def act(self, action: str, step: int, rng: random.Random, due: float) -> bool:
        """Save or submit, and say whether the server took it."""
        try:
            (self._submit if action == "submit" else self._save)(self._work(step, rng))
        except (RequestFailed, OSError, http.client.HTTPException) as error:
            self.failures.append(f"{self.name}, {action}: {error!r}")
            return False
        self.seconds[action].append(time.perf_counter() - due)
        return True

    def _work(self, step: int, rng: random.Random) -> dict[str, Any]:
        text = f"Written by {self.name} at step {step}"
        patterns = [
            {"description": text, "basis": basis, "rows": rng.sample(range(25), 8)}
            for basis in ("wording", "topic", "syntax")
        ]
        return {"patterns": patterns, "aids": ["drag"], "active_seconds": step}

    def _save(self, work: dict[str, Any]) -> None:
        body = {"revision": self.sheet["revision"], "writer": self.name, "draft": work}
        self.sheet |= self._send("PUT", f"assignments/{self.sheet['id']}/draft/", body)
        self.draft = self.sheet["id"], work["patterns"][0]["description"]

    def _submit(self, work: dict[str, Any]) -> None:
        body = {"revision": self.sheet["revision"], "submission_id": str(uuid4()), **work}
        route = f"assignments/{self.sheet['id']}/submit/"
        reply = self._send("POST", route, body | {"claim_next": True})
        self.answers[self.sheet["id"]] = work["patterns"][0]["description"]
        self.draft, self.sheet = None, reply["next"]["assignment"]
        if self.sheet is None:
            raise RequestFailed("No key was left.")

    def _send(self, method: str, route: str, body: dict[str, Any]) -> Any:
        csrf = "c" * 32
        headers = {
            "Content-Type": "application/json",
            "Cookie": f"sessionid={self.session}; csrftoken={csrf}",
            "X-CSRFToken": csrf,
        }
        self.connection.request(method, f"{API}/{route}", json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        text = response.read()
        if response.status != 200:
            raise RequestFailed(f"{response.status} {text[:200]!r}")
        return json.loads(text)


class Background:
    """A worker that mines and a researcher who exports, each starting again as soon as it ends."""

    def __init__(self, lab: Installation, study: int, quick: bool) -> None:
        self.admin, self.study, self.stop = lab.admin(), study, threading.Event()
        self.admin.call("POST", f"studies/{study}/unblind/")
        # With a tiny model and small shards, the worker writes far more often than in real use.
        self.model = tiny_model(lab.folder / "model")
        self.corpus = self.admin.add_corpus(tiny_sentences(2000 if quick else 20_000))
        self.run = self.admin.queue_run(self.model, self.corpus)
        self.exports = 0
        wait_for(lambda: _steps_done() > 1, "mining to begin", 400, pause=0.5)
        self.steps_before = _steps_done()

    def mine(self) -> None:
        while not self.stop.wait(0.5):
            if self.admin.job(self.run)["state"] not in ("queued", "running"):
                self.admin.finished(self.run)
                self.run = self.admin.queue_run(self.model, self.corpus)

    def export(self) -> None:
        with Client(self.admin.url, self.admin.token) as client:
            while not self.stop.is_set():
                client.get(f"/api/v1/studies/{self.study}/export/?format=csv").raise_for_status()
                self.exports += 1


def _steps_done() -> int:
    from annotate.runs.models import Step

    return Step.objects.filter(state=Step.State.DONE).count()


def scenario(database: str, quick: bool, pause: float | None) -> dict[str, Any]:
    keys, seconds = (400, 15) if quick else (1600, 60)
    pause = pause or PAUSE_SECONDS[database]
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if database == "postgresql" else ""
        home = stack.enter_context(harness.installation(url))
        from benchmarks.synthetic import build_study

        study = build_study(keys, PEOPLE_A_KEY, decoys=keys // 9, labelled=0.5)
        lab = stack.enter_context(Installation(Path(home), KEYLORE_HOME=home, DATABASE_URL=url))
        server = lab.serve(*SERVER_FLAGS[database], KEYLORE_SHARD_TOKENS=4000)
        people = [signed_in(f"load-{n}", lab.port) for n in range(ANNOTATORS[database])]
        wait_until_idle(server.pid)
        background = None if url else Background(lab, study.pk, quick)
        with ThreadPoolExecutor(len(people) + 2) as pool:
            # All claim in the same instant, which is when a key is likeliest to be overfilled.
            list(pool.map(lambda person: person.begin(study.pk), people))
            chores = (
                [pool.submit(background.mine), pool.submit(background.export)] if background else []
            )
            start, cpu = time.perf_counter(), _cpu_seconds(server.pid)
            try:
                list(pool.map(lambda person: person.work(start, seconds, pause), people))
                elapsed, cpu = time.perf_counter() - start, _cpu_seconds(server.pid) - cpu
            finally:
                if background:
                    background.stop.set()
            for chore in chores:
                chore.result()
        figures = {"annotators": len(people), "keys": keys, "seconds": seconds, "pause": pause}
        figures |= {"server_cpu_seconds": cpu} | _timings(people, elapsed)
        faults = find_faults(study, people)
        if background:
            steps = _steps_done() - background.steps_before
            figures |= {"mining_steps": steps, "exports": background.exports}
            faults["mining_stood_still"] = int(not steps)
            logs = "".join(process.output for process in lab.processes)
            faults["database_is_locked"] = logs.count("database is locked")
        if any(faults.values()):
            failures = [failure for person in people for failure in person.failures]
            print(*failures, lab.logs(), sep="\n", file=sys.stderr)
        return figures | {"faults": faults}


def _cpu_seconds(pid: int) -> float:
    """What the server's processes have used so far, its workers apart."""
    server = psutil.Process(pid)
    others = [child for child in server.children() if "worker" not in child.cmdline()]
    return sum(sum(each.cpu_times()[:2]) for each in (server, *others))


def wait_until_idle(pid: int) -> None:
    """The first process announces the server while the others are still starting."""

    def idle() -> bool:
        before = _cpu_seconds(pid)
        time.sleep(1)
        return _cpu_seconds(pid) - before < 0.1

    wait_for(idle, "the server's processes to start")


def signed_in(name: str, port: int) -> Annotator:
    """Signed in through the database, since hashing passwords is not what is measured."""
    from django.test import Client as Browser

    from annotate.accounts.models import User

    browser = Browser()
    browser.force_login(User.objects.create_user(name), "django.contrib.auth.backends.ModelBackend")
    return Annotator(name, port, browser.cookies["sessionid"].value)


def _timings(people: list[Annotator], elapsed: float) -> dict[str, Any]:
    taken = {
        kind: [s for each in people for s in each.seconds[kind]] for kind in ("save", "submit")
    }
    taken["all"] = taken["save"] + taken["submit"]
    figures: dict[str, Any] = {"requests_a_second": len(taken["all"]) / elapsed}
    for kind, seconds in taken.items():
        if seconds:
            median, p95, most = 1000 * np.percentile(seconds, [50, 95, 100])
            figures[kind] = {
                "count": len(seconds),
                "median_ms": median,
                "p95_ms": p95,
                "max_ms": most,
            }
    return figures


def find_faults(study: Any, people: list[Annotator]) -> dict[str, int]:
    """Read from the tables themselves, not through the rule that leaves a surplus out."""
    from annotate.studies.models import Assignment, Pattern

    written = Pattern.objects.values_list("annotation__assignment__public_id", "description")
    patterns = Counter((str(pk), text) for pk, text in written)
    turns = Assignment.objects.filter(task__study=study)
    drafts = {
        (str(pk), draft["patterns"][0]["description"])
        for pk, draft in turns.filter(draft__isnull=False).values_list("public_id", "draft")
    }
    filled = Counter(turns.values_list("task", flat=True))
    return {
        "failed_requests": sum(len(each.failures) for each in people),
        "answers_lost_or_doubled": sum(
            patterns[answer] != 3 for each in people for answer in each.answers.items()
        ),
        "drafts_lost": sum(each.draft not in drafts for each in people if each.draft),
        "keys_overfilled": sum(count > PEOPLE_A_KEY for count in filled.values()),
    }


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=ANNOTATORS, help="run one of the two")
    parser.add_argument("--pause", type=float, help="seconds from one save to the next")
    args = parser.parse_args()
    figures = {}
    for database in [args.only] if args.only else ANNOTATORS:
        figures[database] = harness.apart(scenario, database, args.quick, args.pause)
    harness.report(figures, args.json)
    sys.exit(any(any(each["faults"].values()) for each in figures.values()))


if __name__ == "__main__":
    main()
