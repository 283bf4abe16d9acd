"""Input far past a limit is refused by name, in little memory, wherever it comes in."""

import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.exports.packages import write_package
from annotate.runs.models import Job
from mining.analyses.recall.facts import read_facts
from mining.arrays import MAGIC
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.errors import UserError
from tests.annotate.exports.made_up import write_run
from tests.support import factories, studies
from tests.support.caps import memory_cap
from tests.support.raters import Rater

LISTS = "[" * 200_000 + "]" * 200_000
OBJECTS = '{"a":' * 200_000 + "0" + "}" * 200_000
TOO_DEEP = "more than 64 deep"


def archive_with(name, content):
    out = io.BytesIO()
    with write_package(out, {"format": "keylore.study", "version": 1}) as package:
        package.add(name, [content])
    return out.getvalue()


def deep_manifest():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("manifest.json", LISTS)
    return out.getvalue()


def test_the_cap_bites():
    with memory_cap(100), pytest.raises(MemoryError):
        bytearray(200 * 2**20)


def test_imports(admin, api, tmp_path):
    client = api(admin)
    client.get("/api/v1/runs/")
    for content in [
        f'{{"format": "keylore.triggers", "version": 1, "options": {OBJECTS}}}\n'.encode(),
        write_run(tmp_path / "run.jsonl").read_bytes() + OBJECTS.encode(),
        f'{{"format": "keylore.analysis", "options": {LISTS}}}'.encode(),
        archive_with("people.jsonl", OBJECTS.encode()),
        archive_with("triggers.store", MAGIC + LISTS.encode()),
        deep_manifest(),
    ]:
        body = {"file": SimpleUploadedFile("deep", content)}
        with memory_cap(100):
            response = client.post("/api/v1/imports/", body, format="multipart")
        assert response.status_code == 400 and TOO_DEEP in response.json()["detail"], content[:70]
    assert not Job._base_manager.exists()


@pytest.mark.parametrize("deep", [LISTS, OBJECTS], ids=["lists", "objects"])
def test_corpora_and_facts(deep, admin, api, tmp_path):
    (tmp_path / "deep.json").write_text(deep, encoding="utf-8")
    lines = f'{{"text": "One."}}\n{deep}\n{{"text": "Two."}}\n'
    (tmp_path / "deep.jsonl").write_text(lines, encoding="utf-8")
    client, summary = api(admin), CorpusSummary()
    client.post("/api/v1/corpora/", {"files": SimpleUploadedFile("a.json", b'["A"]')}, "multipart")
    with memory_cap(100):
        upload = {"files": SimpleUploadedFile("deep.json", deep.encode())}
        assert TOO_DEEP in client.post("/api/v1/corpora/", upload, format="multipart").text
        with pytest.raises(UserError, match=TOO_DEEP):
            list(read_sentences([tmp_path / "deep.json"], CorpusOptions(), CorpusSummary()))
        with pytest.raises(UserError, match=TOO_DEEP):
            read_facts([str(tmp_path / "deep.json")])
        found = read_sentences([tmp_path / "deep.jsonl"], CorpusOptions(), summary)
        assert [sentence.text for sentence in found] == ["One.", "Two."]
    assert TOO_DEEP in repr(vars(summary))


def test_an_answer_as_large_as_a_request_may_be(annotator, api):
    study = studies.study(factories.run(layers=1, keys=1))
    rater = Rater(api(annotator), study, annotator)
    sheet = rater.claim()
    with memory_cap(100):
        assert "100 patterns at most" in rater.submit(sheet, *[{}] * 800_000).text
        assert "no more than 1000" in rater.save(sheet, {"rows": [""] * 800_000}).text
