"""Work that is replaced, refused or interrupted can be found again."""

import pytest
from playwright.sync_api import expect

from annotate.studies.models import Study, Verification
from tests.annotate.labelling.stored import answers, break_saving, draft
from tests.support import factories, studies
from tests.support.browser import serious_findings
from tests.support.raters import pattern
from tests.support.screen import Screen

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

RIVERS, SHIPS = pattern([1, 4, 9], "Rivers"), pattern([0, 2, 3], "Ships", "semantic")
BOTH = [("Rivers", [1, 4, 9]), ("Ships", [0, 2, 3])]


def click(screen, name, role="button"):
    screen.page.get_by_role(role, name=name).click()


def test_neither_tabs_draft_is_lost_in_a_clash(screen, study):
    other = Screen(screen.page.context.new_page()).open(study.pk)
    other.add(RIVERS)
    other.saved()
    screen.add(SHIPS)
    expect(screen.page.locator("#trouble")).to_contain_text("to “Rivers” (3)")
    click(screen, "Keep this version")
    screen.saved()
    screen.page.reload()
    expect(screen.wait().page.locator("#aside")).to_contain_text("“Rivers”")
    assert draft(screen) == BOTH[1:]

    other.press("o")
    other.page.keyboard.insert_text("Unsure")
    click(other, "Keep both")
    other.saved()
    assert sorted(draft(other)) == BOTH

    # A tab with nothing unsaved follows the newer draft when the rater comes back to it.
    screen.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(screen.page.get_by_label("Note")).to_have_value("Unsure")


def test_a_revision_is_pointed_out_until_discarded_and_can_be_brought_back(screen, study):
    first = screen.assignment
    screen.label(RIVERS)
    screen.open(study.pk, f"{first}/").add(SHIPS)
    screen.saved()
    screen.page.goto("/label/")
    click(screen, "A revision", "link")
    click(screen.wait(), "Discard them")
    screen.saved()
    assert (answers(), draft(screen)) == ([["Rivers"]], None)
    screen.page.reload()
    click(screen.wait(), "Bring it back")
    screen.saved()
    assert draft(screen) == BOTH
    assert not serious_findings(screen.page)

    Study.objects.update(state="closed")
    screen.page.reload()
    expect(screen.wait().page.locator("#about")).to_contain_text("“Rivers” (3), “Ships” (3)")


def test_a_key_can_be_finished_after_an_outage_and_a_pause(screen, study, monkeypatch):
    break_saving(monkeypatch)
    screen.add(RIVERS)
    expect(screen.page.locator("#status")).to_contain_text("kept in this browser")
    Study.objects.update(state="paused")
    click(screen.open(study.pk), "Open that key", "link")
    expect(screen.page.locator("#about")).to_contain_text("You can still finish this key")
    monkeypatch.undo()
    screen.saved()
    click(screen.open(study.pk), "An unfinished key", "link")
    screen.page.locator("#about").wait_for()
    screen.wait().submit()
    assert answers() == [["Rivers"]]
    expect(screen.page.locator(".notice:visible")).to_have_count(0)


def test_a_refused_verification_keeps_its_ticks(screen_for):
    study = studies.study(factories.run(layers=1, keys=1), annotators_per_key=1, verification=True)
    studies.submit(studies.key_tasks(study)[0], factories.user("annotator2"), studies.pattern())
    screen = screen_for(study, "verify/")
    screen.row(3).click()
    Study.objects.update(state="closed")
    screen.press("Control+Enter")
    expect(screen.page.locator("#message")).to_contain_text("The study is closed")
    assert screen.ticked() == [3]
    click(screen, "Go on")
    screen.page.get_by_role("heading", name="The study is closed").wait_for()

    Study.objects.update(state="paused")
    screen.page.reload()
    click(screen, "An unfinished verification", "link")
    screen.row(3).wait_for()
    screen.wait().submit()
    assert Verification.objects.get().chosen == [row == 3 for row in range(20)]
