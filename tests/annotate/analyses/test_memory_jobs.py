"""Ablation, values and composition as jobs, from the queue to the report."""

import json

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from annotate.cli.main import main
from annotate.runs import control, corpora
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Step
from annotate.runs.queueing import queue_job
from annotate.runs.results import import_analysis
from annotate.runs.stores import read_result, result_path
from mining.models.spec import ModelSpec
from tests.support.browser import serious_findings
from tests.support.tiny import tiny_model, tiny_sentences
from tests.support.unblinding import see_everything

TITLES = {"ablation": "Ablation", "values": "Values", "composition": "Composition"}


@pytest.fixture
def queue(db, settings, tmp_path):
    """`queue(kind, …)` queues a job on a tiny model and corpus, which lie in `tmp_path`."""
    settings.KEYLORE_ALLOWED_PATHS = [tmp_path]
    (tmp_path / "corpus.txt").write_text("\n".join(tiny_sentences(16)), encoding="utf-8")
    corpus = corpora.add_files([tmp_path / "corpus.txt"], options={"split": "lines"})

    def queued(kind, family="gpt2", config=None, **options):
        model = ModelSpec(str(tiny_model(tmp_path / "model", family, **config or {})))
        return queue_job(kind, model=model, corpus=corpus, options=options)

    return queued


@pytest.mark.parametrize("kind", TITLES)
def test_a_cancelled_job_resumes_to_what_the_command_writes(
    tmp_path, queue, pages, researcher, kind
):
    few = {"keys_per_layer": "2"} if kind == "ablation" else {}
    job, worker = queue(kind, **few), Labourer(device="cpu")
    finished = job.steps.filter(kind=Step.Kind.SHARD, state=Step.State.DONE)
    while not finished.exists():
        assert worker.do_next()
    control.cancel(job)
    assert not worker.do_next()
    assert finished.count() == 1 < job.steps.filter(kind=Step.Kind.SHARD).count()
    control.resume(job)
    assert finished.count() == 1
    worker.drain()
    job.refresh_from_db()

    flags = ["--model", job.model, "--corpus", tmp_path / "corpus.txt", "--split", "lines"]
    flags += ["--keys-per-layer", 2] if few else []
    arguments = ["analyze", kind, *flags, "--out", tmp_path / "out.json"]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    assert read_result(job) == json.loads((tmp_path / "out.json").read_bytes())
    findings = [
        pages(researcher).get(f"/analyses/{one.pk}/").context["finding"]
        for one in (job, import_analysis(tmp_path / "out.json"))
    ]
    assert findings[0] == findings[1]


def test_values_reuse_a_runs_triggers_and_lead_to_its_keys(queue, pages, researcher):
    run = queue("mine", keys="0:3,1:5", sign="negative")
    job = queue_job("values", source_run=run)
    Labourer(device="cpu").drain()
    job.refresh_from_db()
    result = read_result(job)
    assert job.options == result["options"]
    assert (job.options["keys"], job.options["sign"]) == ("0:3,1:5", "negative")
    page = pages(researcher).get(f"/analyses/{job.pk}/")
    assert {(v["layer"], v["index"]) for v in page.context["confident"]} == {(0, 3), (1, 5)}
    assert all(value["trigger"].prefix in page.text for value in page.context["confident"])
    assert f'href="/runs/{run.pk}/keys/1/5/"' in page.text
    copy = import_analysis(result_path(job))
    assert f'href="/runs/{run.pk}/keys/1/5/"' in pages(researcher).get(f"/analyses/{copy.pk}/").text


def test_a_model_that_norms_the_sum_fails_with_the_reason(queue, pages, researcher):
    job = queue("composition", "opt", {"do_layer_norm_before": False})
    Labourer(device="cpu").drain()
    assert "not simply added to the residual" in pages(researcher).get(f"/analyses/{job.pk}/").text


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_each_is_queued_cancelled_resumed_and_read_in_a_browser(
    live_server, new_page, queue, api, admin
):
    run, page, jobs = queue("mine"), new_page(live_server.url, admin.username), []
    for kind in TITLES:
        page.goto(f"/analyses/?run={run.pk}")
        page.get_by_role("link", name=f"Queue {kind}").click()
        page.get_by_role("button", name="Queue").click()
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible(timeout=60_000)
        jobs.append(int(page.url.split("/")[-2]))

    Labourer(device="cpu").drain()
    see_everything(admin)
    for job in jobs:
        page.goto(f"/jobs/{job}/")
        page.get_by_role("link", name="Read the result").click()
        finding = api(admin).get(f"/api/v1/analyses/{job}/report/").data["finding"]
        expect(page.locator(".finding")).to_have_text(finding, timeout=60_000)
        figures = page.locator("figure").count()
        expect(page.locator(".picture > svg")).to_have_count(figures, timeout=60_000)
        assert figures
        assert serious_findings(page) == []
    page.goto("/analyses/")
    assert serious_findings(page) == []
