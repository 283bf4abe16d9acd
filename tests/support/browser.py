"""Driving Chromium and, for the main tests, Firefox."""

import os
import shutil
from contextlib import ExitStack
from functools import cache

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


def _launch_firefox(playwright):
    """The one that people install, driven by WebDriver BiDi. Playwright's own is a patched copy."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        missing("Firefox")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=program)


def _launch_chromium(playwright):
    if not find_chromium():
        missing("Chromium")
    return launch(playwright, f"--disable-features={','.join(_UNWANTED)}")


@pytest.fixture(scope="session")
def browsers():
    """`browsers(engine)` is that browser, started when it is first wanted."""
    from playwright.sync_api import sync_playwright

    launchers = {"chromium": _launch_chromium, "firefox": _launch_firefox}
    with sync_playwright() as playwright, ExitStack() as started:
        yield cache(lambda engine: started.enter_context(launchers[engine](playwright)))


@pytest.fixture
def engine():
    return os.environ.get("KEYLORE_TEST_BROWSER", "chromium")


in_firefox_too = pytest.mark.parametrize("engine", ["chromium", "firefox"])


@pytest.fixture
def new_page(browsers, engine):
    """`new_page(url, username)` opens a fresh browser profile, signed in if a name is given.

    The test fails if a page throws an error or breaks the content security policy.
    """
    browser, contexts, faults = browsers(engine), [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(url, username=None, **options):
        options.setdefault("viewport", {"width": 1440, "height": 900})
        contexts.append(browser.new_context(base_url=url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", note)
        if username:
            sign_in(page, username)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults, faults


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
