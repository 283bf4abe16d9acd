from statistics import fmean

import pytest
from scipy import stats

from annotate.runs.corpora import add_files
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Job
from annotate.runs.queueing import queue_job
from annotate.runs.stores import read_result
from annotate.studies import blinding
from mining.models.spec import ModelSpec
from tests.annotate.analyses.heads.conftest import MARKUP
from tests.annotate.analyses.heads.reading import drawing_of, marks_of, rows_of
from tests.support import factories, studies
from tests.support.studies import pattern

PAGE, API = "/analyses/profile/", "/api/v1/profile/"


@pytest.fixture
def job(imported, results):
    return imported(results("attention"))


@pytest.fixture
def corpora(db, folder):
    return [add_files([folder / name]) for name in ("trees.conllu", "plain.txt")]


@pytest.fixture
def study(job, annotator):
    """Layer 0 is 20% shallow, and layer 2 is 40% semantic. Layer 1 has no answers."""
    made = studies.study(factories.run(model=job.model, revision=job.revision))
    given = {0: pattern("shallow", range(5)), 2: pattern("semantic", range(10))}
    for task in studies.key_tasks(made):
        if task.key.layer in given:
            studies.submit(task, annotator, given[task.key.layer])
    return made


def profile_of(client, **query):
    [found] = client.get(API, query).json()["profiles"]
    values = {name: [p["value"] for p in curve] for name, curve in found["curves"].items()}
    return {part["name"]: part for part in found["parts"]}, values


def test_the_curves_are_those_of_the_study_and_the_analyses(
    job, study, imported, results, api, researcher
):
    attention, recall = results("attention"), results("recall")
    imported(recall)
    parts, curves = profile_of(api(researcher))
    assert [part["state"] for part in parts.values()] == [
        *("ready", "missing", "missing", "ready", "ready")
    ]
    assert curves["shallow"] == pytest.approx([0.2, None, 0])
    assert curves["semantic"] == pytest.approx([0, None, 0.4])
    for name in ("dependency_alignment", "distance"):
        by_layer = [[h[name] for h in attention["heads"] if h["layer"] == n] for n in range(3)]
        assert curves[name] == pytest.approx(list(map(fmean, by_layer)))
    first, second = recall["relations"]
    weighted = [(3 * a + 2 * b) / 5 for a, b in zip(first["mlps"], second["mlps"], strict=True)]
    assert curves["recall_blocks"] == pytest.approx(weighted, abs=1e-5)
    last = [fact["waterfall"]["attention"][2] for fact in first["facts"] + second["facts"]]
    point = api(researcher).get(API).json()["profiles"][0]["curves"]["recall_heads"][2]
    wanted = stats.ttest_1samp(last, 0).confidence_interval()
    assert list(point.values()) == pytest.approx([fmean(last), wanted.low, wanted.high])


def test_a_model_raters_labels_never_enter_the_profile(job, api, researcher):
    study = studies.study(factories.run(model=job.model, revision=job.revision))
    studies.submit(studies.key_tasks(study)[0], factories.user("bot", is_model=True), pattern())
    parts, curves = profile_of(api(researcher))
    assert parts["labels"]["state"] == "waiting"
    assert "shallow" not in curves
    assert not blinding.is_unblinded(researcher, study)


def test_a_blind_rater_gets_the_profile_without_the_labels(study, pages, api, admin):
    studies.assignment(studies.key_tasks(study)[0], admin)
    parts, curves = profile_of(api(admin))
    assert (parts["labels"]["state"], set(curves)) == (
        "hidden",
        {"dependency_alignment", "distance"},
    )
    page = pages(admin).get(PAGE).text
    assert "Shallow patterns" not in page
    assert "?with_labels=yes" in page
    assert f"/studies/{study.pk}/unblind/" in pages(admin).get(f"{PAGE}?with_labels=yes").text
    assert not blinding.is_unblinded(admin, study)
    blinding.unblind(admin, [study])
    assert "shallow" in profile_of(api(admin))[1]


def test_seeing_the_labels_is_recorded(study, pages, researcher):
    assert "Shallow patterns" not in pages(researcher).get(PAGE).text
    assert not blinding.is_unblinded(researcher, study)
    assert "Shallow patterns" in pages(researcher).get(f"{PAGE}?with_labels=yes").text
    assert blinding.is_unblinded(researcher, study)


def test_two_models_of_different_depths_share_one_axis(job, imported, results, pages, researcher):
    other = results("unparsed")
    imported(other, model=f"lab/{MARKUP}", revision="r2", layer_count=2, heads=other["heads"][:8])
    query = {"model": [job.model, f"lab/{MARKUP}"]}
    client = pages(researcher)
    rows = rows_of(client.get(PAGE, query | {"figure": "depth_profile.csv"}))
    assert [(row["Model"], float(row["Relative depth"])) for row in rows] == [
        *(("tiny", 0), ("tiny", 0.5), ("tiny", 1), (MARKUP, 0), (MARKUP, 1))
    ]
    assert [bool(row["Dependency alignment"]) for row in rows] == [True] * 3 + [False] * 2
    picture = client.get(PAGE, query | {"figure": "depth_profile.svg"})
    assert len(marks_of(picture)) == 3 + 3 + 2
    across = {
        mark.get("aria-label").partition(":")[0]: mark.get("transform").partition(",")[0]
        for mark in drawing_of(picture).findall(".//{*}path[@aria-label]")
    }
    deepest = across["Attention distance, tiny, layer 2"]
    assert deepest == across[f"Attention distance, {MARKUP}, layer 1"]
    assert deepest != across["Attention distance, tiny, layer 1"]
    assert client.get(PAGE, query | {"figure": "depth_profile.png"}).content[:4] == b"\x89PNG"
    page = client.get(PAGE, query).text
    assert "For attention, the two models read different text" in page
    assert "<img src=x" not in page


