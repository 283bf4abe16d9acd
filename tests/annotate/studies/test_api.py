import pytest

from tests.support import factories, studies
from tests.support.studies import pattern

ROOT = "/api/v1/studies/"


def test_making_and_running_a_study(admin, annotator, api):
    client, run = api(admin), factories.run()
    body = {"run": run.pk, "keys_per_layer": 2, "members": [annotator.pk], "decoy_share": 0.25}
    made = client.post(ROOT, body)
    assert made.status_code == 201
    assert (made.data["practice"], made.data["open_to_all"]) == (True, True)
    url = f"{ROOT}{made.data['id']}/"
    assert client.post(f"{url}unblind/").status_code == 204
    assert client.get(f"{url}tasks/?is_decoy=true").data["count"] == 2
    assert client.post(f"{url}keys/", {"layers": [2]}).data == {"added": 2}
    assert client.get(f"{url}tasks/?is_decoy=false&layer=2").data["count"] == 4
    assert client.patch(url, {"state": "paused"}).data["state"] == "paused"
    assert client.get(f"{ROOT}?state=open").data["count"] == 0
    progress = client.get(f"{url}progress/").data
    assert (progress["tasks"], progress["answers_wanted"]) == (11, 22)
    assert [rater["username"] for rater in progress["raters"]] == ["annotator1"]


@pytest.mark.parametrize(
    "fault",
    [
        {"run": 10**30},
        {"annotators_per_key": 0},
        {"decoy_share": "nan"},
        {"keys": [[0]]},
        {"layers": [10**30]},
        {"name": "a\0b"},
        {"basis_rule": {"topic": "deep"}},
    ],
)
def test_bad_input_is_a_400(admin, api, fault):
    run = factories.run(layers=1, keys=1)
    assert api(admin).post(ROOT, {"run": run.pk} | fault).status_code == 400


def test_members(study, admin, researcher, api):
    client, url = api(admin), f"{ROOT}{study.pk}/members/"
    added = client.post(url, {"user": factories.user("model1", is_model=True).pk}).data
    assert (added["pseudonym"], added["is_model"]) == ("model-1", True)
    assert api(researcher).get(url).data["results"][0]["pseudonym"] is None
    other = studies.study(study.run)
    assert client.delete(f"{ROOT}{other.pk}/members/{added['id']}/").status_code == 404
    assert client.delete(f"{url}{added['id']}/").status_code == 204
    assert client.get(f"{url}?active=true").data["count"] == 0
    gone = factories.user("annotator9", is_active=False)
    assert "deactivated" in client.post(url, {"user": gone.pk}).data["detail"]


def test_guidelines(study, admin, api):
    client, url = api(admin), f"{ROOT}{study.pk}/guidelines/"
    assert client.post(url, {"text": "New"}).data["version"] == 2
    assert [each["version"] for each in client.get(url).data["results"]] == [2, 1]
    assert client.post(url, {"text": "Stale", "replaces": 1}).status_code == 409
    assert client.post(url, {"text": "Newer", "replaces": 2}).data["version"] == 3


def test_practice_keys(study, admin, api):
    client, url = api(admin), f"{ROOT}{study.pk}/practice-keys/"
    body = {"prefixes": ["a b", "c b", "d b", "e"], "answer": [pattern(ranks=[0, 1, 4])]}
    assert "not among the 4 shown" in client.post(url, body).data["detail"]
    made = client.post(url, body | {"answer": [pattern(basis="topic")]}).data
    assert (made["answer"][0]["kind"], made["model_labelled"]) == ("semantic", False)
    assert study.tasks.filter(practice=made["id"]).exists()
    assert client.delete(f"{url}{made['id']}/").status_code == 204
    assert client.get(f"{url}?active=true").data["count"] == 3
