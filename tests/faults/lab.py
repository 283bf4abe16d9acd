"""An installation whose miner takes orders, and a rater who works through every fault."""

import os
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from mining.triggers.store import TriggerStore
from tests.needs import ROOT
from tests.support.processes import Installation
from tests.support.raters import API, pattern
from tests.support.servers import wait_for
from tests.support.tiny import tiny_sentences

SENTENCES = tiny_sentences(300)
LEASE_SECONDS = 4


class Lab(Installation):
    def __init__(self, folder, model, **settings):
        self.model, self.orders, self.study = model, folder / "orders", None
        self.orders.mkdir()
        usual = {
            "PYTHONPATH": f"{Path(__file__).parent / 'site'}{os.pathsep}{ROOT}",
            "FAULT_ORDERS": self.orders,
            "HF_HUB_OFFLINE": 1,
            "KEYLORE_ALLOWED_PATHS": model,
            "KEYLORE_LEASE_SECONDS": LEASE_SECONDS,
            "KEYLORE_SHARD_TOKENS": 500,
            "KEYLORE_BATCH_TOKENS": 200,
        }
        super().__init__(folder, forked=("worker", "mine"), **usual | settings)

    def order(self, what, shard):
        """`hold` the first worker in that shard, or have each one `die` or `fill` its disk."""
        (self.orders / f"{what}-{shard}").touch()

    def holder(self, shard):
        """The id of the process that is held in a shard, once one is."""
        [held] = wait_for(lambda: list(self.orders.glob(f"held-{shard}-*")), f"shard {shard}")
        return int(held.name.rpartition("-")[2])

    def release(self, orders="*-*"):
        for order in self.orders.glob(orders):
            order.unlink()

    def mined(self):
        """(shard, process id) for each shard that was mined to its end."""
        with suppress(FileNotFoundError):
            lines = (self.orders / "mined").read_text(encoding="utf-8").splitlines()
            return [tuple(map(int, line.split())) for line in lines]
        return []

    def mining(self):
        """The arguments with which `keylore mine` does the work of `queue`."""
        (self.folder / "sentences.txt").write_text("\n".join(SENTENCES), encoding="utf-8")
        flags = "--corpus sentences.txt --split lines --device cpu --out run.jsonl"
        return ["mine", "--model", self.model, *flags.split()]

    def queue(self, **options):
        (self.orders / "mined").unlink(missing_ok=True)
        self._earlier = set(self.home.glob("files/results/*"))
        return self.admin().queue_run(self.model, SENTENCES, **options)

    def triggers(self, run):
        """Wait for the run that was queued last, and read all that it found."""
        self.admin().finished(run)
        [result] = set(self.home.glob("files/results/*")) - self._earlier
        return contents(result)

    def make_study(self, run, **settings):
        usual = {"name": "Faults", "run": run, "practice": False}
        self.study = self.admin().call("POST", "studies/", **usual | settings)["id"]

    def new_rater(self):
        rater = self.model_rater(f"rater-{uuid.uuid4().hex[:8]}")
        user = rater.call("GET", "people/me/")["id"]
        self.admin().call("POST", f"studies/{self.study}/members/", user=user)
        return rater

    @contextmanager
    def labelling(self):
        """Someone labels before, during and after the block. No acknowledged label may go."""
        rater = _Rater(self.new_rater(), self.study)
        rater.start()
        try:
            rater.await_more()
            yield
            rater.await_more()
        finally:
            rater.stopped.set()
            rater.join()
        rater.check()


def contents(path):
    store = TriggerStore(path)
    return store.header["prefixes"], list(store.keys()), list(store.decoys())


class _Rater(threading.Thread):
    def __init__(self, client, study):
        super().__init__(daemon=True)
        self.client, self.study, self.stopped = client, study, threading.Event()
        self.acknowledged, self.refusals = {}, []

    def run(self):
        # Slower and slower, so that the keys last however long a fault takes.
        while not self.stopped.wait(0.04 * len(self.acknowledged)) and not self.refusals:
            sheet = self._post(f"studies/{self.study}/claim/", {}).get("assignment")
            name = str(uuid.uuid4())
            body = {"patterns": [pattern(description=name)], "submission_id": name}
            if sheet and self._post(f"assignments/{sheet['id']}/submit/", body):
                self.acknowledged[sheet["id"]] = name

    def await_more(self):
        wanted = len(self.acknowledged) + 2
        wait_for(lambda: len(self.acknowledged) >= wanted or self.refusals, "labels")
        assert not self.refusals, self.refusals

    def check(self):
        for sheet, name in self.acknowledged.items():
            answer = self.client.call("GET", f"labelling/assignments/{sheet}/")["answer"]
            assert [each["description"] for each in answer["patterns"]] == [name]

    def _post(self, route, body):
        while not self.stopped.is_set():
            with suppress(requests.RequestException):
                response = self.client.post(f"{API}/{route}", json=body)
                if response.ok:
                    return response.json()
                if response.status_code < 500:
                    self.refusals.append(response.text)
                    break
            time.sleep(0.3)
        return {}
