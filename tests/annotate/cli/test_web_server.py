"""The server itself, around an application that answers when the test lets it."""

import http.client
import json
import socket
import threading
from contextlib import closing

import psutil
import pytest
from django.urls import reverse
from waitress import wasyncore

from annotate.cli import web_server
from annotate.cli.web_server import THREADS, pool_for
from tests.support.processes import Client, Installation
from tests.support.servers import wait_for

EXPORT = "/api/v1/studies/1/export/"
SAVE = "/api/v1/labelling/assignments/1/draft/"


class Served:
    """Requests with `?held` stay in their thread until `release` is set."""

    def __init__(self):
        self.release, self.begun = threading.Event(), []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.server = web_server._Server(self.application, self.listener)
        self.thread = threading.Thread(target=self.server.run, daemon=True)
        self.thread.start()

    def application(self, environ, start_response):
        self.begun.append(environ["REQUEST_METHOD"] + " " + environ["PATH_INFO"])
        if environ["QUERY_STRING"] == "held":
            self.release.wait(60)
        start_response("200 OK", [])
        return [b"Done"]

    def send(self, method, path, **headers):
        connection = http.client.HTTPConnection(*self.listener.getsockname(), timeout=30)
        connection.request(method, path, headers=headers)
        return connection

    def answer(self, method, path, **headers):
        with closing(self.send(method, path, **headers)) as connection:
            response = connection.getresponse()
            return response.status, response.read()


@pytest.fixture
def served():
    made = Served()
    yield made
    made.release.set()
    for pool in made.server._pools.values():
        pool.shutdown()
    made.server.trigger.pull_trigger(lambda: wasyncore.close_all(made.server._map))
    made.thread.join(10)


def test_the_real_routes_go_to_their_pools():
    assert pool_for(reverse("api:exports:study", args=[7])) == "transfers"
    assert pool_for(reverse("exports:download", args=[7])) == "transfers"
    assert pool_for(reverse("api:exports:import")) == "transfers"
    assert pool_for(reverse("exports:study", args=[7])) == "others"
    assert pool_for("/healthz") == pool_for(SAVE) == "labelling"


def test_downloads_hold_up_no_page_and_pages_hold_up_no_save(served):
    waiting = [served.send("GET", f"{EXPORT}?held") for _ in range(20)]
    wait_for(lambda: len(served.begun) == THREADS["transfers"], "downloads to begin")
    assert served.answer("GET", "/studies/") == (200, b"Done")
    waiting += [served.send("GET", "/studies/?held") for _ in range(20)]
    wait_for(lambda: served.begun.count("GET /studies/") > THREADS["others"], "pages to begin")
    assert served.answer("PUT", SAVE) == (200, b"Done")
    served.release.set()
    assert {each.getresponse().status for each in waiting} == {200}


def test_a_read_that_nobody_waits_for_is_dropped_and_a_write_is_not(served):
    busy = [served.send("GET", f"{EXPORT}?held") for _ in range(THREADS["transfers"])]
    wait_for(lambda: len(served.begun) == len(busy), "downloads to begin")
    left = [served.send("GET", EXPORT) for _ in range(16)]
    left.append(served.send("POST", "/api/v1/imports/"))
    queue = served.server._pools["transfers"].queue
    wait_for(lambda: len(queue) == len(left), "them to queue")
    for connection in left:
        connection.close()
    wait_for(lambda: sum(each.connected for each in list(queue)) == 1, "the server to notice")
    served.release.set()
    wait_for(lambda: not queue and len(served.begun) > len(busy), "the queue to empty")
    assert served.begun[len(busy) :] == ["POST /api/v1/imports/"]


def test_what_the_server_itself_refuses_is_json_in_the_api(served):
    huge = {"Content-Length": str(3 * 1024**3)}
    status, body = served.answer("POST", "/api/v1/corpora/", **huge)
    assert (status, json.loads(body)) == (413, {"detail": "An upload may be 2 GB at most."})
    assert served.answer("POST", "/import/", **huge) == (413, b"An upload may be 2 GB at most.")


@pytest.mark.processes
def test_a_further_process_answers_is_replaced_and_ends_with_the_first(tmp_path):
    with Installation(tmp_path) as lab:
        server = psutil.Process(lab.serve("--no-worker", "--processes", 2).pid)
        [first] = wait_for(server.children, "a second process")
        first.kill()
        [second] = wait_for(lambda: set(server.children()) - {first}, "another in its place")
        server.suspend()
        with Client(lab.url) as client:
            assert client.get("/sign-in/").status_code == 200
        server.kill()
        wait_for(lambda: _has_ended(second), "the second process to end")


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
