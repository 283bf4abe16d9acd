from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.utils import timezone

from annotate.accounts import links
from annotate.accounts.models import Link, User
from mining.errors import UserError
from tests.support.factories import PASSWORD

NEW = "another long password"


def join(path, name, **extra):
    client = Client()
    form = {"username": name, "password1": NEW, "password2": NEW, **extra}
    return client, client.post(path, form)


def reset(path):
    return Client().post(path, {"new_password1": NEW, "new_password2": NEW})


@pytest.mark.parametrize("role", ["annotator", "researcher", "admin"])
def test_an_invitation_gives_its_role_once(admin, pages, role):
    response = pages(admin).post("/people/", {"role": role, "days": 2})
    path = urlsplit(response.context["address"]).path

    client, _ = join(path, "newcomer", role="admin")
    assert (get_user(client).username, get_user(client).role) == ("newcomer", role)

    _, again = join(path, "second")
    assert again.status_code == 400
    assert "It has been used" in again.text
    assert not User.objects.filter(username="second").exists()


def test_a_refused_form_does_not_spend_the_link(admin):
    _, path = links.invite("annotator", admin)
    assert "already exists" in join(path, "ADMIN1")[1].text
    assert join(path, "newcomer")[1].status_code == 302


def test_expired_and_withdrawn_links_are_refused(admin, api):
    old, old_path = links.invite("annotator", admin)
    Link.objects.filter(pk=old.pk).update(expires_at=timezone.now() - timedelta(seconds=1))
    made = api(admin).post("/api/v1/invitations/", {"role": "admin"}).json()
    assert api(admin).delete(f"/api/v1/invitations/{made['id']}/").status_code == 204

    for path in (old_path, urlsplit(made["url"]).path):
        assert join(path, "late")[1].status_code == 400


def test_of_two_who_found_a_link_only_one_can_spend_it(admin):
    link, _ = links.invite("annotator", admin)
    links.spend(link)
    with pytest.raises(UserError):
        links.spend(link)


def test_the_secret_is_not_stored(admin):
    _, path = links.invite("annotator", admin)
    assert path.split("/")[2] not in str(list(Link.objects.values()))


def test_a_reset_works_once_and_ends_other_sign_ins(admin, annotator, pages):
    elsewhere = pages(annotator)
    _, replaced = links.password_reset(annotator, admin)
    _, path = links.password_reset(annotator, admin)

    assert [reset(one).status_code for one in (replaced, path, path)] == [400, 302, 400]
    annotator.refresh_from_db()
    assert annotator.check_password(NEW)
    assert elsewhere.get("/account/").status_code == 302


def test_the_first_admin_has_no_password_until_they_choose_one(db):
    links.first_admin_path()
    path = links.first_admin_path()
    assert not User.objects.get().has_usable_password()
    reset(path)
    assert User.objects.get().is_admin
    assert links.first_admin_path() is None


def test_links_use_the_public_address(admin, api, settings):
    settings.KEYLORE_PUBLIC_URL = "https://keylore.example.org"
    made = api(admin).post("/api/v1/invitations/", {"role": "annotator"}).json()
    assert made["url"].startswith("https://keylore.example.org/join/")


def test_sign_in_is_throttled_by_name_until_a_reset(admin, annotator):
    def sign_in(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password}).status_code

    assert [sign_in("annotator1", "wrong") for _ in range(5)] == [200] * 4 + [429]
    assert sign_in("annotator1", PASSWORD) == 429
    assert sign_in("admin1", PASSWORD) == 302
    reset(links.password_reset(annotator, admin)[1])
    assert sign_in("annotator1", NEW) == 302
