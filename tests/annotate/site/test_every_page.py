"""Each page, in a browser: users' text stays text, all is served locally, and axe is content."""

import pytest

from tests.annotate.site.test_permissions import MAY
from tests.annotate.site.world import MARKUP, make_world
from tests.support.browser import serious_findings
from tests.support.routes import routes

NOT_PAGES = (
    "api:",
    "api-schema",
    "runs:healthz",
    "exports:download",
    "exports:run",
    "studies:design-file",
    "analyses:result",
    "planning:draft",
    "crowd:payments",
)


def addresses(world, role):
    """The pages that `role` is the first to be allowed."""
    for route in routes():
        allowed = MAY.get((route.name, "GET"), set())
        first = next((r for r in ("anonymous", "annotator", "admin") if r in allowed), None)
        if first == role and not route.name.startswith(NOT_PAGES):
            if route.name == "analyses:detail":
                yield from (world.address(route, pk=job.pk) for job in world.analyses.values())
            else:
                yield world.address(route)


def test_every_page(transactional_db, live_server, new_page, results):
    world = make_world(results)
    wrong, with_markup = {}, 0

    def note(fault):
        wrong.setdefault(page.url, []).append(fault)

    def check(response):
        if not response.url.startswith(live_server.url) or response.status >= 400:
            note((response.url, response.status))

    for role in ("anonymous", "annotator", "admin"):
        page = new_page(live_server.url, None if role == "anonymous" else role)
        # No worker runs here, so a probe would wait for ever.
        page.route(
            "**/probes/", lambda route: route.fulfill(json={"state": "failed", "error": MARKUP})
        )
        page.on("response", check)
        for number, address in enumerate(addresses(world, role)):
            page.emulate_media(color_scheme=("light", "dark")[number % 2])
            policy = page.goto(address, wait_until="networkidle").headers["content-security-policy"]
            assert "default-src 'self'" in policy
            assert "unsafe" not in policy
            with_markup += MARKUP in page.locator("#main").text_content()
            if page.locator("[data-planted]").count():
                note("text became markup")
            for finding in serious_findings(page):
                note(finding)
    assert wrong == {}
    assert with_markup >= 30


@pytest.mark.parametrize(("address", "status"), [("/no-such-page/", 404), ("/join/spent/", 400)])
def test_error_pages(transactional_db, live_server, new_page, address, status):
    page = new_page(live_server.url)
    assert page.goto(address).status == status
    assert serious_findings(page) == []
