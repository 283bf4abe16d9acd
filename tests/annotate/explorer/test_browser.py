"""The explorer's scripts, answered by the real probes on a tiny model."""

import json
from pkgutil import resolve_name

import pytest
from playwright.sync_api import expect

from annotate.runs.results import import_run
from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes import PROBES
from mining.triggers.runfile import write_run_file
from tests.support import studies
from tests.support.browser import serious_findings
from tests.support.steps import mine
from tests.support.tiny import tiny_model, tiny_sentences
from tests.support.unblinding import see_everything


@pytest.fixture
def model(tmp_path):
    return load_model(ModelSpec(str(tiny_model(tmp_path / "model"))))


@pytest.fixture
def run(transactional_db, model, tmp_path):
    store = mine(tmp_path, tmp_path / "model", tiny_sentences(80), keys_per_layer="all")
    write_run_file(store, tmp_path / "run.jsonl")
    return import_run(tmp_path / "run.jsonl")


@pytest.fixture
def page(run, model, live_server, new_page, researcher):
    def answer(route):
        asked = route.request.post_data_json
        try:
            found = resolve_name(PROBES[asked["name"]])(model, **asked["arguments"])
            route.fulfill(body=json.dumps({"state": "done", "answer": found}))
        except UserError as error:
            route.fulfill(json={"state": "failed", "error": str(error)})

    see_everything(researcher)
    opened = new_page(live_server.url, researcher.username)
    opened.route("**/probes/", answer)
    return opened


def test_a_keys_page(page, run, model, annotator):
    task = studies.key_tasks(studies.study(run, keys=[(1, 5)]))[0]
    studies.submit(task, annotator, studies.pattern(ranks=(1, 4, 6)))
    page.goto(f"/runs/{run.pk}/keys/1/5/")
    expect(page.locator("#value tbody tr")).to_have_count(20)
    expect(page.locator(".triggers .heat > span:not([title])")).to_have_count(0)

    # The box starts with the top trigger, so the worker must find the coefficient that was mined.
    page.get_by_role("button", name="Show coefficients").click()
    shown = page.locator("#tried .heat > span").last.get_attribute("title")
    assert float(shown) == pytest.approx(task.key.top_coefficient, abs=1e-3)
    page.get_by_label("Multiply by").fill("1")
    page.get_by_role("button", name="Compare next tokens").click()
    expect(page.locator("#tried")).to_contain_text("moves 0.0% of")

    page.get_by_role("button", name="3 prefixes").click()
    ranks = page.locator("[data-rank]:visible td:first-child")
    expect(ranks).to_have_text(["2", "5", "7"])
    assert serious_findings(page) == []


def test_a_prompt_links_to_its_keys_and_a_wrong_one_says_why(page, run):
    page.goto(f"/runs/{run.pk}/prompt/?text=The old king")
    expect(page.locator(".follow tbody tr")).to_have_count(2)
    expect(page.locator(".follow li a")).to_have_count(6)
    assert serious_findings(page) == []
    for text, reason in ((" ", "empty"), ("ship " * 200, "tokens")):
        page.get_by_label("Prompt").fill(text)
        page.get_by_role("button", name="Follow it").click()
        expect(page.locator("#layers .error")).to_contain_text(reason)
