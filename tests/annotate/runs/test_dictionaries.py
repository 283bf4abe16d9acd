"""A dictionary, from the form or the API to a study, its exports and a backup."""

import io
import shutil
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.exports.backup.making import make_backup
from annotate.exports.importing import import_file
from annotate.runs import corpora, probes
from annotate.runs.dictionaries import confine_dictionary
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Job, Queue, Run
from annotate.runs.queueing import queue_job
from annotate.runs.stores import read_result
from annotate.studies.models import Study
from mining.errors import UserError
from tests.annotate.exports.conftest import exported, rows_of
from tests.support import studies
from tests.support.dictionaries import saelens_dictionary, sparsify_dictionary, weights
from tests.support.tiny import tiny_model, tiny_sentences


def zipped(folder, name="mine.zip"):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return SimpleUploadedFile(name, out.getvalue())


def loose(folder):
    return [SimpleUploadedFile(path.name, path.read_bytes()) for path in folder.iterdir()]


def mined_from_an_upload(allowed, client):
    """Of its 96 features, some are common, some rare and some dead."""
    (allowed / "corpus.txt").write_text("\n".join(tiny_sentences(50)), encoding="utf-8")
    corpus = corpora.add_files([allowed / "corpus.txt"], options={"split": "lines"})
    sparsify_dictionary(allowed / "sae" / "h.1")
    form = {"model": tiny_model(allowed / "model"), "corpus": corpus.pk, "keys_per_layer": "all"}
    sent = client.post("/runs/new/", form | {"dictionary_files": zipped(allowed / "sae")})
    assert sent.status_code == 302, sent.context["form"].errors
    Labourer(device="cpu").drain()
    return Run.objects.get()


def test_an_upload_reaches_a_study_its_exports_and_a_backup(allowed, admin, pages, api, tmp_path):
    client = pages(admin)
    run = mined_from_an_upload(allowed, client)
    page = client.get(f"/runs/{run.pk}/").text
    assert "In 1 layer," in page
    assert "The explained variance is poor in layer 1" in page

    features = run.keys.filter(decoy="")
    full = {key.index for key in features if key.size == 25}
    assert 0 < len(full) < features.exclude(size=0).count() < 96
    study = studies.study(run, keys_per_layer=96, decoy_share=0.2)
    assert {task.key.index for task in studies.key_tasks(study)} == full
    assert {task.key.size for task in studies.decoy_tasks(study)} == {25}
    for task in study.tasks.all():
        studies.submit(task, admin, studies.pattern())
    client.post(f"/studies/{study.pk}/unblind/")
    methods = client.get(f"/studies/{study.pk}/report/paper/").text
    dead = features.filter(size=0).count()
    assert f"never active on the corpus were left out: {dead} of the 96" in methods
    assert f"active prefixes were left out: {96 - dead - len(full)} of the 96" in methods
    assert "sparse autoencoder mine/h.1/sae.safetensors (96 features, top-k" in methods
    rates = {key.index: key.active_share for key in features if key.index in full}
    rows = [row for row in rows_of(study, "keys") if row["index"] is not None]
    assert {row["index"]: row["active_share"] for row in rows} == pytest.approx(rates)

    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    brought = Study.objects.get(pk=import_file(tmp_path / "study.zip").id).run
    assert (brought.key_space, brought.unit_name) == (run.key_space, "feature")
    asked = {"layer": 1, "index": min(full), "text": "The ship"}
    with pytest.raises(UserError, match="Say where it is"):
        probes.ask(brought, "key_on_text", asked)
    found = {"dictionaries": [str(allowed / "sae")]}
    assert api(admin).patch(f"/api/v1/jobs/{brought.pk}/", found).status_code == 200
    probe = probes.ask(Job.objects.get(pk=brought.pk), "key_on_text", asked)
    values = queue_job("values", source_run=run)
    Labourer(device="cpu").drain()
    Labourer(Queue.PROBES, "cpu").drain()
    assert probes.wait(probe, 0).state == "done"
    assert read_result(Job.objects.get(pk=values.pk))["dictionaries"][0]["layer"] == 1
    assert "feature" in client.get(f"/analyses/{values.pk}/").context["finding"]

    assert make_backup(tmp_path / "backup.zip") == []
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert sum("/mine/h.1/" in name for name in backup.namelist()) == 2


@pytest.fixture
def send(api, admin, corpus, model_folder, toy):
    body = {"model": str(model_folder(n_embd=32)), "corpus": corpus.pk}
    return lambda **more: api(admin).post("/api/v1/runs/", body | more, format="multipart")


def test_a_folder_and_an_upload_of_it_are_one_dictionary(send, allowed):
    folder = sparsify_dictionary(allowed / "h.1.mlp")
    answers = [
        send(dictionaries=[str(folder)]),
        send(dictionary_files=loose(folder), dictionary_folder="h.1.mlp"),
        send(dictionary_files=[zipped(folder, "h.1.mlp.zip")]),
    ]
    assert [answer.status_code for answer in answers] == [201] * 3
    (unit,) = {answer.json()["unit"] for answer in answers}
    assert unit.startswith("feature:")


def test_what_is_refused_leaves_no_job_and_no_file(send, allowed, tmp_path, settings):
    narrow = saelens_dictionary(allowed / "narrow", tensors=weights(width=16))
    outside = shutil.copytree(narrow, tmp_path / "outside")
    for message, given in {
        "outside the folders": {"dictionaries": [str(outside)]},
        "its width is 16": {"dictionary_files": loose(narrow)},
        "Pickled weights": {"dictionary_files": [SimpleUploadedFile("ae.pt", b"x")]},
        "zip is damaged": {"dictionary_files": [SimpleUploadedFile("a.zip", b"x")]},
        "“the upload” is not a place": {
            "dictionary_files": loose(sparsify_dictionary(allowed / "s"))
        },
    }.items():
        answer = send(**given)
        assert (answer.status_code, message in str(answer.json())) == (400, True), answer.json()
    assert not Job.objects.exists()
    assert not list((settings.KEYLORE_FILES / "dictionaries").iterdir())


def test_a_link_to_a_folder_must_stay_in_the_allowed_ones(settings, tmp_path):
    settings.KEYLORE_ALLOWED_PATHS = [allowed := tmp_path.resolve() / "allowed"]
    for folder in (allowed / "set", allowed / "one", tmp_path / "outside"):
        folder.mkdir(parents=True)
    (allowed / "set/layers.0").symlink_to(allowed / "one")
    assert confine_dictionary("set") == str(allowed / "set")
    (allowed / "one/further").symlink_to(tmp_path / "outside")
    with pytest.raises(UserError, match="is outside the folders"):
        confine_dictionary("set")
