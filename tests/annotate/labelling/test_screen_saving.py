"""The screen never loses work, and says whether it is saved."""

import os
import signal
from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from playwright.sync_api import expect

from annotate.studies.models import Assignment, Study
from tests.annotate.labelling.stored import answers, break_saving, draft
from tests.support.browser import in_firefox_too, serious_findings, sign_in
from tests.support.processes import Installation
from tests.support.raters import pattern
from tests.support.screen import Screen

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

RIVERS, SHIPS = pattern([1, 4, 9], "Rivers"), pattern([0, 2, 3], "Ships", "semantic")
DRAFTS, SUBMITS = "**/draft/", "**/submit/"


def says(screen, part, text):
    expect(screen.page.locator(part)).to_contain_text(text)


def shown(screen, place=0):
    return screen.description(place).input_value(), screen.ticked(place)


def lose_reply(route):
    route.fetch()
    route.abort()


def second_tab(screen, study):
    return Screen(screen.page.context.new_page()).open(study.pk)


def held_save(screen, edit):
    """Make `edit`, and return its save, which has neither reached the server nor failed."""
    held = []
    screen.page.route(DRAFTS, lambda route: held.append(route), times=1)
    edit()
    while not held:
        screen.page.wait_for_timeout(20)
    return held[0]


def deliver(screen, request):
    headers = {name: request.headers[name] for name in ("content-type", "x-csrftoken")}
    send = screen.page.request.fetch
    return send(request.url, method=request.method, headers=headers, data=request.post_data).status


@in_firefox_too
def test_a_draft_saves_itself_and_opens_in_another_browser(screen, screen_for, study):
    says(screen, "#status", "Nothing to save")
    screen.add(RIVERS)
    screen.press("o")
    screen.page.keyboard.type("Unsure")
    screen.saved()
    other = screen_for(study)
    assert shown(other) == ("Rivers", [1, 4, 9])
    assert other.page.get_by_label("Note").input_value() == "Unsure"
    assert screen.page.evaluate("Object.keys(localStorage).filter(k => /draft/.test(k))") == []


@in_firefox_too
def test_a_failed_save_is_shown_survives_a_reload_and_is_tried_again(screen, monkeypatch):
    break_saving(monkeypatch)
    screen.add(RIVERS)
    says(screen, "#status", "Not saved yet: kept in this browser")
    screen.page.reload()
    assert shown(screen.wait()) == ("Rivers", [1, 4, 9])
    says(screen, "#trouble", "Something went wrong on the server")
    assert draft(screen) is None
    monkeypatch.undo()
    screen.saved()
    assert draft(screen) == [("Rivers", [1, 4, 9])]


def test_work_goes_on_with_no_connection(screen):
    screen.page.context.set_offline(True)
    screen.add(RIVERS)
    screen.press("Control+Enter")
    says(screen, "#message", "Not submitted")
    says(screen, "#status", "Not saved")
    screen.add(SHIPS)
    screen.page.context.set_offline(False)
    screen.saved()
    assert draft(screen) == [("Rivers", [1, 4, 9]), ("Ships", [0, 2, 3])]
    screen.submit()
    assert answers() == [["Rivers", "Ships"]]


def test_with_no_storage_either_it_says_to_keep_the_tab_open(screen):
    screen.page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error() } }")
    screen.page.context.set_offline(True)
    screen.cell(3).click()
    says(screen, "#status", "keep this tab open")
    screen.page.context.set_offline(False)
    screen.saved()
    assert draft(screen) == [("", [3])]


def test_a_draft_outlives_an_expired_login(screen, study):
    Session.objects.all().delete()
    screen.add(RIVERS)
    says(screen, "#trouble", "You have been signed out")
    sign_in(screen.page.context.new_page(), "annotator1")
    screen.page.bring_to_front()
    screen.saved()
    assert draft(screen) == [("Rivers", [1, 4, 9])]

    # This time the rater reloads, and so loses the page to the sign-in form.
    Session.objects.all().delete()
    screen.add(SHIPS)
    screen.page.reload()
    sign_in(screen.page, "annotator1")
    screen.open(study.pk).submit()
    assert answers() == [["Rivers", "Ships"]]


@pytest.mark.processes
def test_a_draft_outlives_a_killed_server(screen_for, study, tmp_path, settings):
    name, postgres = connection.settings_dict["NAME"], os.environ.get("KEYLORE_TEST_DATABASE_URL")
    url = urlsplit(postgres)._replace(path=name).geturl() if postgres else f"sqlite:///{name}"
    with Installation(tmp_path, DATABASE_URL=url, KEYLORE_SECRET_KEY=settings.SECRET_KEY) as lab:
        server = lab.serve("--no-worker")
        screen = screen_for(study, url=lab.url)
        screen.add(RIVERS)
        screen.saved()
        server.signal_group(signal.SIGKILL)
        server.wait()
        screen.add(SHIPS)
        says(screen, "#trouble", "cannot be reached")
        assert draft(screen) == [("Rivers", [1, 4, 9])]
        lab.serve("--no-worker")
        screen.saved()
        screen.submit()
    assert answers() == [["Rivers", "Ships"]]


