"""SQLite and the embedded broker, under `keylore demo`; and `keylore mine` on its own."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from annotate.cli.demo import MODEL
from tests.faults.lab import Lab
from tests.support.servers import wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("faults")]


def is_gone(pid):
    """An orphan that has ended stays a zombie where nothing adopts it, as in a container."""
    try:
        return (
            Path(f"/proc/{pid}/stat")
            .read_text(encoding="utf-8")
            .rpartition(") ")[2]
            .startswith("Z")
        )
    except OSError:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
    return False


@pytest.fixture(scope="module")
def demo(tmp_path_factory, tiny):
    """The tiny model lies in the model cache under the name of the demo's."""
    cache = tmp_path_factory.mktemp("hub")
    repository, commit = cache / f"models--{MODEL.replace('/', '--')}", "a" * 40
    shutil.copytree(tiny, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit, encoding="utf-8")
    with Lab(tmp_path_factory.mktemp("demo"), tiny, HF_HUB_CACHE=cache) as lab:
        lab.server = lab.serve(command="demo")
        lab.demo_study = lab.server.says(r"ready to label: \S+/studies/(\d+)/", 400)[1]
        run = lab.queue(keys_per_layer="48")
        lab.admin().finished(run)
        lab.make_study(run, keys_per_layer=48)
        yield lab


@pytest.fixture
def lab(demo):
    yield demo
    demo.release()
    print(demo.logs())


def test_the_demo_makes_a_run_and_a_study_with_no_labels(lab):
    run, example = lab.admin().call("GET", f"runs/?model={MODEL}")["results"]
    assert example["name"].startswith("Example")
    assert "A finished example" in lab.admin().get("/studies/").text
    assert (run["state"], run["revision"], run["header"]["top"]) == ("done", "a" * 40, 25)
    assert "American Presidency Project" in lab.admin().get(f"/runs/{run['id']}/").text
    study = lab.admin().call("GET", f"studies/{lab.demo_study}/")
    assert (study["run"], study["annotators_per_key"]) == (run["id"], 2)


def test_a_second_server_on_the_port_says_so(lab):
    second = lab.start("serve", "--port", lab.port)
    assert second.wait() == 1
    assert "cannot listen" in second.output and "Traceback" not in second.output


@pytest.mark.parametrize("with_its_worker", [False, True])
def test_the_server_is_killed_and_started_again(lab, clean, with_its_worker):
    with lab.labelling():
        lab.order("hold", 2)
        run, worker = lab.queue(), lab.holder(2)
        lab.server.signal_group(signal.SIGKILL) if with_its_worker else lab.server.kill()
        lab.server.wait()
        wait_for(lambda: is_gone(worker), "the worker to end with its server")
        lab.server = lab.serve(command="demo")
        assert lab.triggers(run) == clean

    assert lab.server.says(r"ready to label: \S+/studies/(\d+)/")[1] == lab.demo_study
    assert "/join/" not in lab.server.output
    assert lab.admin().call("GET", f"runs/?model={MODEL}")["count"] == 2
    wait_for(lambda: not list(lab.home.glob("broker/*.jobs.msg")), "every nudge to be taken")
    shards = sorted(shard for shard, _ in lab.mined())
    assert shards == list(range(len(shards)))


def test_a_probe_starts_its_own_worker_and_ctrl_c_stops_everything(lab):
    lab.order("hold", 2)
    run, _ = lab.queue(), lab.holder(2)
    for study in (lab.study, lab.demo_study):
        lab.admin().call("POST", f"studies/{study}/unblind/")
    arguments = {"layer": 9, "index": 0, "text": "The ship"}
    asked = lab.admin().call("POST", f"jobs/{run}/probes/", name="key_on_text", arguments=arguments)
    error = wait_for(lambda: lab.admin().call("GET", f"probes/{asked['id']}/")["error"], "it")
    assert "layer" in error

    workers = [w for w in lab.admin().call("GET", "workers/")["results"] if w["alive"]]
    assert sorted(worker["queue"] for worker in workers) == ["jobs", "probes"]
    lab.server.signal_group(signal.SIGINT)
    assert lab.server.wait(60) == 0
    assert all(is_gone(worker["pid"]) for worker in workers)
    assert "Traceback" not in lab.server.output


def test_an_interrupted_keylore_mine_resumes(tmp_path, tiny, clean_file):
    with Lab(tmp_path, tiny) as lab:
        lab.order("die", 3)
        assert lab.start(*lab.mining()).wait() == -signal.SIGKILL
        assert not (tmp_path / "run.jsonl").exists()
        lab.release()
        lab.keylore(*lab.mining())
    assert (tmp_path / "run.jsonl").read_bytes() == clean_file.read_bytes()
    shards = [shard for shard, _ in lab.mined()]
    assert shards == list(range(len(shards))) and len(shards) > 4
