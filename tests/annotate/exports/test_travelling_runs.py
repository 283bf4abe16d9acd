"""A run that was mined on another machine, where its model was somewhere else."""

import shutil

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.runs import probes
from annotate.runs.corpora import add_corpus
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Job, Queue, Run
from annotate.runs.queueing import queue_job
from annotate.runs.stores import open_store
from annotate.storage import files
from annotate.studies.blinding import unblind
from annotate.studies.setup import create_study
from mining.models.spec import ModelSpec
from mining.triggers import keys
from mining.triggers.runfile import write_run_file
from tests.annotate.exports.conftest import exported, rows_of
from tests.mining.triggers.runs import mine
from tests.mining.triggers.tables import edited
from tests.support.tiny import tiny_model, tiny_sentences

ASKED = {"layer": 0, "index": 1, "text": "The ship"}
FROM_THE_HUB = {"model": "lab/tiny", "revision": "c" * 40}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """All keys in bfloat16, ten a layer rescored, from a folder that has since moved to `here`."""
    folder = tmp_path_factory.mktemp("cluster")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keys, "STUDIED_A_LAYER", 10)
        model = tiny_model(folder / "there")
        mine(folder, model, tiny_sentences(40), keys_per_layer="all", dtype="bfloat16")
    write_run_file(next(folder.glob("*/store")), folder / "run.keylore")
    shutil.move(folder / "there", folder / "here")
    tiny_model(folder / "other", seed=1)
    return folder


def with_header(cluster, folder, **fields):
    return edited(cluster / "run.keylore", folder / "run.keylore", header=lambda old: old | fields)


def answer_from(job):
    probe = probes.ask(job, "key_on_text", ASKED)
    Labourer(Queue.PROBES, "cpu").drain()
    return probes.answer_of(probes.wait(probe, 0))


@pytest.mark.slow
@pytest.mark.parametrize("header", [{}, FROM_THE_HUB], ids=["from a folder", "from the Hub"])
def test_probes_and_analyses_use_the_model_named_on_import(db, keylore, cluster, tmp_path, header):
    result = keylore(
        "import", with_header(cluster, tmp_path, **header), "--model", cluster / "here"
    )
    run = Run.objects.get()
    assert (result.exit_code, run.model) == (0, header.get("model", str(cluster / "there")))

    assert answer_from(run)["tokens"]
    corpus = add_corpus(uploads=[SimpleUploadedFile("tales.txt", b"The ship sailed.")])
    analyses = [
        queue_job("ablation", source_run=run, options={"max_keys": 1, "max_triggers": 2}),
        queue_job("composition", model=ModelSpec(run.local_model), corpus=corpus),
    ]
    Labourer(device="cpu").drain()
    for job in Job.objects.filter(pk__in=[each.pk for each in analyses]):
        assert (job.state, job.error, job.key_space) == ("done", "", run.key_space)


@pytest.mark.parametrize("header", [{}, FROM_THE_HUB, {"weights_fingerprint": None}])
def test_other_weights_are_refused_and_nothing_is_imported(db, keylore, cluster, tmp_path, header):
    file = with_header(cluster, tmp_path, **header)
    assert (
        "does not have the weights" in keylore("import", file, "--model", cluster / "other").stderr
    )
    assert not Job._base_manager.exists()
    assert not list(files.path_of("results").iterdir())


def test_weights_that_cannot_be_compared_are_taken_with_a_warning(db, keylore, cluster, tmp_path):
    file = with_header(cluster, tmp_path, weights_fingerprint=None, **FROM_THE_HUB)
    assert "could not be checked" in keylore("import", file, "--model", cluster / "here").stderr
    deeper = tiny_model(tmp_path / "deeper", n_layer=3)
    assert "has 3 layers" in keylore("import", file, "--model", deeper).stderr

    job = queue_job("ablation", source_run=Run.objects.get(), options={"max_keys": 1})
    Labourer(device="cpu").drain()
    assert Job.objects.get(pk=job.pk).is_done