def test_saves_that_arrive_out_of_order_leave_the_newest(screen):
    # An old save that arrives after a newer one is refused.
    late = held_save(screen, screen.cell(1).click)
    late.abort()
    screen.cell(2).click()
    screen.saved()
    assert deliver(screen, late.request) == 409
    assert draft(screen) == [("", [1, 2])]
    # One that gets in just ahead of the newer one is known for our own, and overwritten.
    early = held_save(screen, screen.cell(3).click)
    assert deliver(screen, early.request) == 200
    screen.cell(4).click()
    early.abort()
    screen.saved()
    assert draft(screen) == [("", [1, 2, 3, 4])]


def test_a_save_whose_reply_was_lost_is_no_clash_after_a_reload(screen, monkeypatch):
    unanswered = held_save(screen, screen.cell(1).click)
    assert deliver(screen, unanswered.request) == 200
    break_saving(monkeypatch)
    screen.cell(2).click()
    screen.page.reload()
    says(screen.wait(), "#status", "Not saved yet")
    monkeypatch.undo()
    screen.saved()
    assert draft(screen) == [("", [1, 2])]


def test_a_submit_that_is_sent_again_gives_one_annotation(screen):
    screen.add(RIVERS)
    screen.page.route(SUBMITS, lose_reply, times=1)
    screen.press("Control+Enter")
    says(screen, "#message", "cannot be reached")
    assert answers() == [["Rivers"]]
    screen.submit()
    assert answers() == [["Rivers"]]
    assert not Assignment.objects.filter(draft__isnull=False).exists()


def test_an_edit_after_a_lost_reply_is_not_taken_for_a_replay(screen):
    screen.add(RIVERS)
    screen.page.route(SUBMITS, lose_reply, times=1)
    screen.press("Control+Enter")
    says(screen, "#message", "cannot be reached")
    screen.add(SHIPS)
    screen.submit()
    assert answers() == [["Rivers"], ["Rivers", "Ships"]]


def test_the_same_answer_from_two_tabs_gives_one_annotation(screen, study):
    screen.add(RIVERS)
    screen.saved()
    other = second_tab(screen, study)
    other.submit()
    screen.page.bring_to_front()
    screen.submit()
    assert answers() == [["Rivers"]]
    assert screen.assignment == other.assignment


def test_a_stale_write_is_refused_and_what_was_typed_stays(screen, study):
    other = second_tab(screen, study)
    other.label(RIVERS)
    screen.page.bring_to_front()
    screen.add(SHIPS)
    screen.press("Control+Enter")
    says(screen, "#message", "Choose a version")
    assert (answers(), draft(screen)) == ([["Rivers"]], None)
    screen.page.reload()
    says(screen.wait(), "#trouble", "submitted in another tab")
    assert shown(screen) == ("Ships", [0, 2, 3])
    assert not serious_findings(screen.page)

    screen.page.get_by_role("button", name="Load the other").click()
    assert shown(screen) == ("Rivers", [1, 4, 9])
    screen.press("Control+z")
    assert shown(screen) == ("Ships", [0, 2, 3])
    screen.submit()
    assert answers() == [["Rivers"], ["Ships"]]


def test_an_answer_kept_after_a_lost_reply_and_a_clash_is_submitted_anew(screen, study):
    screen.add(RIVERS)
    screen.page.route(SUBMITS, lose_reply, times=1)
    screen.press("Control+Enter")
    says(screen, "#message", "cannot be reached")
    other = Screen(screen.page.context.new_page()).open(study.pk, f"{screen.assignment}/")
    other.label(SHIPS)
    screen.page.bring_to_front()
    screen.cell(20).click()
    screen.cell(20).click()
    screen.page.get_by_role("button", name="Keep this version").click()
    screen.submit()
    assert answers() == [["Rivers"], ["Rivers", "Ships"], ["Rivers"]]


def test_a_clash_can_be_settled_for_this_tab(screen, study):
    other = second_tab(screen, study)
    other.cell(7).click()
    other.saved()
    screen.page.bring_to_front()
    screen.cell(8).click()
    says(screen, "#trouble", "changed in another tab")
    assert draft(screen) == [("", [7])]
    screen.page.get_by_role("button", name="Keep this version").click()
    screen.saved()
    assert draft(screen) == [("", [8])]


def test_a_study_that_closes_under_the_rater_keeps_the_draft(screen):
    screen.add(RIVERS)
    Study.objects.update(state="closed")
    screen.press("Control+Enter")
    says(screen, "#message", "The study is closed")
    screen.saved()
    screen.page.reload()
    screen.wait().cell(0).click()
    assert shown(screen) == ("Rivers", [1, 4, 9])
    assert answers() == []
