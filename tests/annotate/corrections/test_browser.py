"""An admin puts mistakes right in Chromium."""

import pytest
from playwright.sync_api import expect

from annotate.studies import blinding
from tests.support import studies
from tests.support.browser import serious_findings

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def test_excluding_undoing_taking_back_renaming_and_archiving(
    live_server, new_page, study, people, admin
):
    for task in studies.key_tasks(study):
        studies.submit(task, people[0], studies.pattern(ranks=range(25)), active_seconds=3)
        studies.submit(task, people[1], studies.pattern(), active_seconds=70)
    page = new_page(live_server.url, admin.username)
    page.goto(f"/studies/{study.pk}/exclusions/")

    def press(name, role="button"):
        page.get_by_role(role, name=name, exact=True).click()

    def shows(text):
        expect(page.get_by_text(text).first).to_be_visible()

    expect(page.get_by_role("row", name="person0").get_by_text("Flagged")).to_have_count(2)
    press("Exclude person0", "link")
    page.locator("#rater").get_by_label("Reason").fill("Three seconds a key")
    press("Exclude the rater")
    shows("Before seeing results")
    page.locator("#key").get_by_label("Key").fill("9:9")
    page.locator("#key").get_by_label("Reason").fill("Garbled")
    press("Exclude the key")
    shows("The study has no key 9:9")
    expect(page.locator("#key").get_by_label("Reason")).to_have_value("Garbled")
    assert serious_findings(page) == []
    press("Progress", "link")
    shows("6 of 12")

    press("Design", "link")
    press("Settings", "link")
    page.get_by_label("Keys from each layer").fill("1")
    press("Add keys")
    press("Take those keys back…", "link")
    shows("3 keys that nobody has opened will leave the study")
    press("Take them back")
    expect(page.get_by_role("row", name="admin1 Took back 3 keys")).to_be_visible()
    assert not blinding.is_unblinded(admin, study)

    blinding.unblind(admin, [study])
    page.goto(f"/studies/{study.pk}/report/keys/")
    shows("These figures leave out 1 excluded rater")
    press("why", "link")
    press("Undo")
    shows("Undone by admin1")
    press("Progress", "link")
    shows("12 of 12")

    press("Design", "link")
    press("Settings", "link")
    page.once("dialog", lambda question: question.accept())
    press("Archive")
    page.goto("/studies/")
    shows("Every study is archived")
    page.goto(f"/runs/{study.run_id}/")
    page.get_by_text("Rename", exact=True).click()
    page.get_by_label("Name", exact=True).fill("A better name")
    press("Save")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A better name")
