import pytest
from playwright.sync_api import expect

from annotate.runs.models import Run
from mining.errors import UserError
from tests.annotate.runs.toy import raising
from tests.support.browser import serious_findings

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def text_file(name):
    return {"name": name, "mimeType": "text/plain", "buffer": b"The ship sailed. It sank."}


def test_from_an_upload_to_a_finished_run(live_server, new_page, admin, model, toy, worker):
    page = new_page(live_server.url, admin.username)
    page.goto("/runs/")
    page.get_by_role("link", name="Add a corpus to begin").click()
    files = page.get_by_label("Files")
    files.set_input_files([text_file(f"{n}.txt") for n in range(101)])
    assert "at most 100 files" in files.evaluate("input => input.validationMessage")
    files.set_input_files(text_file("tales.txt"))
    page.get_by_role("button", name="Add and preview").click()
    page.get_by_role("cell", name="It sank.").wait_for()

    page.get_by_role("link", name="Mine this corpus").click()
    page.get_by_label("Model").fill(model.name)
    page.get_by_label("Keys per layer").fill("all")
    page.get_by_role("button", name="Queue").click()
    page.get_by_text("Waiting for a worker").wait_for()
    assert Run.objects.get().options["keys_per_layer"] == "all"

    # From here on the page follows the run by itself.
    worker.do_next()
    worker.do_next()
    page.get_by_text("1 of 3 shards").wait_for()
    assert not serious_findings(page)
    toy.during = raising(UserError("The model gave NaN."))
    worker.drain()
    page.get_by_text("The model gave NaN.").wait_for()
    toy.during = lambda number: None
    page.get_by_role("button", name="Resume").click()
    page.get_by_text("Waiting for a worker").wait_for()
    worker.drain()
    expect(page.get_by_role("link", name="Make a study")).to_be_visible(timeout=30_000)
