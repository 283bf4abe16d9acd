"""Coming in by a link: places, ids, coming back, and what stays closed."""

import io
import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from annotate.accounts import links as invitations
from annotate.accounts import people
from annotate.accounts.models import User
from annotate.accounts.secrets import digest, new_secret
from annotate.crowd import joining, links, stages
from annotate.crowd.models import Identity, Participant, StudyLink
from annotate.crowd.rate_limit import A_MINUTE, is_too_many
from annotate.labelling import claims
from annotate.studies.members import add_members
from annotate.studies.setup import change_settings
from annotate.web.errors import Conflict
from mining.errors import UserError
from tests.annotate.crowd.visitors import WAY, Visitor, walk_away
from tests.support import studies


def test_a_preview_and_a_second_click_use_no_place(link_to):
    link = link_to(id_parameter="")
    one = Visitor(link)
    assert Client().head(one.address).status_code == 200
    assert "<h1>May we?</h1>" in (page := one.page(one.address)) and "STUDY_ID" not in page
    assert not Participant.objects.exists()
    form = one.form_on(one.address) | {"answer": "agree"}
    # The second is sent before the first one's cookie has come.
    assert [Visitor(link).post(one.address, form).url, one.post(one.address, form).url] == [WAY] * 2
    assert one.client.get(one.address).url == WAY
    assert list(Participant.objects.values_list("place", "consented")) == [(1, True)]


def test_a_second_tab_leads_to_the_same_work_but_a_forged_form_to_none(link_to):
    one = Visitor(link_to(), "p1", enforce_csrf_checks=True)
    tabs = [one.form_on(one.address) | {"answer": "agree"} for _ in range(2)]
    assert one.post(one.address, tabs[0] | {"csrfmiddlewaretoken": ""}).status_code == 403
    assert not Participant.objects.exists()
    assert [one.post(one.address, form).url for form in tabs] == [WAY] * 2
    assert Participant.objects.count() == 1


def test_an_id_has_one_place_and_opens_nothing(link_to):
    link = link_to()
    first = Visitor(link, "5f3Ab").join()
    form = Visitor(link).form_on(Visitor(link, "other").address) | {"answer": "agree"}
    for other in (Visitor(link, "5f3Ab"), Visitor(link_to(link.study), "%205F3aB")):
        for response in (other.client.get(other.address), other.post(other.address, form)):
            assert response.status_code == 409 and "return address" in response.text
        assert "_auth_user_id" not in other.client.session
    assert Participant.objects.count() == 1
    # The next person at the same computer is not taken for the first.
    first.address = Visitor(link, "next").address
    assert first.join().participant.identity.external_id == "next"


@pytest.mark.parametrize("given", ["", "{{%25PROLIFIC_PID%25}}", "a%00b", "x" * 101])
def test_an_address_without_a_real_id_is_refused(link_to, given):
    response = Client().get(Visitor(link_to(), given).address)
    assert response.status_code == 400 and "lacks your participant id" in response.text


def test_coming_back_without_the_cookie(link_to, admin, api):
    link = link_to()
    first = Visitor(link, "p1").join()
    sheet, address, who = first.claim(), first.return_address, first.participant
    again = Visitor(link)
    assert "Welcome back" in again.page(address) and "_auth_user_id" not in again.client.session
    assert again.post(address, {}).url == WAY and again.claim()["id"] == sheet["id"]

    route = f"/api/v1/studies/{link.study_id}/participants/{who.pk}/return-address/"
    renewed = api(admin).post(route).json()["url"]
    assert again.client.get(WAY).url.startswith("/sign-in/")
    assert again.post(address, {}).status_code == 404
    assert again.post(renewed, {}).url == WAY and again.participant == who


def test_a_link_that_is_full_expired_or_withdrawn_takes_nobody_new(link_to, admin):
    link = link_to(places=1)
    late = Visitor(link, "late")
    form = late.form_on(late.address) | {"answer": "agree"}
    first = Visitor(link, "p1").join()
    assert "Every place" in late.post(late.address, form).text
    links.change_link(link, admin, places=2)
    StudyLink.objects.update(expires_at=timezone.now())
    assert "has expired" in late.post(late.address, form).text
    links.withdraw_link(link, admin)
    assert "been withdrawn" in late.post(late.address, form).text
    assert len(first.label_all()) == 2 and link.completion_code in first.page(first.address)
    assert Participant.objects.count() == 1


def test_nobody_consents_to_a_text_that_they_did_not_read(link_to, admin):
    one = Visitor(link := link_to(), "p1")
    form = one.form_on(one.address) | {"answer": "agree"}
    links.change_link(link, admin, consent="We sell your answers.")
    assert one.post(one.address, form).status_code == 409
    one.join()
    with pytest.raises(Conflict, match="“consent text” can no longer change"):
        links.change_link(link, admin, consent="We never did.")


