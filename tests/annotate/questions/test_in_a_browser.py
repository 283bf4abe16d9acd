"""From the editor to a stored answer, as an admin and a rater go."""

import pytest
from playwright.sync_api import expect

from annotate.studies.models import Annotation, Study
from tests.support import factories, studies
from tests.support.browser import in_firefox_too

pytestmark = pytest.mark.django_db(transaction=True)


@in_firefox_too
def test_questions_are_written_previewed_and_answered(live_server, new_page, pages, admin):
    study = studies.study(factories.run(layers=2, keys=1))
    page, session = new_page(live_server.url), pages(admin).cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    page.goto(f"/studies/{study.pk}/design/")
    page.get_by_role("button", name="Add a question").click()
    page.keyboard.type("How <b>clear")
    page.get_by_role("button", name="Add a question").click()
    page.keyboard.type("Constructor")
    second = page.locator("#questions > li").last
    second.get_by_label("Type").select_option("choice")
    second.get_by_label("Choices").fill("A word\nA topic")
    page.get_by_label("Ask raters to mark patterns").uncheck()
    preview = page.frame_locator("#preview iframe >> nth=0")
    expect(preview.get_by_role("heading", name="Questions")).to_be_visible()
    expect(preview.locator("legend")).to_have_text(["How <b>clear", "Constructor"])
    expect(page.get_by_label("Ask raters to mark patterns")).to_be_focused()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#saved")).to_contain_text("Saved.")
    assert [q["name"] for q in Study.objects.get().questions] == ["how_b_clear", "constructor"]

    page.goto(f"/label/{study.pk}/")
    expect(page.locator("#screen")).to_have_attribute("aria-busy", "false")
    for key in ("4", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator("#message")).to_have_text("Question 2 needs an answer.")
    expect(page.locator("#status")).to_have_text("Draft saved")
    page.reload()
    expect(page.get_by_role("radio", name="4")).to_be_checked()
    for key in ("q", "1", "Control+z"):
        page.keyboard.press(key)
    expect(page.get_by_role("radio", name="A word")).not_to_be_checked()
    for key in ("2", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("Last answer submitted")
    expect(page.locator("input:checked")).to_have_count(0)
    assert Annotation.objects.get().responses == {"how_b_clear": 4, "constructor": "A topic"}
