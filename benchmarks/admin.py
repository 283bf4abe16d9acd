"""The slowest save beside each thing that an admin does, against a real `keylore serve`.

Annotators save about three times a second, and every fourth time submit and take the next key.
Four work in a study of 1,600 keys × 3 annotators that is half done. Two more join the study that
keys are then added to. The target is that no save takes 1 s, on SQLite or PostgreSQL.

The imported run has 36,864 keys, of which 3,200 have 50 triggers, and the rest two. Its text is
made up. As in the load benchmark, a lost answer or a failed request makes it exit with 1.
"""

import http.client
import random
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import harness, load
from tests.support import factories
from tests.support.processes import Installation
from tests.support.servers import Postgres

LAYERS, WIDTH = 16, 2304
_PAUSE_SECONDS = 0.3


def write_run(path: Path, per_layer: int, width: int) -> None:
    from mining.triggers.runfile import write_run_file
    from mining.triggers.storing import write_store

    made = factories.key_records(LAYERS, 1)
    full, decoys = made[:LAYERS], made[LAYERS:]
    records = [
        replace(each, index=n) if n < per_layer else replace(small, index=n)
        for each in full
        for small in [replace(each, triggers=each.triggers[:2], reserve=[])]
        for n in range(width)
    ]
    header = {"model": "synthetic/other", "layers": LAYERS, "top": 25, "seed": 0, "options": {}}
    header |= {"sentences": 1000, "prefixes": 9500}
    write_store(path.with_suffix(".store"), header, records + decoys * (per_layer // 18))
    write_run_file(path.with_suffix(".store"), path)


class Bench:
    """Annotators who keep saving, and what they met during each action."""

    def __init__(self, lab: Installation, pool: ThreadPoolExecutor) -> None:
        self.lab, self.pool, self.admin = lab, pool, lab.admin()
        self.people: list[load.Annotator] = []
        self.figures: dict[str, Any] = {}
        self.stop = threading.Event()

    def add_annotators(self, study: int, number: int) -> None:
        for _ in range(number):
            person = load.signed_in(f"load-{len(self.people)}", self.lab.port)
            person.begin(study)
            self.people.append(person)
            self.pool.submit(self._keep_saving, person)

    def _keep_saving(self, person: load.Annotator) -> None:
        rng = random.Random(person.name)
        for step in count(1):
            if self.stop.wait(_PAUSE_SECONDS * rng.uniform(0.5, 1.5)):
                return
            if not person.act("save" if step % 4 else "submit", step, rng, time.perf_counter()):
                return

    @contextmanager
    def beside(self, action: str) -> Iterator[dict[str, Any]]:
        lists = [taken for person in self.people for taken in person.seconds.values()]
        before, began = [len(taken) for taken in lists], time.perf_counter()
        figures = self.figures[action] = {}
        yield figures
        figures["seconds"] = time.perf_counter() - began
        # Each must have finished a save that began after the action, or the slowest may be missed.
        marks = [(each, len(each.seconds["save"]) + 2) for each in self.people]
        while any(len(each.seconds["save"]) < mark and not each.failures for each, mark in marks):
            time.sleep(0.05)
        saves = [one for taken, start in zip(lists, before, strict=True) for one in taken[start:]]
        figures |= {"saves": len(saves), "slowest_save": max(saves, default=0)}
        print(action, figures, file=sys.stderr)

    def upload(self, path: Path) -> int:
        with path.open("rb") as file:
            response = self.admin.post("/api/v1/imports/", files={"file": file})
        assert response.ok, response.text
        return response.json()["id"]

    def get(self, path: str) -> bytes:
        response = self.admin.get(path)
        assert response.ok, response.text
        return response.content

    def abandon_downloads(self, path: str) -> None:
        headers = {"Authorization": f"Bearer {self.admin.token}"}
        connections = [http.client.HTTPConnection("127.0.0.1", self.lab.port) for _ in range(16)]
        for connection in connections:
            connection.request("GET", path, headers=headers)
        time.sleep(1)
        for connection in connections:
            connection.close()


def change_studies(bench: Bench, run_file: Path, per_layer: int) -> None:
    call = bench.admin.call
    with bench.beside("import_a_run"):
        run = bench.upload(run_file)
    with bench.beside("make_a_study"):
        call("POST", "studies/", run=run, keys_per_layer=per_layer)
    growing = call("POST", "studies/", run=run, keys_per_layer=20, practice=False)["id"]
    bench.add_annotators(growing, 2)
    with bench.beside("add_keys"):
        call("POST", f"studies/{growing}/keys/", keys_per_layer=per_layer)
    with bench.beside("change_overlap_and_decoys"):
        call("PATCH", f"studies/{growing}/", overlap_share=0.5, decoy_share=0.05)
    history = call("GET", f"studies/{growing}/history/")["results"]
    addition = next(entry["id"] for entry in history if entry["action"] == "keys_added")
    with bench.beside("take_keys_back"):
        call("POST", f"studies/{growing}/history/{addition}/take-back/")


def copy_a_study(bench: Bench, study: int) -> None:
    export, archive = f"/api/v1/studies/{study}/export/?format=", bench.lab.folder / "study.zip"
    bench.admin.call("POST", f"studies/{study}/unblind/")
    with bench.beside("report"):
        bench.get(f"/api/v1/studies/{study}/report/agreement/")
    with bench.beside("export"):
        bench.get(export + "csv")
        archive.write_bytes(bench.get(export + "archive"))
    with bench.beside("abandon_16_downloads") as figures:
        bench.abandon_downloads(export + "archive")
        began = time.perf_counter()
        bench.get("/runs/")
        figures["a_page_then"] = time.perf_counter() - began
    with bench.beside("import_an_archive"):
        bench.upload(archive)
    with bench.beside("backup"):
        bench.lab.keylore("backup", bench.lab.folder / "backup.zip")


def scenario(database: str, quick: bool, run_file: Path | None) -> dict[str, Any]:
    keys, per_layer, width = (320, 40, 100) if quick else (1600, 200, WIDTH)
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if database == "postgresql" else ""
        home = stack.enter_context(harness.installation(url))
        from benchmarks.synthetic import build_study

        if not (run_file := run_file or home / "run.jsonl").exists():
            write_run(run_file, per_layer, width)
        study = build_study(keys, load.PEOPLE_A_KEY, decoys=keys // 9, labelled=0.5)
        lab = stack.enter_context(Installation(home, KEYLORE_HOME=home, DATABASE_URL=url))
        flags = load.SERVER_FLAGS[database] if url else ["--no-worker"]
        load.wait_until_idle(lab.serve(*flags).pid)
        with ThreadPoolExecutor(6) as pool:
            bench = Bench(lab, pool)
            try:
                bench.add_annotators(study.pk, 4)
                with bench.beside("nothing"):
                    time.sleep(2)
                # First, so that the backup is of one study and its copy.
                copy_a_study(bench, study.pk)
                change_studies(bench, run_file, per_layer)
            finally:
                bench.stop.set()
        faults = load.find_faults(study, bench.people[:4])
        faults["failed_requests"] = sum(len(each.failures) for each in bench.people)
        if any(faults.values()):
            print(*(each.failures for each in bench.people), lab.logs(), sep="\n", file=sys.stderr)
        slowest = max(each["slowest_save"] for each in bench.figures.values())
        return bench.figures | {"slowest_save": slowest, "faults": faults}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=load.ANNOTATORS, help="use one of the two databases")
    parser.add_argument("--run-file", type=Path, help="where to keep the run for next time")
    args = parser.parse_args()
    figures = {}
    for database in [args.only] if args.only else load.ANNOTATORS:
        figures[database] = harness.apart(scenario, database, args.quick, args.run_file)
    harness.report(figures, args.json)
    sys.exit(any(any(each["faults"].values()) for each in figures.values()))


if __name__ == "__main__":
    main()