def test_the_key_and_then_the_place_of_someone_who_walks_away_go_out_again(link_to):
    link = link_to({"annotators_per_key": 1}, places=2)
    gone, other = Visitor(link, "gone").join(), Visitor(link, "other").join()
    held = gone.claim()
    walk_away(31)
    assert {row["text"] for row in other.claim()["rows"]} == {row["text"] for row in held["rows"]}
    newcomer = Visitor(link, "new")
    assert newcomer.client.get(newcomer.address).status_code == 409
    walk_away(61)
    other.claim()
    assert newcomer.join().participant.place == 1
    assert "has gone to someone else" in gone.page() and gone.participant.code == ""
    assert gone.claim() is None and gone.submit(held).status_code == 409


def test_a_pause_costs_nobody_their_place(link_to):
    link = link_to(places=1)
    waiting, newcomer = Visitor(link, "waiting").join(), Visitor(link, "new")
    change_settings(link.study, state="paused")
    walk_away(61)
    assert not joining.idle(StudyLink.objects.get())
    change_settings(link.study, state="open")
    assert newcomer.client.get(newcomer.address).status_code == 409
    link.study.events.update(at=waiting.participant.active_at)
    assert newcomer.join().participant.place == 1


def test_a_participant_rates_in_that_study_alone(link_to, admin, pages):
    link = link_to()
    elsewhere = studies.study(link.study.run, open_to_all=True)
    one = Visitor(link, "p1").join()
    user = one.participant.member.user
    listed = one.client.get("/api/v1/labelling/studies/").json()["results"]
    assert [study["id"] for study in listed] == [link.study_id]
    theirs = Visitor(link, "p2").join().claim()
    assert one.submit(theirs).status_code == 404 and "rows" not in one.read(theirs)
    assert one.client.post(f"/api/v1/labelling/studies/{elsewhere.pk}/claim/").status_code == 404
    assert user.username not in pages(admin).get(f"/studies/{elsewhere.pk}/raters/").text
    for forbidden in (
        lambda: add_members(elsewhere, [user]),
        lambda: people.change(user, role="researcher"),
        lambda: invitations.password_reset(user, admin),
    ):
        with pytest.raises(UserError, match="link"):
            forbidden()


def test_the_log_has_no_id_and_nothing_that_opens_work(link_to, admin, pages, monkeypatch):
    one = Visitor(link := link_to(), "own-id").join()
    [handler] = [each for each in logging.getLogger().handlers if each.name == "stderr"]
    monkeypatch.setattr(handler, "stream", log := io.StringIO())
    assert Client().get(one.address).status_code == 409
    assert pages(admin).post(one.return_address).status_code == 409
    assert re.findall("Conflict: (.*)", log.getvalue()) == ["/take-part/…/", "/return/…/"]
    assert "own-id" not in log.getvalue() and link.secret not in log.getvalue()


def test_someone_with_an_account_only_previews(link_to, admin, pages):
    address, client = Visitor(link_to(), "p1").address, pages(admin)
    assert "only a preview" in client.get(address).text
    assert client.post(address, {"answer": "agree"}).status_code == 409
    assert User.objects.count() == 1


def test_the_rate_limit_lets_a_hundred_people_at_one_address_click_twice(link_to, rf):
    link = link_to()
    clicks = [rf.get("/"), rf.get("/"), rf.post("/"), rf.post("/")] * 100
    assert not any(is_too_many(click, link) for click in clicks)
    for _ in range(A_MINUTE - 200):
        is_too_many(clicks[0], link)
    address = Visitor(link, "p1").address
    refused = Client().get(address)
    assert (refused.status_code, refused["Retry-After"]) == (429, "60")
    assert Client(REMOTE_ADDR="192.0.2.1").get(address).status_code == 200
    assert Client().get(f"{WAY}unknown/").status_code == 404


def test_a_hundred_joins_at_once(transactional_db, link_to):
    """Eighty people, twenty of them in two browsers, for 30 places and 8 slots."""
    link = link_to(places=30)
    gate = Barrier(100)

    def arrive(number):
        gate.wait()
        try:
            one = joining.answer_consent(
                link, f"p{number % 80}", new_secret(), agrees=True, text_digest=digest(link.consent)
            )
            stages.go_on(one, stages.step_of(one))
            return claims.claim(one.member)
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(100) as browsers:
        handed = [each for each in browsers.map(arrive, range(100)) if each]
    assert sorted(Participant.objects.values_list("place", flat=True)) == list(range(1, 31))
    assert len(set(Identity.objects.values_list("external_id"))) == link.study.members.count() == 30
    assert list(Counter(each.task_id for each in handed).values()) == [2] * 4
