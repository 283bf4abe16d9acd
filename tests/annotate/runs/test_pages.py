import html
import re
from datetime import timedelta

import huggingface_hub
import pytest
from django.db import OperationalError
from django.db.models.functions import Now

from annotate.runs.engine import leases
from annotate.runs.models import Job, Worker
from annotate.runs.progress import progress_of
from mining.catalog import KINDS
from mining.errors import UserError
from tests.annotate.runs.toy import fresh, raising

NO_WORKER = "No worker is running"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_queued_from_its_form_as_it_is_offered(pages, admin, model, corpus, kind):
    client, route = pages(admin), f"/jobs/new/{kind}/"
    form = client.get(route).context["form"]
    data = {field.name: field.value() for field in form if field.value() is not None}
    data |= {"model": model.name} | ({} if kind == "recall" else {"corpus": corpus.pk})
    page = client.post(route, data, follow=True)
    job = Job.objects.get(kind=kind)
    assert page.redirect_chain == [(job.get_absolute_url(), 302)]
    roomy = {"keys_per_layer": "300"} if kind == "mine" else {}
    assert (job.options, job.created_by) == (vars(KINDS[kind].options()) | roomy, admin)


def test_only_the_form_mines_300_keys_a_layer_unasked(pages, api, admin, model, corpus):
    data = {"model": model.name, "corpus": corpus.pk}
    pages(admin).post("/runs/new/", data | {"keys_per_layer": ""})
    api(admin).post("/api/v1/runs/", data, format="json")
    assert [job.options["keys_per_layer"] for job in Job.objects.order_by("id")] == ["300", "10"]


def test_all_keys_can_be_asked_for(pages, admin, model, corpus):
    data = {"model": model.name, "corpus": corpus.pk, "keys_per_layer": "all"}
    pages(admin).post("/runs/new/", data)
    assert Job.objects.get().options["keys_per_layer"] == "all"


def test_an_unknown_model_is_named_and_the_form_is_kept(pages, admin, corpus, monkeypatch):
    def not_found(*_, **__):
        error = OSError("404 Client Error")
        error.response = type("Response", (), {"status_code": 404})
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", not_found)
    data = {"model": "nobody/nothing", "corpus": corpus.pk, "top": 17, "name": "My run"}
    page = pages(admin).post("/runs/new/", data).text
    assert "“nobody/nothing” was not found" in page and "HF_TOKEN" in page
    assert all(f'value="{typed}"' in page for typed in ("nobody/nothing", 17, "My run"))
    assert not Job.objects.exists()


def test_with_no_worker_the_pages_give_the_command(pages, admin, queue, worker):
    routes = ["/runs/", "/queue/", queue().get_absolute_url()]
    assert not any(NO_WORKER in pages(admin).get(route).text for route in routes)
    Worker.objects.update(alive_until=Now() - timedelta(seconds=1))
    for route in routes:
        page = pages(admin).get(route).text
        assert NO_WORKER in page and "<code>keylore worker</code>" in page
    assert "Lost" in pages(admin).get("/queue/").text


def test_progress_adds_up_the_workers(pages, api, admin, queue, toy, worker):
    toy.shards = 100
    run = queue()
    assert progress_of(run).stage == "Waiting for a worker"
    worker.do_next()
    first, second = leases.claim(worker.name), leases.claim("another")
    assert progress_of(fresh(run)).stage == "Loading the model"
    first.row.update(units_done=4, rate=2.0)
    second.row.update(units_done=6, rate=2.0)

    page = " ".join(pages(admin).get(run.get_absolute_url()).text.split())
    assert "10 of 1,000 prefixes (1%) · 0 of 100 shards · 4.0 prefixes a second" in page
    assert "about 4 min left" in page
    assert api(admin).get(f"/api/v1/jobs/{run.pk}/").json()["progress"]["seconds_left"] == 990 / 4
    assert "Shard 1 · " in pages(admin).get("/queue/").text
    [listed] = api(admin).get("/api/v1/workers/").json()["results"]
    assert (listed["device"], listed["job"], listed["step"]) == ("cpu", run.pk, "Shard 1")


