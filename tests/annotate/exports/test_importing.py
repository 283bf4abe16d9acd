import gzip
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.runs.models import Job, Run
from mining.corpus import limits
from tests.annotate.analyses import memory_results
from tests.annotate.exports.conftest import exported
from tests.annotate.exports.made_up import write_run
from tests.support.browser import serious_findings


@pytest.fixture
def run_file(tmp_path):
    return write_run(tmp_path / "run.jsonl")


def upload(content, name="mine.dat"):
    return {"file": SimpleUploadedFile(name, content)}


def test_a_run_goes_in_and_comes_out(db, keylore, run_file):
    result = keylore("import", run_file, "--name", "From the cluster")
    run = Run.objects.get()
    assert f"Imported run {run.pk}, “From the cluster”" in result.stdout
    assert (run.model, run.keys.filter(decoy="").count()) == ("tests/made-up", 4)
    out, given = keylore("export", "--job", run.pk).stdout_bytes, run_file.read_bytes()
    assert out.splitlines()[1:] == given.splitlines()[1:]
    assert json.loads(given.splitlines()[0]).items() <= json.loads(out.splitlines()[0]).items()


def test_an_analysis_exports_alike_from_the_command_and_the_api(researcher, api, keylore, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(memory_results.ablation()), encoding="utf-8")
    assert "Imported analysis" in keylore("import", tmp_path / "in.json").stdout
    job = Job.objects.get()

    def served(route):
        return api(researcher).get(f"/api/v1/analyses/{job.pk}/{route}/")

    keylore("export", "--job", job.pk, "--out", tmp_path / "out.json")
    assert (tmp_path / "out.json").read_bytes() == served("result").getvalue()
    assert json.loads((tmp_path / "out.json").read_bytes()) == memory_results.ablation()
    name = served("report").json()["figures"][0]["name"]
    table = keylore("export", "--job", job.pk, "--table", name).stdout_bytes
    assert table == served(f"figures/{name}/csv").content
    assert f"{name} (svg, png, csv)" in keylore("export", "--job", job.pk, "--format=csv").stderr


@pytest.mark.parametrize("kept_in_memory", [10**7, 0])
def test_the_page_and_the_api_tell_a_file_by_its_content(
    study, admin, pages, api, run_file, settings, kept_in_memory
):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = kept_in_memory
    response = pages(admin).post("/import/", upload(gzip.compress(run_file.read_bytes())))
    assert (
        response.url == Run.objects.latest("id").get_absolute_url() != study.run.get_absolute_url()
    )
    body = upload(exported(study, "archive")) | {"name": "A copy"}
    made = api(admin).post("/api/v1/imports/", body, format="multipart").json()
    assert (made["kind"], made["name"]) == ("study", "A copy")
    assert made["page"] == f"/studies/{made['id']}/" and made["id"] != study.pk


def test_a_refusal_names_the_file_and_keeps_the_form(admin, pages, api, run_file, monkeypatch):
    for content, message in [
        (b"item,annotator,label\n", "mine.dat is not a file that Keylore imports"),
        (bytes(range(256)), "mine.dat is not a file that Keylore imports"),
        (run_file.read_bytes()[:-200], "mine.dat cannot be read as a mined run"),
        (b"PK and no more", "mine.dat is damaged"),
    ]:
        page = pages(admin).post("/import/", upload(content) | {"name": "Typed"}).text
        assert message in page and 'value="Typed"' in page
        response = api(admin).post("/api/v1/imports/", upload(content), format="multipart")
        assert response.status_code == 400 and message in response.json()["detail"]
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 10)
    assert "on the server" in pages(admin).post("/import/", upload(run_file.read_bytes())).text
    assert not Job.objects.exists()


@pytest.mark.browser
def test_exporting_and_importing_in_a_browser(live_server, study, admin, new_page, tmp_path):
    from annotate.studies.blinding import unblind

    unblind(admin, [study])
    page = new_page(live_server.url, admin.username)
    page.goto(f"/studies/{study.pk}/export/")
    assert serious_findings(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the Study archive").click()
    download.value.save_as(tmp_path / "saved.zip")
    assert (tmp_path / "saved.zip").read_bytes() == exported(study, "archive")
    page.goto("/import/")
    assert serious_findings(page) == []
    page.get_by_label("File").set_input_files(tmp_path / "saved.zip")
    page.get_by_role("button", name="Import").click()
    page.get_by_text(f"Imported the study “{study.name}”").wait_for()
