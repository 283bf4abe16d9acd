"""What a release stored in the middle of its work opens whole, and the work goes on.

`known` holds what that release's own API answered. Today's may add fields, and must change none.
"""

import gzip
import json
import re
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import pytest

import keylore
from annotate.exports.importing import import_file
from annotate.runs.models import Run
from annotate.runs.stores import open_store
from annotate.studies.blinding import unblind
from annotate.studies.designs import parse_design
from annotate.studies.models import Study
from tests.annotate.conftest import admin, api, file_store  # noqa: F401
from tests.support.nested import differences
from tests.support.processes import Client, Installation
from tests.support.servers import Postgres


class Stored:
    def __init__(self, name):
        self.name, self.folder = name, Path(__file__).parent / name
        self.known = json.loads(gzip.decompress((self.folder / "known.json.gz").read_bytes()))
        self.answers = self.known["answers"]

    def changed(self, get, routes):
        """`routes` maps the release's routes to today's."""
        wrong = {}
        for old, route in routes.items():
            response = get(f"/api/v1/{route}")
            assert response.status_code == 200, route
            body = b"".join(response)
            found = list(map(json.loads, body.splitlines())) if "jsonl" in old else json.loads(body)
            if self.name.startswith("lab-v1"):
                _drop_the_interval_of_rho(found)
            different = differences(found, self.answers[old], rel=1e-9)
            wrong |= {old + path: pair for path, pair in different.items()}
        return wrong


V1, V1_POSTGRES, V2 = map(Stored, ("lab-v1", "lab-v1-postgres", "lab-v2"))
in_each_release = pytest.mark.parametrize("stored", [V1, V2], ids=["1", "2"])


def _drop_the_interval_of_rho(node):
    """Release 1 gave none: its fields were there, and empty."""
    if isinstance(node, dict) and "trend_sentence" in node:
        node["trend"]["rho"] |= {"low": None, "high": None, "approximate": False}
        interval = r"(approximate )?95% interval \S+ to \S+, "
        node["trend_sentence"] = re.sub(interval, "", node["trend_sentence"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _drop_the_interval_of_rho(child)


@pytest.mark.processes
@pytest.mark.parametrize(
    ("stored", "kept"),
    [(V1, "home"), (V1, "backup"), (V1_POSTGRES, "home"), (V2, "home"), (V2, "backup")],
    ids=lambda each: getattr(each, "name", each),
)
def test_an_installation_gives_the_same_figures_and_takes_up_its_work(tmp_path, stored, kept):
    known, settings = stored.known, {"HF_HUB_CACHE": tmp_path / "hub", "HF_HUB_OFFLINE": 1}
    shutil.unpack_archive(V1.folder / "hub.zip", tmp_path / "hub")
    with ExitStack() as stack:
        if stored is V1_POSTGRES:
            server = stack.enter_context(Postgres(fsync=False))
            restore = [server.programs / "pg_restore", "--no-owner", "--dbname", server.url]
            subprocess.run([*restore, stored.folder / "database.dump"], check=True)
            settings["DATABASE_URL"] = server.url
        lab = stack.enter_context(Installation(tmp_path, **settings))
        if kept == "home":
            shutil.unpack_archive(stored.folder / "home.zip", lab.home)
        else:
            lab.keylore("restore", stored.folder / "backup.zip")
        lab.serve("--no-worker")
        boss, rater = Client(lab.url, known["admin"]), Client(lab.url, known["rater"])
        assert stored.changed(boss.get, {route: route for route in stored.answers}) == {}

        route = f"labelling/assignments/{known['draft']['id']}/"
        sheet = rater.call("GET", route)
        assert differences(sheet, known["draft"]) == {}
        patterns = sheet["draft"]["patterns"]
        rater.call("POST", route + "submit/", revision=sheet["revision"], patterns=patterns)
        table = f"studies/{known['study']}/export/?format=jsonl&table=annotations"
        answers = boss.get(f"/api/v1/{table}").content.splitlines()
        assert len(answers) == len(stored.answers[table]) + 1

        if kept == "home":
            assert boss.job(known["half_mined"])["progress"]["shards_done"] == 2
            lab.worker()
            boss.finished(known["half_mined"])
            stores = map(keylore.TriggerStore, lab.home.glob("files/results/*.store"))
            of_keys = (store for store in stores if "dictionaries" not in store.header)
            one, other = ([asdict(key) for key in store.keys()] for store in of_keys)
            assert len(one) == 8
            assert differences(one, other, abs=1e-4) == {}


@pytest.mark.parametrize(
    ("stored", "file", "number", "renumbered"),
    [(V1, "study.zip", 1, {"task"}), (V2, "mixed.zip", 2, {"task", "run"})],
    ids=["1", "2"],
)
def test_the_archive_gives_the_same_figures(api, admin, stored, file, number, renumbered):  # noqa: F811
    """An import numbers its tasks and runs anew, as the second of two always shows."""
    import_file(stored.folder / file)
    study = Study.objects.get(pk=import_file(stored.folder / file).id)
    unblind(admin, list(Study.objects.all()))
    base = f"studies/{number}/"
    wanted = [old for old in stored.answers if old.startswith(base) and old != base]
    routes = {old: old.replace(base, f"studies/{study.pk}/") for old in wanted}
    changed = stored.changed(api(admin).get, routes)
    assert {path.rpartition("/")[2] for path in changed} == renumbered


@in_each_release
def test_the_analyses_import_whole_and_have_pages(api, admin, stored):  # noqa: F811
    client = api(admin)
    for kind, old in stored.known["jobs"].items():
        job = import_file(stored.folder / f"{kind}.json")
        routes = {f"analyses/{old}/result/": f"analyses/{job.id}/result/"}
        assert stored.changed(client.get, routes) == {}
        assert client.get(f"/api/v1/analyses/{job.id}/report/").status_code == 200


@in_each_release
def test_the_run_file_imports_whole(db, stored):
    path = stored.folder / "run.jsonl.gz"
    store = open_store(Run.objects.get(pk=import_file(path).id))
    header, *lines = map(json.loads, gzip.decompress(path.read_bytes()).split(b"\n")[:-1])
    assert (store.header["prefixes"], len(lines)) == (header["prefixes"], 12)
    found = [asdict(key) for key in (*store.keys(), *store.decoys())]
    assert differences(found, lines, rel=1e-6) == {}


def test_the_compact_run_file_and_the_design_of_release_2(db):
    run = keylore.load(V2.folder / "features.keylore")
    labels = V2.answers["studies/2/export/?format=jsonl&table=labels"]
    of_features = [row for row in labels if row["key"].startswith("S2L")]
    assert len(of_features) >= 75
    for row in of_features:
        assert run[row["layer"], row["index"]].triggers[row["rank"]].prefix == row["prefix"]
    text = (V2.folder / "design.json").read_text(encoding="utf-8")
    assert differences(parse_design(text, "design.json").as_data(), json.loads(text)) == {}
