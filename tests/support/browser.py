"""Driving Chromium."""

import os
import shutil

import pytest

from tests.needs import missing
from tests.support.factories import PASSWORD

_UNWANTED = [
    # Each window would load these pages of the browser's own, which costs more than most tests.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI"),
    *("WebUIReloadButton", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's, so these are repeated from it.
    *("AimEnabled", "AvoidCorsURLLoaderRestartOnRedirect", "AvoidUnnecessaryBeforeUnloadCheckSync"),
    *("DestroyProfileOnBrowserClose", "PreconnectToSearch", "ThirdPartyStoragePartitioning"),
    *("HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "LensOverlay", "MediaRouter"),
    *("NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding"),
]


def find_chromium():
    """The shell is the same engine with no window round it, and takes a third less time."""
    usual = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    names = (os.environ.get("KEYLORE_CHROMIUM"), *usual)
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


def launch(playwright, *flags):
    return playwright.chromium.launch(
        executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic", *flags]
    )


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    if not find_chromium():
        missing("Chromium")
    with sync_playwright() as playwright:
        browser = launch(playwright, f"--disable-features={','.join(_UNWANTED)}")
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """`new_page(url, username)` opens a fresh browser profile, signed in if a name is given.

    The test fails if a page throws an error or breaks the content security policy.
    """
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(url, username=None, **options):
        options.setdefault("viewport", {"width": 1440, "height": 900})
        contexts.append(chromium.new_context(base_url=url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", note)
        if username:
            sign_in(page, username)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def sign_in(page, username, password=PASSWORD):
    page.goto("/sign-in/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/sign-in/" not in url)


def serious_findings(page):
    """What axe-core finds serious or critical on the page as it stands."""
    from axe_playwright_python.sync_playwright import Axe

    return [
        (found["id"], [node["html"][:160] for node in found["nodes"][:3]])
        for found in Axe().run(page).response["violations"]
        if found["impact"] in ("serious", "critical")
    ]