def test_the_rate_leaves_out_loading(monkeypatch):
    lease, times = leases.Lease(None, started=0), iter([60, 61, 62])
    monkeypatch.setattr(leases.time, "monotonic", lambda: next(times, 62))
    for _ in range(3):
        lease.tick(100)
    assert lease.rate == 100


def test_a_failed_run_says_why_and_resumes_from_its_page(pages, admin, queue, toy, worker):
    toy.during = raising(UserError("The model gave <NaN>."))
    run, client = queue(name="<i>Mine"), pages(admin)
    worker.drain()
    for route in (run.get_absolute_url(), "/queue/"):
        page = client.get(route).text
        assert "The model gave &lt;NaN&gt;." in page and "Resume" in page and "<i>" not in page
    toy.during = lambda number: None
    assert client.post(f"/jobs/{run.pk}/resume/", {"next": "/queue/"}).url == "/queue/"
    worker.drain()
    assert "Make a study" in client.get(run.get_absolute_url()).text

    again = client.post(f"/jobs/{run.pk}/resume/", {"next": "//elsewhere.invalid/"}, follow=True)
    assert again.redirect_chain == [(run.get_absolute_url(), 302)]
    assert "cannot be started again" in again.text


def test_a_stopped_job_leads_to_its_form_filled_in(pages, admin, queue):
    run = queue(options={"keys_per_layer": "3", "top": 7, "sign": "negative"}, max_sentences=9)
    client = pages(admin)
    page = client.post(f"/jobs/{run.pk}/cancel/", follow=True).text
    address = html.unescape(re.search(r'href="([^"]+)">Change the settings', page)[1])
    form = client.get(address).context["form"]
    client.post(address, {field.name: field.value() for field in form if field.value() is not None})
    again = Job.objects.exclude(pk=run.pk).get()
    for name in ("kind", "model", "revision", "corpus", "corpus_options", "options"):
        assert getattr(again, name) == getattr(run, name)


def test_a_researcher_reads_and_cannot_act(pages, researcher, queue):
    run, client = queue(), pages(researcher)
    assert "Cancel" not in client.get(run.get_absolute_url()).text
    assert client.post(f"/jobs/{run.pk}/cancel/").status_code == 403
    assert fresh(run).is_active


def test_the_api_queues_and_controls(api, admin, model, corpus):
    client = api(admin)
    body = {"model": model.name, "corpus": corpus.pk, "options": {"keys_per_layer": 4}}
    run = client.post("/api/v1/runs/", body).json()
    assert (run["state"], run["layers"], run["options"]["keys_per_layer"]) == ("queued", 3, "4")
    assert run["progress"]["no_worker"]
    analysis = client.post("/api/v1/jobs/", {"kind": "ablation", "source_run": run["id"]}).json()
    assert analysis["progress"]["stage"] == "Waiting for its run"
    assert client.get("/api/v1/runs/").json()["count"] == 1

    route = f"/api/v1/jobs/{run['id']}"
    assert client.post(f"{route}/cancel/").json()["state"] == "cancelled"
    assert client.post(f"{route}/cancel/").status_code == 409
    assert client.post(f"{route}/retry/").json()["state"] == "queued"


@pytest.mark.parametrize(
    "change",
    [
        {"options": {"keys_per_leyer": "all"}},
        {"options": {"top": 0}},
        {"options": []},
        {"corpus": 2**70},
        {"corpus": None},
        {"model": ""},
        {"model": "./absent"},
        {"dtype": "int8"},
    ],
)
@pytest.mark.parametrize("route", ["runs", "jobs"])
def test_the_api_refuses_bad_requests(api, admin, model, corpus, route, change):
    body = {"kind": "mine", "model": model.name, "corpus": corpus.pk} | change
    assert api(admin).post(f"/api/v1/{route}/", body).status_code == 400
    assert not Job.objects.exists()


def test_healthz_needs_the_database_and_no_sign_in(client, corpus, worker, monkeypatch):
    healthy = {"status": "ok", "database": True, "files": True, "workers": 1}
    assert client.get("/healthz", headers={"host": "by-address.invalid"}).json() == healthy

    def away():
        raise OperationalError

    monkeypatch.setattr(Worker.objects, "alive", away)
    assert client.get("/healthz").status_code == 503
