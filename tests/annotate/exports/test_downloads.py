import io
import zipfile

import pytest

from annotate.studies.blinding import unblind
from annotate.studies.members import add_members
from tests.annotate.exports.conftest import exported
from tests.support import studies


def both(pages, api, user, study, **query):
    return (
        pages(user).get(f"/studies/{study.pk}/export/download/", query),
        api(user).get(f"/api/v1/studies/{study.pk}/export/", query, HTTP_ACCEPT="text/csv"),
    )


@pytest.mark.parametrize(
    "query",
    [
        {"format": "csv"},
        {"format": "jsonl", "table": "patterns"},
        {"format": "parquet", "table": "triggers"},
        {"format": "csv", "table": "all"},
        {"format": "huggingface"},
        {"format": "archive"},
    ],
    ids=lambda query: "-".join(query.values()),
)
def test_page_api_and_command_give_the_same_bytes(
    study, researcher, pages, api, keylore, tmp_path, query
):
    page, route = (each.getvalue() for each in both(pages, api, researcher, study, **query))
    flags = [f"--{name}={value}" for name, value in query.items()]
    keylore("export", study.name, *flags, "--out", tmp_path / "out.zip")
    printed = keylore("export", study.pk, *flags).stdout_bytes
    assert len(page) > 1000
    assert page == route == printed == (tmp_path / "out.zip").read_bytes()


def test_a_folder_holds_what_its_zip_does(study, keylore, tmp_path):
    out = tmp_path / "set"
    keylore("export", study.pk, "--format", "huggingface", "--out", out)
    written = {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}
    with zipfile.ZipFile(io.BytesIO(exported(study, "huggingface"))) as zipped:
        assert written == {name: zipped.read(name) for name in zipped.namelist()}
    assert "is in use" in keylore("export", study.pk, "--format=huggingface", "--out", out).stderr


def test_who_may_download(study, admin, researcher, annotator, pages, api):
    def statuses(user, **query):
        return {each.status_code for each in both(pages, api, user, study, format="csv", **query)}

    assert statuses(annotator) == statuses(researcher, names="true") == {403}
    add_members(study, [admin])
    assert statuses(admin) == {403}
    unblind(admin, [study])
    for response in both(pages, api, admin, study, format="csv", names="true"):
        assert b"first.person" in response.getvalue()
    for response in both(pages, api, admin, study, format="csv", names="false"):
        assert b"first.person" not in response.getvalue()


def test_an_archive_is_kept_from_a_rater_of_the_runs_other_study(study, researcher, pages, api):
    studies.study(study.run, [researcher])
    assert {r.status_code for r in both(pages, api, researcher, study, format="archive")} == {403}


def test_a_wrong_request_is_explained(study, researcher, pages, api):
    for query in ({}, {"format": "xls"}, {"format": "archive", "table": "keys"}):
        assert {each.status_code for each in both(pages, api, researcher, study, **query)} == {400}


def test_a_table_alone_comes_as_csv_from_the_api(study, researcher, api):
    response = api(researcher).get(f"/api/v1/studies/{study.pk}/export/?table=responses")
    assert response.getvalue() == exported(study, "csv", "responses")


def test_the_command_names_a_mistake_and_writes_nothing(study, keylore, tmp_path):
    for words, message in [
        (["nothing", "--format=csv"], f"The studies are: {study.pk} (“Labels"),
        ([study.pk], "Choose a --format"),
        ([study.pk, "--format=xls"], "Choose from csv, jsonl"),
        ([study.pk, "--format=csv", "--table=x"], "Choose from labels, patterns"),
        (["--job=999999"], "no run or analysis 999999"),
        ([f"--job={study.run_id}", "--format=csv"], "exported whole"),
        ([], "either a STUDY or a --job"),
    ]:
        result = keylore("export", *words, "--out", tmp_path / "out" / "file")
        assert result.exit_code and message in result.stderr
    study.run.result.delete(save=False)
    result = keylore("export", study.pk, "--format=archive", "--out", tmp_path / "out" / "file")
    assert "missing from the file store" in result.stderr
    assert not list(tmp_path.glob("out/*"))


def test_a_studys_name_cannot_reach_a_header(study, researcher, pages):
    study.name = 'Étude "1"\r\nSet-Cookie: x/../中'
    study.save()
    response = pages(researcher).get(f"/studies/{study.pk}/export/download/?format=csv")
    assert (
        response["Content-Disposition"] == 'attachment; filename="etude-1-set-cookie-x-labels.csv"'
    )
    assert response.getvalue()


def test_an_export_stops_once_its_client_has_left(study, researcher, api, monkeypatch):
    monkeypatch.setattr("annotate.exports.meter.ROWS_AT_ONCE", 10)
    gone = iter([False, False, True])
    route = f"/api/v1/studies/{study.pk}/export/?format=csv"
    response = api(researcher).get(route, **{"waitress.client_disconnected": gone.__next__})
    assert response.json() == {"detail": "The download was abandoned."}
