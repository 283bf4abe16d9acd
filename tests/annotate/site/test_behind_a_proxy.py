"""The real server, given the requests that a TLS proxy passes on."""

import re

import pytest

from tests.support.factories import PASSWORD
from tests.support.processes import Client, Installation

pytestmark = pytest.mark.processes
PUBLIC = "https://keylore.example.org"
FORWARDED = {"Host": "keylore.example.org", "X-Forwarded-Proto": "https", "Origin": PUBLIC}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("lab"), KEYLORE_PUBLIC_URL=PUBLIC) as lab:
        lab.link = lab.serve("--no-worker").says(f"{PUBLIC}(/join/\\S+)")[1]
        yield lab


def ask(lab, method, path, headers=FORWARDED, **options):
    """Cookies are passed by hand, since a client keeps secure ones from a plain connection."""
    with Client(lab.url) as client:
        return client.request(method, path, headers=headers, allow_redirects=False, **options)


def submit(lab, path, headers=FORWARDED, **fields):
    form = ask(lab, "GET", path)
    fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', form.text)[1]
    return ask(lab, "POST", path, headers, data=fields, cookies=form.cookies.get_dict())


def test_signing_in(lab):
    submit(lab, lab.link, new_password1=PASSWORD, new_password2=PASSWORD)
    signed_in = submit(lab, "/sign-in/", username="admin", password=PASSWORD)
    assert (signed_in.status_code, signed_in.headers["Location"]) == (302, "/")
    assert {cookie.name for cookie in signed_in.cookies if cookie.secure} >= {"sessionid"}
    people = ask(lab, "GET", "/people/", cookies=signed_in.cookies.get_dict())
    assert people.status_code == 200
    assert "max-age" in people.headers["Strict-Transport-Security"]


def test_a_form_from_another_site_is_refused(lab):
    elsewhere = FORWARDED | {"Origin": "https://other.example.org"}
    assert submit(lab, "/sign-in/", elsewhere, username="a", password="b").status_code == 403


def test_plain_http_is_redirected_but_for_the_health_check(lab):
    plain = {"Host": "keylore.example.org"}
    assert ask(lab, "GET", "/sign-in/", plain).headers["Location"] == f"{PUBLIC}/sign-in/"
    assert ask(lab, "GET", "/healthz", {}).status_code == 200


def test_another_host_name_is_refused(lab):
    headers = FORWARDED | {"Host": "other.example.org"}
    assert ask(lab, "GET", "/sign-in/", headers).status_code == 400
