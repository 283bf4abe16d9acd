"""No option is dropped, or replaced by its default, in silence."""

import pytest

from annotate.studies import blinding
from annotate.studies.models import Study
from tests.support import factories, studies

HEADER = "Keylore-Ignored"


@pytest.fixture
def study(admin):
    made = studies.study()
    blinding.unblind(admin, [made])
    return made


def test_a_wrong_value_or_a_misspelt_name_is_refused(study, admin, pages):
    client, here = pages(admin), f"/studies/{study.pk}"
    refused = {
        "/studies/?page=two": "page",
        "/studies/?archived=maybe": "maybe",
        "/analyses/?kind=nonsense": "Choose from ablation, values",
        f"{here}/report/?topic=deep": "Choose from shallow, semantic",
        f"/api/v1{here}/export/?format=xls": "Choose from csv, jsonl",
        "/runs/?archived=maybe": "maybe",
        f"{here}/adjudicate/?show=all": "waiting, adjudicated, skipped",
        f"{here}/guideline/?version=7": "no version “7”",
        f"{here}/export/?names=maybe": "maybe",
        f"{here}/report/?anwsers=models": "Did you mean “answers”?",
        f"/api/v1{here}/export/?format=csv&tabel=keys": "table",
        "/api/v1/jobs/?status=failed": "state",
        "/api/v1/jobs/?archived=maybe": "maybe",
        "/api/v1/jobs/?page_size=0": "page_size",
    }
    for address, cause in refused.items():
        response = client.get(address)
        assert (response.status_code, cause in response.text) == (400, True), address


def test_no_means_no(study, admin, pages):
    studies.submit(studies.key_tasks(study)[0], factories.user("ada"))
    client = pages(admin)
    assert study.name in client.get("/studies/?archived=0").text
    assert client.get("/api/v1/jobs/?archived=yes").json()["count"] == 0
    for word, named in (("no", False), ("0", False), ("yes", True)):
        address = f"/studies/{study.pk}/export/download/?format=jsonl&names={word}"
        assert (b'"ada"' in client.get(address).getvalue()) is named


def test_an_option_with_no_effect_is_pointed_out(study, admin, pages):
    client = pages(admin)
    assert "no use of “<bdi>&lt;b&gt;</bdi>”" in client.get("/studies/?<b>=1").text
    assert client.get("/api/v1/jobs/?colour=red&state=done")[HEADER] == "colour"
    assert HEADER not in client.get("/api/v1/jobs/?state=done&page=1&page_size=5")
    assert "no page 9" in client.get("/studies/?page=9").text
    assert "asked for “<bdi>999</bdi>”" in client.get("/studies/new/?run=999").text
    assert "asked for" not in client.get(f"/studies/new/?run={study.run_id}").text


def test_a_body_is_read_before_anything_is_made(study, admin, api):
    client, body = api(admin), {"run": study.run_id}
    response = client.post("/api/v1/studies/", body | {"decoys_share": 0.5})
    assert response.data["detail"].endswith("Did you mean “decoy_share”?")
    assert Study.objects.count() == 1
    response = client.post("/api/v1/studies/", body | {"funder": "x"})
    assert (response.status_code, response[HEADER]) == (201, "funder")

    pattern = studies.pattern() | {"bases": "topic"}
    del pattern["basis"]
    key = {"prefixes": ["a", "b", "c"], "answer": [pattern]}
    response = client.post(f"/api/v1/studies/{study.pk}/practice-keys/", key)
    assert "“basis”" in response.data["detail"]


def test_a_script_may_send_back_what_it_was_sent(study, admin, api):
    client, address = api(admin), f"/api/v1/studies/{study.pk}/"
    assert client.patch(address, client.get(address).json() | {"name": "New"}).status_code == 200