def test_a_browser_and_the_api_name_a_model_only_in_open_folders(
    admin, pages, api, cluster, settings
):
    def upload():
        file = SimpleUploadedFile("run.keylore", (cluster / "run.keylore").read_bytes())
        return {"file": file, "model": str(cluster / "here")}

    assert "KEYLORE_ALLOWED_PATHS" in pages(admin).post("/import/", upload()).text
    settings.KEYLORE_ALLOWED_PATHS = [cluster]
    pages(admin).post("/import/", upload())
    made = api(admin).post("/api/v1/imports/", upload(), format="multipart").json()
    assert [run.local_model for run in Run.objects.all()] == [str(cluster / "here")] * 2

    Run.objects.update(local_model="", local_revision="")
    route = f"/api/v1/runs/{made['id']}/"
    assert api(admin).patch(route, {"local_model": "other"}, format="json").status_code == 400
    changed = api(admin).patch(route, {"local_model": "here"}, format="json").json()
    assert changed["local_model"] == str(cluster / "here")
    other = Run.objects.get(local_model="")
    page = pages(admin).post(f"/jobs/{other.pk}/model/", {"local_model": "here"}, follow=True)
    assert "Its model is here as" in page.text


def test_a_run_comes_out_as_it_went_in(researcher, pages, api, keylore, cluster, tmp_path):
    keylore("import", cluster / "run.keylore")
    run = Run.objects.get()
    keylore("export", "--job", run.pk, "--out", tmp_path / "out.keylore")
    copies = [
        keylore("export", "--job", run.pk, "--format", "keylore").stdout_bytes,
        pages(researcher).get(f"/runs/{run.pk}/download/").getvalue(),
        api(researcher).get(f"/api/v1/runs/{run.pk}/export/").getvalue(),
    ]
    assert copies == [(tmp_path / "out.keylore").read_bytes()] * 3
    keylore("import", tmp_path / "out.keylore")
    first, second = (open_store(each) for each in Run.objects.all())
    assert (first.header, first.key(1, 7)) == (second.header, second.key(1, 7))


def test_a_study_draws_rescored_keys_first_and_precision_is_shown(
    admin, pages, api, keylore, cluster, tmp_path
):
    keylore("import", cluster / "run.keylore")
    run = Run.objects.get()
    study = create_study(run=run, name="Mixed", keys_per_layer=11, decoy_share=0, by=admin)
    unblind(admin, [study])
    drawn = set(study.tasks.exclude(key=None).values_list("key", flat=True))
    rescored = run.keys.filter(decoy="", scored_in="float32")
    alive = {key.pk for key in rescored if not key.flags and not key.inactive}
    # The others of the 20 cannot fill their rows with active prefixes.
    assert drawn & {key.pk for key in rescored} == alive
    assert (len(drawn), len(alive) > 10) == (22, True)

    rough = run.keys.filter(pk__in=drawn, scored_in="bfloat16").first()
    shown = {(row["key"], row["scored_in"]) for row in rows_of(study, "triggers") if row["shown"]}
    assert (f"L{rough.layer}N{rough.index}", "bfloat16") in shown
    assert sum(precision == "float32" for _, precision in shown) == len(alive)
    address = f"runs/{run.pk}/keys/{rough.layer}/{rough.index}/"
    detail = api(admin).get(f"/api/v1/{address}").json()
    assert detail["key"]["scored_in"] == detail["triggers"][0]["scored_in"] == "bfloat16"
    assert "scored in bfloat16" in pages(admin).get(f"/{address}").text

    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    assert keylore("import", tmp_path / "study.zip", "--model", cluster / "other").exit_code == 1
    keylore("import", tmp_path / "study.zip", "--model", cluster / "here")
    copy = Run.objects.exclude(pk=run.pk).get()
    assert copy.local_model == str(cluster / "here")
    assert copy.keys.filter(decoy="", scored_in="float32").count() == 20
