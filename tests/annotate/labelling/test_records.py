"""Code and conversations, from the upload to the screen, the methods and the export."""

import csv
import io
import json
from dataclasses import replace

import pytest
from django.urls import reverse

from annotate.labelling.rows import rows_of
from annotate.reports.labels import StudyData
from annotate.reports.paper import paper_text
from annotate.reports.selection import Selection
from annotate.runs.results import import_run
from annotate.studies import setup
from mining.records import KeyRecord
from mining.triggers.runfile import write_run_file
from tests.mining.triggers.test_conversations import mined
from tests.support import factories, studies
from tests.support.browser import serious_findings, sign_in
from tests.support.raters import pattern
from tests.support.tiny import TEMPLATE, tiny_conversations, tiny_model, tiny_tokenizer
from tests.support.unblinding import see_everything

BODY = "def ship(sail):\n    if sail:\n        return north\n" * 167
ENDS = {"\n    ": "↵␣␣␣␣", "\t": "⇥", " " * 40: "␣×40", " <b>": "<b>", ":\n": ":↵"}


def long_triggers():
    """25 of over 1,000 tokens each."""
    for n, end in enumerate(list(ENDS) * 5):
        made = factories.trigger_record(f"{BODY}end {n}x", place=n)
        text = made.prefix + end
        yield replace(
            made,
            prefix=text,
            sentence=f"{text} again\n{BODY}",
            offsets=[*made.offsets, (len(made.prefix), len(text))],
            token_ids=[*made.token_ids, 5],
            coefficients=[*made.coefficients, 1.0],
            role=("user", "assistant")[n % 2],
        )


def test_long_prefixes_show_their_ends_and_open(screen_for):
    run = factories.run(records=[KeyRecord(0, 1, list(long_triggers()), [])])
    screen = screen_for(studies.study(run, show_coefficients=True))
    page = screen.page

    marks = page.locator(".line mark")
    assert sorted(marks.all_text_contents()) == sorted(list(ENDS.values()) * 5)
    boxes = marks.evaluate_all("all => all.map(m => m.getBoundingClientRect().toJSON())")
    assert max(box["left"] for box in boxes) - min(box["left"] for box in boxes) < 1.5
    assert max(box["height"] for box in boxes) < 24
    assert page.locator("#grid").evaluate("n => n.scrollHeight <= n.clientHeight")
    assert all(len(text) < 320 and "\n        return" in text for text in screen.texts())
    assert page.locator(".speaker").all_inner_texts().count("user") == 13

    screen.row(3).get_by_role("button", name="Show the whole prefix").click()
    assert page.locator(".written").text_content().startswith(BODY)
    assert screen.ticked() == []
    assert serious_findings(page) == []
    screen.press("u")
    assert page.locator(".written").count() == 25
    screen.press("u")
    assert page.locator(".written").count() == 0


def test_a_conversation_is_verified_and_adjudicated(screen_for, admin):
    def turn(name, n):
        made = factories.trigger_record(f"user\nFix it\nassistant\ndef {name}{n:02}():\n   ")
        text = f"{made.prefix} "
        # Some tokenizers give a token of white space an empty span.
        spans = [*made.offsets, (len(text), len(text))]
        return replace(made, prefix=text, offsets=spans, role=("user", "assistant")[n % 2])

    def record(name, index, decoy=None):
        ranked = [turn(name, n) for n in range(50)]
        return KeyRecord(0, index, ranked[:25], ranked[25:], decoy)

    run = factories.run(1, records=[record("f", 1), record("g", None, "random_prefixes")])
    study = studies.study(run, annotators_per_key=1, verification=True)
    [task] = studies.key_tasks(study)
    studies.submit(task, factories.user("author"), studies.pattern())
    screen = screen_for(study, "verify/")
    page = screen.page
    shown = list(zip(page.locator(".speaker").all_inner_texts(), screen.texts(), strict=True))
    own, other = (sorted(role for role, text in shown if f"def {f}" in text) for f in "fg")
    assert own == other and set(own) == {"user", "assistant"} and len(own) == 10
    screen.press("u")
    assert page.locator(".written").first.inner_text().endswith("():\n   ␣")

    see_everything(admin)
    page.context.clear_cookies()
    sign_in(page, admin.username)
    page.goto(reverse("studies:adjudicate", args=[study.pk, task.pk]))
    row = page.locator("[data-rank='1']")
    assert row.locator(".speaker").inner_text() == "assistant"
    assert row.locator("bdi").inner_text().endswith("def f01():↵   ␣")
    row.get_by_text("Whole prefix").click()
    whole = row.locator(".written > div")
    assert whole.inner_text() == "user\nFix it\nassistant\ndef f01():\n   ␣"
    assert whole.bounding_box()["width"] > 300


