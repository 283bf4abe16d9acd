"""PostgreSQL, Redis, a web server and two workers, each with a home of its own."""

import signal
import time

import pytest
import redis
from celery import Celery

from annotate.runs.engine.celery import TASK, broker_settings
from tests.faults.lab import LEASE_SECONDS, Lab
from tests.support.servers import Postgres, Redis, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("faults")]

QUEUE = "keylore:jobs"


class Cluster(Lab):
    def __init__(self, folder, model, postgres, broker):
        super().__init__(folder, model, DATABASE_URL=postgres.url, REDIS_URL=broker.url)
        self.postgres, self.broker, self.workers = postgres, broker, []

    def worker(self, *flags):
        """It shares the file store with the server, and no other folder or setting."""
        home = self.folder / f"home-{len(self.processes)}"
        files = self.home / "files"
        own = {"KEYLORE_HOME": home, "KEYLORE_FILES": files, "KEYLORE_ALLOWED_PATHS": ""}
        return super().worker(*flags, **own)

    def staff(self, count=2):
        """Replace the workers that have died."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self.worker() for _ in range(count - len(self.workers))]
        for worker in self.workers:
            worker.says("takes jobs")

    def held_in(self, shard):
        self.order("hold", shard)
        run = self.queue()
        pid = self.holder(shard)
        return run, next(worker for worker in self.workers if worker.pid == pid)

    def page(self, run):
        return self.admin().get(f"/runs/{run}/").text

    def redis(self):
        return redis.Redis.from_url(self.broker.url)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, tiny):
    with (
        Postgres() as postgres,
        Redis() as broker,
        Cluster(tmp_path_factory.mktemp("cluster"), tiny, postgres, broker) as lab,
    ):
        lab.workers = [lab.worker(), lab.worker()]  # Before the tables exist, as Compose may.
        lab.server = lab.serve("--no-worker")
        run = lab.queue(keys_per_layer="all")
        lab.admin().finished(run)
        lab.make_study(run, keys_per_layer=48, show_coefficients=True)
        yield lab


@pytest.fixture
def lab(cluster):
    cluster.staff()
    yield cluster
    cluster.release()
    print(cluster.logs())


def test_two_workers_share_a_run_and_merge_to_what_one_process_gives(lab, clean):
    with lab.labelling():
        run, first = lab.held_in(0)
        wait_for(lambda: len(lab.mined()) >= 3, "the other worker's shards")
        doing = {w["pid"]: w["step"] for w in lab.admin().call("GET", "workers/")["results"]}
        assert doing[first.pid] == "Shard 1"
        lab.release()
        assert lab.triggers(run) == clean
    assert {pid for _, pid in lab.mined()} == {worker.pid for worker in lab.workers}


def test_a_probe_does_not_wait_behind_busy_workers(lab, clean):
    lab.order("hold", 1)
    run, _ = lab.held_in(0)
    lab.holder(1)
    prober = lab.worker("--queue", "probes")
    [key, *_] = clean[1]
    best = key.triggers[0]
    arguments = {"layer": key.layer, "index": key.index, "text": best.prefix}
    lab.admin().call("POST", f"studies/{lab.study}/unblind/")
    asked = lab.admin().call("POST", f"jobs/{run}/probes/", name="key_on_text", arguments=arguments)
    answer = wait_for(lambda: lab.admin().call("GET", f"probes/{asked['id']}/")["answer"], "it")
    assert answer["tokens"][-1]["coefficient"] == pytest.approx(best.coefficient, abs=1e-4)
    assert lab.mined() == []

    # The same worker fills in the heat maps that an all-key run leaves out.
    rater = lab.new_rater()
    sheet = rater.call("POST", f"labelling/studies/{lab.study}/claim/")["assignment"]
    route = f"labelling/assignments/{sheet['id']}/"
    wait_for(lambda: rater.call("GET", route)["rows"][0]["pieces"], "a heat map", pause=0.5)
    prober.terminate()
    assert prober.wait() == 0
    lab.release()
    assert lab.triggers(run) == clean


def test_a_message_delivered_twice_mines_nothing_twice(lab, clean):
    with lab.labelling(), lab.redis() as broker:
        lab.order("hold", 1)
        run, _ = lab.held_in(0)
        lab.holder(1)
        sender = Celery(set_as_current=False, fixups=[])
        sender.conf.update(broker_settings(lab.broker.url))
        with sender:
            sender.send_task(TASK, queue="jobs")
        message = broker.lindex(QUEUE, 0)
        assert broker.lpush(QUEUE, message, message) >= 3
        lab.release()
        assert lab.triggers(run) == clean
        wait_for(lambda: not broker.llen(QUEUE), "the copies to be delivered")
    shards = sorted(shard for shard, _ in lab.mined())
    assert shards == list(range(len(shards)))


def test_a_worker_that_wakes_after_its_lease_went_to_another(lab, clean):
    with lab.labelling():
        run, sleeper = lab.held_in(2)
        sleeper.send_signal(signal.SIGSTOP)
        lab.release()
        lab.order("hold", 2)
        try:
            assert lab.holder(2) != sleeper.pid
        finally:
            sleeper.send_signal(signal.SIGCONT)
        sleeper.says(f"Job {run}: Shard 3: dropped")
        lab.release()
        assert lab.triggers(run) == clean
    assert sleeper.poll() is None


def test_redis_restarts_empty(lab, clean):
    with lab.labelling():
        run, _ = lab.held_in(2)
        lab.broker.stop()
        try:
            lab.release()
            assert lab.triggers(run) == clean
            assert lab.triggers(lab.queue()) == clean  # From start to end with no broker.
        finally:
            lab.broker.start()
    with lab.redis() as broker:
        wait_for(lambda: broker.info()["blocked_clients"] == 2, "both workers to listen again")
    assert lab.triggers(lab.queue()) == clean


def test_postgresql_restarts(lab, clean):
    with lab.labelling():
        run, worker = lab.held_in(2)
        lab.postgres.stop()
        try:
            lab.release()
            worker.says("Waiting for the database")
            for route in ("/healthz", "/runs/", "/api/v1/jobs/"):
                assert lab.admin().get(route).status_code == 503
            time.sleep(LEASE_SECONDS + 1)
        finally:
            lab.postgres.start()
        wait_for(lambda: lab.admin().get("/healthz").ok, "the server to connect again")
        assert lab.triggers(run) == clean
    assert all(worker.poll() is None for worker in lab.workers)


def test_the_server_is_killed_and_started_again(lab, clean):
    with lab.labelling():
        run, _ = lab.held_in(2)
        lab.server.kill()
        lab.server.wait()
        lab.release()
        lab.server = lab.serve("--no-worker")
        assert lab.triggers(run) == clean


def test_a_full_disk_fails_clearly_and_resumes(lab, clean):
    with lab.labelling():
        lab.order("fill", 4)
        run = lab.queue()
        failed = lab.admin().finished(run, "failed")
        assert "the disk is full" in failed["error"] and "the disk is full" in lab.page(run)
        lab.release()
        resumed = lab.admin().call("POST", f"jobs/{run}/resume/")
        assert resumed["progress"]["shards_done"] >= failed["progress"]["shards_done"] > 0
        assert lab.triggers(run) == clean


def test_a_worker_is_killed_in_a_shard(lab, clean):
    with lab.labelling():
        run, worker = lab.held_in(2)
        worker.kill()
        assert lab.triggers(run) == clean
    assert "stopped answering" in lab.page(run)
    assert (2, worker.pid) not in lab.mined()


def test_shards_run_during_their_plan_and_its_worker_is_killed(lab, clean):
    for step in ("plan", 0, 1):
        lab.order("hold", step)
    run, workers = lab.queue(), {worker.pid: worker for worker in lab.workers}
    planner = workers[lab.holder("plan")]
    assert {lab.holder(0), lab.holder(1)} == set(workers)
    lab.release("held-[01]-*")
    wait_for(lambda: lab.admin().job(run)["progress"]["shards_done"] == 4, "the offered shards")
    planner.kill()
    assert lab.triggers(run) == clean


def test_a_shard_that_always_dies_fails_the_run_with_the_reason(lab, clean):
    with lab.labelling():
        lab.order("die", 2)
        run = lab.queue()
        assert [worker.wait(180) for worker in lab.workers] == [-signal.SIGKILL] * 2
        lab.workers = [lab.worker(), lab.worker()]
        error = lab.admin().finished(run, "failed")["error"]
        assert error.startswith("Shard 3 failed 3 times.") and "too much memory" in error
        lab.release()
        lab.admin().call("POST", f"jobs/{run}/resume/")
        assert lab.triggers(run) == clean
