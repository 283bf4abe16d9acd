"""The pattern editor, in a browser."""

import pytest

from annotate.studies.answers import final_answers
from tests.support import studies
from tests.support.browser import serious_findings
from tests.support.studies import pattern, submit

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def tick(page, rank):
    return page.locator(f'tr[data-rank="{rank}"] input').last


def test_adjudicating_a_key(live_server, new_page, study, people, researcher):
    task, following = studies.key_tasks(study)[:2]
    submit(task, people[0], pattern("semantic", [0, 1, 2], "Rivers", "topic"))
    submit(task, people[1])
    submit(following, people[0])
    page = new_page(live_server.url, "researcher1")
    page.goto(f"/studies/{study.pk}/adjudicate/")
    page.get_by_role("link", name="Start adjudicating").click()
    page.get_by_text("No pattern so far").wait_for()
    page.get_by_role("button", name="Use all of").click()
    tick(page, 2).uncheck()
    page.get_by_label("Pattern 1: description").fill("Rivers and ships")
    page.get_by_role("button", name="Save").click()
    assert "covers 2 prefixes" in page.get_by_role("alert").inner_text()
    assert not serious_findings(page)

    tick(page, 5).hover()
    page.mouse.down()
    for rank in (6, 7):
        tick(page, rank).hover()
    page.mouse.up()
    page.get_by_role("button", name="Save").click()
    page.wait_for_url(f"**/adjudicate/{following.pk}/")
    assert final_answers(study)[task.pk].patterns == [
        ("Rivers and ships", "semantic", "topic", [0, 1, 5, 6, 7])
    ]


def test_writing_a_practice_key(live_server, new_page, study, admin):
    page = new_page(live_server.url, "admin1")
    page.goto(f"/studies/{study.pk}/practice/new/")
    prefixes = page.get_by_label("Prefixes", exact=True)
    prefixes.fill("one of\n\ntwo of\nthree of\n")
    page.get_by_role("button", name="Add a pattern").click()
    page.keyboard.type("Ends with of")
    page.get_by_label("Pattern 1: kind").select_option("wording")
    for rank in range(3):
        tick(page, rank).check()
    prefixes.fill("<b>odd</b> one out\none of\ntwo of\nthree of")
    page.get_by_role("button", name="Add the practice key").click()
    page.wait_for_url("**/practice/")
    key = study.practice_keys.last()
    assert key.prefixes == ["<b>odd</b> one out", "one of", "two of", "three of"]
    assert key.answer == [pattern("shallow", [1, 2, 3], "Ends with of", "wording")]
