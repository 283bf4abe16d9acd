import os
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

import pytest
from celery import Celery

from annotate import environment
from annotate.runs.engine import celery
from annotate.runs.models import Queue
from mining.errors import UserError
from tests.needs import ROOT
from tests.support.servers import free_port


def app_for(redis_url):
    app = Celery(set_as_current=False, fixups=[])
    app.conf.update(celery.broker_settings(redis_url), task_publish_retry=False)
    return app


def test_the_embedded_broker_gives_each_message_to_one_reader(settings, tmp_path, monkeypatch):
    settings.KEYLORE_HOME = tmp_path
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(celery, "app", app := app_for(""))
    assert celery.nudge(Queue.JOBS, 60) and celery.nudge(Queue.PROBES)

    def read(_):
        ids = []
        with app.connection_for_read() as connection, suppress(Empty):
            while True:
                ids.append(connection.default_channel._get("jobs")["headers"]["id"])
        return ids

    with ThreadPoolExecutor(4) as pool:
        ids = [each for found in pool.map(read, range(4)) for each in found]
    assert len(ids) == len(set(ids)) == 60
    [left] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert left.name.endswith(".probes.msg")


@pytest.mark.parametrize("content", [b"", b'{"body": "cut', bytes(40), b"\xff\xfe\xfd"])
def test_a_message_that_a_crash_spoilt_is_passed_over(settings, tmp_path, monkeypatch, content):
    settings.KEYLORE_HOME = tmp_path
    monkeypatch.setattr(celery, "app", app := app_for(""))
    (tmp_path / "broker" / "0_spoilt.jobs.msg").write_bytes(content)
    assert celery.nudge(Queue.JOBS)
    with app.connection_for_read() as connection:
        assert connection.default_channel._get("jobs")["headers"]["task"] == celery.TASK
    assert not list((tmp_path / "broker").iterdir())


def test_the_embedded_broker_draws_no_warning_about_its_host(caplog):
    assert app_for("").connection_for_read().info()["hostname"] == "localhost"
    assert not caplog.records


@pytest.mark.django_db(transaction=True)
def test_a_job_is_queued_though_the_broker_is_down(queue, worker, monkeypatch):
    monkeypatch.setattr(celery, "app", app_for(f"redis://127.0.0.1:{free_port()}/0"))
    assert not celery.nudge(Queue.JOBS)
    assert queue().steps.count() == 1


@pytest.mark.parametrize(
    "url", ["redis://host/0", "redis://:word@host:6380", "rediss://host/1?ssl_ca_certs=/ca.pem"]
)
def test_an_address_for_redis_is_taken(url):
    assert app_for(environment.redis(url)).connection_for_write().hostname == "host"


@pytest.mark.parametrize(
    "url", ["host:6379", "redis://host:port/0", "redis://host/keylore", "redis://host/0?db=1"]
)
def test_an_address_that_kombu_could_never_use_is_refused_at_the_start(url, monkeypatch):
    monkeypatch.setenv("REDIS_URL", url)
    with pytest.raises(UserError, match="REDIS_URL must be"):
        environment.setting("REDIS_URL", "", environment.redis, "an address")


def test_redis_over_tls_checks_the_certificate():
    connection = app_for("rediss://127.0.0.1/0").connection_for_write()
    assert connection.ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}


def test_another_program_s_celery_settings_are_ignored_and_the_web_has_no_torch(tmp_path):
    code = (
        "import sys, annotate.wsgi, annotate.urls, annotate.cli.demo\n"
        "from annotate.runs.engine.celery import app\n"
        "print(app.conf.broker_write_url, 'torch' in sys.modules)"
    )
    settings = {
        "CELERY_BROKER_URL": "memory://",
        "DJANGO_SETTINGS_MODULE": "annotate.settings",
        "KEYLORE_HOME": str(tmp_path),
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | settings, cwd=ROOT
    )
    assert printed.split() == [b"filesystem://localhost", b"False"]
