"""What release 1 stored in the middle of its work opens whole, and the work goes on.

`known` holds what release 1's own API answered. Today's may add fields, and must change none.
"""

import gzip
import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from annotate.exports.importing import import_file
from annotate.runs.models import Run
from annotate.runs.stores import open_store
from annotate.studies.blinding import unblind
from annotate.studies.models import Study
from keylore import TriggerStore
from tests.annotate.conftest import admin, api, file_store  # noqa: F401
from tests.support.nested import differences
from tests.support.processes import Client, Installation

HERE = Path(__file__).parent / "lab-v1"
KNOWN = json.loads(gzip.decompress((HERE / "known.json.gz").read_bytes()))
STUDY = f"studies/{KNOWN['study']}/"


def _drop_the_interval_of_rho(node):
    """Release 1 gave none: its fields were there, and empty."""
    if isinstance(node, dict) and "trend_sentence" in node:
        node["trend"]["rho"] |= {"low": None, "high": None, "approximate": False}
        interval = r"(approximate )?95% interval \S+ to \S+, "
        node["trend_sentence"] = re.sub(interval, "", node["trend_sentence"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _drop_the_interval_of_rho(child)


def changed(get, routes):
    """`routes` maps release 1's routes to today's."""
    wrong = {}
    for old, route in routes.items():
        response = get(f"/api/v1/{route}")
        assert response.status_code == 200, route
        body = b"".join(response)
        found = list(map(json.loads, body.splitlines())) if "jsonl" in old else json.loads(body)
        _drop_the_interval_of_rho(found)
        different = differences(found, KNOWN["answers"][old], rel=1e-9)
        wrong |= {old + path: pair for path, pair in different.items()}
    return wrong


@pytest.mark.processes
@pytest.mark.parametrize("stored", ["home", "backup"])
def test_an_installation_gives_the_same_figures_and_takes_up_its_work(tmp_path, stored):
    hub = tmp_path / "hub"
    shutil.unpack_archive(HERE / "hub.zip", hub)
    with Installation(tmp_path, HF_HUB_CACHE=hub, HF_HUB_OFFLINE=1) as lab:
        if stored == "home":
            shutil.unpack_archive(HERE / "home.zip", lab.home)
        else:
            lab.keylore("restore", HERE / "backup.zip")
        lab.serve("--no-worker")
        boss, rater = Client(lab.url, KNOWN["admin"]), Client(lab.url, KNOWN["rater"])
        assert changed(boss.get, {route: route for route in KNOWN["answers"]}) == {}

        route = f"labelling/assignments/{KNOWN['draft']['id']}/"
        sheet = rater.call("GET", route)
        assert differences(sheet, KNOWN["draft"]) == {}
        patterns = sheet["draft"]["patterns"]
        rater.call("POST", route + "submit/", revision=sheet["revision"], patterns=patterns)
        table = f"{STUDY}export/?format=jsonl&table=annotations"
        answers = boss.get(f"/api/v1/{table}").content.splitlines()
        assert len(answers) == len(KNOWN["answers"][table]) + 1

        if stored == "home":
            assert boss.job(KNOWN["half_mined"])["progress"]["shards_done"] == 2
            lab.worker()
            boss.finished(KNOWN["half_mined"])
            stores = (TriggerStore(path) for path in lab.home.glob("files/results/*.store"))
            one, other = ([asdict(key) for key in store.keys()] for store in stores)
            assert len(one) == 8
            assert differences(one, other, abs=1e-4) == {}


def test_the_archive_gives_the_same_figures(api, admin):  # noqa: F811
    """An import numbers its tasks anew, as the second of two always shows."""
    import_file(HERE / "study.zip")
    study = Study.objects.get(pk=import_file(HERE / "study.zip").id)
    unblind(admin, list(Study.objects.all()))
    wanted = [old for old in KNOWN["answers"] if old.startswith(STUDY) and old != STUDY]
    routes = {old: old.replace(STUDY, f"studies/{study.pk}/") for old in wanted}
    assert {path.rpartition("/")[2] for path in changed(api(admin).get, routes)} == {"task"}


@pytest.mark.parametrize("kind", KNOWN["jobs"])
def test_an_analysis_imports_whole_and_has_a_page(api, admin, kind):  # noqa: F811
    job, client = import_file(HERE / f"{kind}.json"), api(admin)
    routes = {f"analyses/{KNOWN['jobs'][kind]}/result/": f"analyses/{job.id}/result/"}
    assert changed(client.get, routes) == {}
    assert client.get(f"/api/v1/analyses/{job.id}/report/").status_code == 200


def test_the_run_file_imports_whole(db):
    store = open_store(Run.objects.get(pk=import_file(HERE / "run.jsonl.gz").id))
    header, *lines = map(
        json.loads, gzip.decompress((HERE / "run.jsonl.gz").read_bytes()).split(b"\n")[:-1]
    )
    assert (store.header["prefixes"], len(lines)) == (header["prefixes"], 12)
    assert (
        differences([asdict(key) for key in (*store.keys(), *store.decoys())], lines, rel=1e-6)
        == {}
    )
