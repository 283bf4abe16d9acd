"""The pattern editor, in a browser."""

import pytest
from playwright.sync_api import expect

from annotate.studies.answers import final_answers
from annotate.studies.guidelines import save_guideline
from tests.support import studies
from tests.support.browser import serious_findings
from tests.support.studies import pattern, submit
from tests.support.unblinding import see_everything

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def tick(page, rank):
    return page.locator(f'tr[data-rank="{rank}"] input').last


def test_adjudicating_a_key(live_server, new_page, study, people, researcher):
    task, following = studies.key_tasks(study)[:2]
    submit(task, people[0], pattern("semantic", [0, 1, 2], "Rivers", "topic"))
    submit(task, people[1])
    submit(following, people[0])
    see_everything(researcher)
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
    page.reload()
    page.get_by_role("button", name="Add the practice key").click()
    page.wait_for_url("**/practice/")
    key = study.practice_keys.last()
    assert key.prefixes == ["<b>odd</b> one out", "one of", "two of", "three of"]
    assert key.answer == [pattern("shallow", [1, 2, 3], "Ends with of", "wording")]


def test_an_adjudication_outlives_back_and_a_refusal(
    live_server, new_page, study, people, researcher
):
    task, following = studies.key_tasks(study)[:2]
    submit(task, people[0], pattern("semantic", [0, 1, 2], "Rivers", "topic"))
    submit(task, people[1])
    submit(following, people[0])
    see_everything(researcher)
    page = new_page(live_server.url, "researcher1")
    page.goto(f"/studies/{study.pk}/adjudicate/")
    page.get_by_role("link", name="Start adjudicating").click()
    page.get_by_text("No pattern so far").wait_for()
    page.get_by_role("button", name="Use all of").click()
    page.get_by_label("Note").fill("Close call")
    tick(page, 5).check()
    page.go_back()
    page.go_forward()
    expect(page.locator("#restored")).to_contain_text("have not saved")

    submit(task, people[1], pattern())
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Reload the page").click()
    expect(page.locator("#restored")).to_contain_text("a rater has answered")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url(f"**/adjudicate/{following.pk}/")

    # Back shows the answer as saved, and it can be saved again.
    page.go_back()
    expect(page.get_by_text("Recorded")).to_be_visible()
    expect(page.locator("#restored")).to_be_hidden()
    page.get_by_label("Pattern 1: description").fill("Waters")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url(f"**/adjudicate/{following.pk}/")
    final = final_answers(study)[task.pk]
    assert final.patterns == [("Waters", "semantic", "topic", [0, 1, 2, 5])]
    assert final.note == "Close call"


def test_an_edit_of_the_guideline_outlives_its_page(live_server, new_page, study, admin):
    page = new_page(live_server.url, "admin1")
    page.goto(f"/studies/{study.pk}/guideline/edit/")
    text = page.get_by_label("Guideline", exact=True).and_(page.locator("textarea"))
    text.fill("Be brief.")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("link", name="Leave").click()
    page.get_by_role("link", name="Go on editing").click()
    page.get_by_role("button", name="Discard it").click()
    expect(text).to_have_value(study.guidelines.get().text)
    page.get_by_role("button", name="Bring them back").click()

    save_guideline(study, "From another tab.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Version 2 was saved")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/guideline/")
    assert [each.text for each in study.guidelines.all()[:2]] == ["Be brief.", "From another tab."]
    assert page.evaluate("localStorage.length") == 0