def test_two_revisions_of_a_model_are_never_mixed(job, imported, results, api, researcher):
    imported(results("recall"), revision="step1000")
    assert set(profile_of(api(researcher), model=job.model)[1]) == {"recall_heads", "recall_blocks"}
    older = profile_of(api(researcher), model=f"{job.model}@{job.revision}")[1]
    assert set(older) == {"dependency_alignment", "distance"}


def test_the_newest_result_is_used_unless_another_is_named(job, imported, results, api, researcher):
    newer = imported(results("unparsed"))
    part = profile_of(api(researcher))[0]["attention"]
    assert (part["job"], part["state"]) == (newer.pk, "partial")
    assert profile_of(api(researcher), job=job.pk)[0]["attention"]["state"] == "ready"
    Job.objects.filter(pk=newer.pk).update(archived=True)
    assert profile_of(api(researcher))[0]["attention"]["job"] == job.pk
    assert api(researcher).get(API, {"job": newer.pk}).status_code == 400


def test_one_button_completes_the_profile(job, corpora, pages, api, admin, monkeypatch):
    monkeypatch.setattr("annotate.runs.engine.worker._step_aside", lambda _: None)
    Job.objects.update(kind="ablation")
    for _ in range(2):
        page = pages(admin).post(f"{PAGE}queue/", {"model": job.model}, follow=True)
    assert "Nothing was left to queue" in page.text
    queued = {each.kind: each for each in Job.objects.filter(state__in=Job.ACTIVE)}
    assert Job.objects.count() == 1 + len(queued)
    treebank, text = corpora
    assert [queued[kind].corpus for kind in ("attention", "values", "composition")] == [
        *(treebank, text, text)
    ]
    assert profile_of(api(admin))[0]["values"]["state"] == "waiting"

    # A model with random weights knows no facts, and the profile passes that on.
    Job.objects.filter(kind="recall").update(state="failed", error="It knows none of them.")
    Labourer(device="cpu").drain()
    parts, curves = profile_of(api(admin))
    assert (parts["recall"]["state"], parts["recall"]["note"]) == (
        "missing",
        "It knows none of them.",
    )
    for name, kind, field in (
        ("value_agreement", "values", "agreement"),
        ("refinement", "composition", "residual_matches_output"),
    ):
        layers = read_result(Job.objects.get(kind=kind))["layers"]
        assert curves[name] == [layer[field] for layer in layers]


@pytest.mark.parametrize(("keys", "reused"), [("all", True), ("10", False)])
def test_values_reuses_only_a_run_of_all_keys(job, corpora, api, admin, keys, reused):
    options = {"keys_per_layer": keys}
    run = queue_job("mine", model=ModelSpec(job.model), corpus=corpora[0], options=options)
    [made] = api(admin).post(f"{API}queue/", {"model": job.model, "kinds": ["values"]}).json()
    values = Job.objects.get(pk=made["id"])
    assert (values.source_run_id == run.pk, values.corpus) == (reused, corpora[0])
    assert values.source_run.options["keys_per_layer"] == "all"


def test_with_no_corpus_nothing_is_queued(job, pages, admin):
    page = pages(admin).post(f"{PAGE}queue/", {"model": job.model}, follow=True)
    assert "There is no corpus" in page.text
    assert Job.objects.count() == 1


def test_results_of_no_known_revision_are_not_added_to(imported, results, corpora, api, admin):
    job = imported(results("attention"), revision=None)
    answer = api(admin).post(f"{API}queue/", {"model": job.model})
    assert (answer.status_code, Job.objects.count()) == (400, 1)
    assert "name no revision" in answer.json()["detail"]


def test_researchers_read_and_only_admins_queue(job, corpora, pages, api, researcher, annotator):
    assert pages(annotator).get(PAGE).status_code == api(annotator).get(API).status_code == 403
    assert "An admin can queue it" in pages(researcher).get(PAGE).text
    assert pages(researcher).post(f"{PAGE}queue/", {"model": job.model}).status_code == 403
    assert api(researcher).post(f"{API}queue/", {"model": job.model}).status_code == 403


def test_an_empty_installation_and_bad_queries_get_a_message(pages, api, admin):
    assert "No model has been mined or analysed yet" in pages(admin).get(PAGE).text
    factories.run()
    assert "Nothing can be drawn yet" in pages(admin).get(PAGE).text
    assert api(admin).get(API, {"figure": "depth_profile.svg"}).status_code == 404
    for query in ({"model": "nobody/none"}, {"model": ["a", "b", "c"]}, {"study": 9}, {"job": "x"}):
        assert api(admin).get(API, query).status_code == 400