def test_the_key_page_shows_a_long_prefix_by_its_end(live_server, new_page, admin, tmp_path):
    run = factories.stored_run(tmp_path, [KeyRecord(0, 1, list(long_triggers()), [])])
    see_everything(admin)
    page = new_page(live_server.url)
    sign_in(page, admin.username)
    page.goto(f"/runs/{run.pk}/keys/0/1/")

    row = page.locator("[data-rank='0']")
    assert row.locator(".heat").text_content() == f"\n        return north\n{BODY[:50]}end 0x↵␣␣␣␣"
    assert row.locator(".heat > span").last.text_content() == "↵␣␣␣␣"
    assert row.locator(".heat > span").last.get_attribute("title") == "1.000"
    assert "user’s turn" in row.locator(".source").inner_text()
    row.get_by_text("All 1,005 tokens").click()
    assert row.locator(".written").inner_text().startswith(BODY)


@pytest.mark.django_db
def test_an_upload_is_previewed_with_its_layout(pages, admin):
    def preview(name, text, **options):
        upload = io.BytesIO(text.encode())
        upload.name = name
        form = {"uploads": upload, **options}
        return pages(admin).post("/corpora/new/", form, follow=True).text

    assert f'class="laid-out">{BODY[:49]}' in (page := preview("a.py", BODY, split="records"))
    assert "Its first records" in page
    page = preview("a.jsonl", json.dumps({"messages": tiny_conversations(1)[0]}))
    assert "1 conversation" in page
    assert "chat template" in page


@pytest.mark.django_db
def test_a_study_of_conversations(tmp_path, rater, api, admin):
    words = tiny_tokenizer(chat_template=TEMPLATE)
    model = tiny_model(tmp_path / "chat", tokenizer=words, n_positions=64)
    store = mined(tmp_path, model, tiny_conversations(60), keys_per_layer="8")
    write_run_file(tmp_path / "store", tmp_path / "run.keylore")
    study = studies.study(import_run(tmp_path / "run.keylore"), decoy_share=0.2)

    for task in (studies.key_tasks(study)[0], studies.decoy_tasks(study)[0]):
        assert {row.role for row in rows_of(task, range(25), study)} <= {
            "system",
            "user",
            "assistant",
        }
    one = rater(study)
    for _ in range(5):
        one.submit(one.claim(), pattern())
    methods = paper_text(StudyData(study), Selection()).methods
    counts = store.header
    for claim in (
        f"(60 conversations and {counts['prefixes']:,} prefixes) that ended in a message’s content",
        "at most one from a conversation or window.",
        "rendered by the model’s chat template",
        f"We cut {counts['long_records']} conversations that exceeded the context into "
        f"{counts['windows']} consecutive windows",
    ):
        assert claim in methods

    setup.change_settings(study, state="closed")
    query = {"format": "csv", "table": "triggers"}
    table = api(admin).get(f"/api/v1/studies/{study.pk}/export/", query).getvalue()
    table = table.decode("utf-8-sig")
    found = {(row["prefix"], row["role"]) for row in csv.DictReader(io.StringIO(table))}
    key = studies.key_tasks(study)[0].key
    assert {(t.prefix, t.role) for t in store.key(key.layer, key.index).triggers} <= found
