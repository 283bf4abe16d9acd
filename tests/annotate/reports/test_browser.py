"""The report's pages in Chromium: their charts draw, and axe finds nothing serious."""

import pytest

from benchmarks.synthetic import build_study
from tests.support.browser import in_firefox_too, serious_findings
from tests.support.unblinding import see_everything

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]


def drawn(page):
    page.wait_for_selector("[aria-busy=true]", state="detached", timeout=120_000)
    assert page.locator(".picture > svg").count() == page.locator(".picture").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert serious_findings(page) == []


@in_firefox_too
def test_reading_a_report(live_server, new_page, researcher):
    study, empty = (build_study(6, 2, layers=3, decoys=4, labelled=share) for share in (1, 0))
    see_everything(researcher)
    # Tall, so that every chart is near enough to be fetched.
    page = new_page(live_server.url, researcher.username, viewport={"width": 1280, "height": 2000})
    page.goto(f"/studies/{study.pk}/report/")
    drawn(page)
    page.locator("#figure-distribution svg a").first.click()
    page.wait_for_url("**/report/keys/?layer=0&category=shallow")
    page.get_by_text("Recompute", exact=True).click()
    drawn(page)
    page.get_by_label("From these answers").select_option("annotator-2")
    page.get_by_role("button", name="Apply").click()
    page.get_by_text("Recomputed: annotator-2 alone.").wait_for()

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 2000})
    for address in (
        *(f"{study.pk}/report/{part}/" for part in ("agreement", "sensitivity", "paper")),
        f"{empty.pk}/report/",
        f"compare/?study={study.pk}&study={empty.pk}",
    ):
        page.goto(f"/studies/{address}")
        drawn(page)
