"""Whoever refuses a request to the API, the answer is JSON."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.studies import setup
from tests.support import factories


def detail(response, status):
    assert (response.status_code, response["Content-Type"]) == (status, "application/json")
    assert response.get("Content-Length") in (None, str(len(response.content)))
    return response.json()["detail"]


def test_requests_that_django_refuses(admin, api):
    client = api(admin)
    large = client.post("/api/v1/studies/", {"name": "x" * 3 * 2**20})
    assert "2.5 MB at most" in detail(large, 400)
    fields = {f"field{n}": "" for n in range(1001)}
    assert "1,000 fields" in detail(client.get("/api/v1/studies/", fields), 400)
    files = {"files": [SimpleUploadedFile(f"{n}.txt", b"A line.") for n in range(101)]}
    assert "100 files" in detail(client.post("/api/v1/corpora/", files, format="multipart"), 400)
    assert "/api/docs/" in detail(client.get("/api/v1/nothing/"), 404)
    stranger = client.get("/api/v1/studies/", HTTP_HOST="unlisted.invalid")
    assert "KEYLORE_PUBLIC_URL" in detail(stranger, 400)


def test_a_fault_in_the_server(admin, api, monkeypatch):
    monkeypatch.setattr(setup, "create_study", lambda **_: 1 / 0)
    client = api(admin)
    client.raise_request_exception = False
    response = client.post("/api/v1/studies/", {"run": factories.run(layers=1, keys=1).pk})
    assert "Its log says" in detail(response, 500)


@pytest.mark.parametrize("charset", ["utf-8", "utf-16"])
@pytest.mark.parametrize("depth", [65, 500_000])
def test_a_body_that_nests_too_deep(admin, api, depth, charset):
    body = ("[" * depth + "]" * depth).encode(charset)
    kind = f"application/json; charset={charset}"
    response = api(admin).generic("POST", "/api/v1/runs/", body, content_type=kind)
    assert detail(response, 400) == "The request nests lists and objects more than 64 deep."


def test_a_page_is_still_refused_with_a_page_that_names_the_limit(admin, pages):
    response = pages(admin).post("/studies/new/", {"name": "x" * 3 * 2**20})
    assert response.status_code == 400 and "<h1>" in response.text and "2.5 MB" in response.text
