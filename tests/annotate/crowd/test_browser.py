"""The whole way in a browser: an admin makes a link, and a newcomer follows it to the end."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from annotate.studies.answers import counted_answers
from tests.support import factories, studies
from tests.support.browser import in_firefox_too
from tests.support.screen import Screen


class _Panel(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def panel():
    """Another site, as the one that pays people is."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Panel) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def press(page, name):
    page.get_by_role("button", name=name).click()


@in_firefox_too
def test_the_whole_way(transactional_db, live_server, new_page, admin, panel):
    study = studies.study(factories.run(layers=1, keys=2), practice=True)
    study.practice_keys.exclude(answer=[]).update(active=False)
    desk = new_page(live_server.url, admin.username)
    desk.goto(f"/studies/{study.pk}/crowd/")
    desk.get_by_role("link", name="Make a link").click()
    typed = {"Places": "3", "Consent text": "May we?", "Keys for each person": "1"}
    typed |= {"Pass mark": "0.9", "Attention checks": "1", "Code for finishing": "WELLDONE"}
    typed["Where to send people at the end"] = panel + "/?cc={code}"
    for label, value in typed.items():
        # Through BiDi, `fill` adds to a number field and does not replace it.
        desk.get_by_label(label, exact=True).press("Control+a")
        desk.keyboard.press("Delete")
        desk.get_by_label(label, exact=True).fill(value)
    press(desk, "Make the link")
    address = desk.get_by_label("Address").input_value().replace("{{%PROLIFIC_PID%}}", "5f3ab")

    page = new_page(live_server.url)
    page.goto(address)
    press(page, "I agree")
    way_back = page.get_by_label("Your return address").input_value()
    press(page, "I have read it")
    screen = Screen(page)
    page.wait_for_url("**/label/**")
    screen.wait().label({"description": "A guess", "kind": "shallow", "rows": [0, 1, 2]})
    press(page, "Try again")
    page.wait_for_url("**/label/**")
    screen.wait().label()
    page.get_by_role("heading", name="You have passed").wait_for()

    page.context.clear_cookies()
    page.goto(way_back)
    press(page, "Carry on")
    press(page, "Start")
    page.wait_for_url("**/label/**")
    screen.wait().label({"description": "Ends alike", "kind": "shallow", "rows": [0, 1, 2]})
    asked = re.search("choose “(.+)”", page.locator("legend").inner_text())[1]
    page.get_by_label(asked, exact=True).check()
    press(page, "Go on")
    assert page.get_by_label("Your code").input_value() == "WELLDONE"
    page.wait_for_url(f"{panel}/?cc=WELLDONE")

    [[answer]] = counted_answers(study).values()
    assert answer.patterns[0].description == "Ends alike"
    desk.reload()
    row = desk.get_by_role("row", name="5f3ab").inner_text()
    assert "Finished" in row and "second try" in row and "1 of 1" in row
