import pytest
from django.test import Client

from annotate.accounts import links, people, tokens
from annotate.accounts.models import Token
from mining.errors import UserError
from tests.support import factories


def whoami(secret):
    return Client().get("/api/v1/people/me/", headers={"Authorization": f"Bearer {secret}"})


def test_a_token_is_stored_hashed_and_can_be_revoked(annotator, api):
    made = api(annotator).post("/api/v1/tokens/", {"name": "script"}).json()
    assert whoami(made["token"]).json()["username"] == "annotator1"
    assert made["token"] not in str(list(Token.objects.values()))
    assert made["token"] not in api(annotator).get("/api/v1/tokens/").text

    api(annotator).delete(f"/api/v1/tokens/{made['id']}/")
    assert whoami(made["token"]).status_code == 401


def test_only_an_admin_makes_another_token_and_only_for_a_model(admin, annotator, api):
    rater = api(admin).post("/api/v1/people/", {"username": "some-model"}).json()

    def make(issuer, owner):
        return api(issuer).post("/api/v1/tokens/", {"name": "t", "user": owner})

    assert make(admin, annotator.pk).status_code == 400
    assert make(annotator, rater["id"]).status_code == 400
    assert whoami(make(admin, rater["id"]).json()["token"]).json()["is_model"]
    assert api(annotator).get("/api/v1/tokens/").json()["count"] == 0


def test_deactivating_ends_sign_ins_tokens_and_links_for_good(admin, pages):
    leaver = factories.user("admin2", "admin")
    browser = pages(leaver)
    _, secret = tokens.issue_token(leaver, "script")
    links.invite("admin", leaver)
    links.password_reset(leaver, admin)

    for active in ("false", "true"):
        pages(admin).post(f"/people/{leaver.pk}/", {"is_active": active})
    leaver.refresh_from_db()

    assert leaver.is_active
    assert browser.get("/account/").status_code == 302
    assert whoami(secret).status_code == 401
    assert not links.live_links().exists()


@pytest.mark.parametrize("change", [{"role": "researcher"}, {"is_active": False}])
def test_the_last_admin_stays(admin, api, change):
    response = api(admin).patch(f"/api/v1/people/{admin.pk}/", change)
    assert "only admin" in response.json()["detail"]
    factories.user("admin2", "admin")
    assert api(admin).patch(f"/api/v1/people/{admin.pk}/", change).status_code == 200


def test_a_model_rater_has_no_password_and_no_higher_role(admin):
    rater = people.add_model_rater("some-model")
    with pytest.raises(UserError, match="only be an annotator"):
        people.change(rater, role="admin")
    with pytest.raises(UserError, match="no password"):
        links.password_reset(rater, admin)
    with pytest.raises(UserError, match="already exists"):
        people.add_model_rater("some-model")
