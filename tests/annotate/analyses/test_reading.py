"""What all analyses share: the list, who may read a result, and its downloads."""

import json
from html import escape
from importlib import import_module

import pytest
from django.template.loader import get_template
from django.test import Client

from annotate.runs.models import Corpus, Job
from annotate.runs.stores import result_path
from annotate.studies.blinding import is_unblinded, unblind
from mining.catalog import ANALYSES
from tests.annotate.analyses import memory_results
from tests.annotate.analyses.memory_results import MARKUP, imported
from tests.support import factories, studies


@pytest.fixture
def job(db, tmp_path):
    return imported(tmp_path, memory_results.values())


def routes(job):
    """Every way to a result."""
    page, api = f"/analyses/{job.pk}/", f"/api/v1/analyses/{job.pk}/"
    return [
        *(page + end for end in ("", "result.json", "?figure=rank.csv", "?table=confident_values")),
        *(api + end for end in ("result/", "report/", "figures/rank/csv/")),
    ]


def statuses(client, addresses):
    return {client.get(address).status_code for address in addresses}


@pytest.mark.parametrize("kind", ANALYSES)
def test_every_analysis_has_a_page_that_says_whether_it_unblinds(kind):
    assert import_module(f"annotate.analyses.pages.{kind}").SHOWS_KEYS in (True, False)
    get_template(f"analyses/{kind}.html")


def test_only_researchers_and_admins_read_analyses(job, pages, admin, researcher, annotator):
    addresses = [*routes(job), "/analyses/", "/api/v1/analyses/", "/api/v1/analyses/kinds/"]
    assert statuses(pages(admin), addresses) == statuses(pages(researcher), addresses) == {200}
    assert statuses(pages(annotator), addresses) == {403}
    assert statuses(Client(), addresses) <= {302, 401, 403}


def test_values_would_show_a_rater_their_keys_layers(job, pages, researcher):
    study = studies.study(members=[researcher])
    assert statuses(pages(researcher), routes(job)) == {403}
    assert not is_unblinded(researcher, study)
    unblind(researcher, [study])
    assert statuses(pages(researcher), routes(job)) == {200}


@pytest.mark.parametrize("make", [memory_results.ablation, memory_results.composition])
def test_results_with_no_triggers_leave_a_rater_blind(tmp_path, pages, researcher, make):
    study, job = studies.study(members=[researcher]), imported(tmp_path, make())
    assert statuses(pages(researcher), ["/analyses/", f"/analyses/{job.pk}/"]) == {200}
    assert not is_unblinded(researcher, study)


def test_the_downloaded_file_is_the_one_that_was_imported(job, pages, researcher):
    for address in (f"/analyses/{job.pk}/result.json", f"/api/v1/analyses/{job.pk}/result/"):
        response = pages(researcher).get(address)
        assert json.loads(response.getvalue()) == memory_results.values()
        assert response["Content-Disposition"] == f'attachment; filename="values-{job.pk}.json"'


@pytest.mark.parametrize(
    ("form", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("csv", b"\xef\xbb\xbfLayer")]
)
def test_the_page_and_the_api_give_the_same_figure(job, pages, api, researcher, form, start):
    on_page = pages(researcher).get(f"/analyses/{job.pk}/?figure=rank.{form}")
    address = f"/api/v1/analyses/{job.pk}/figures/rank/{form}/"
    by_api = api(researcher).get(address, headers={"Accept": on_page["Content-Type"]})
    assert on_page.content.startswith(start)
    assert by_api.content == on_page.content


def test_the_api_lists_a_reports_parts(job, api, pages, researcher):
    report = api(researcher).get(f"/api/v1/analyses/{job.pk}/report/").json()
    assert report["finding"] == pages(researcher).get(f"/analyses/{job.pk}/").context["finding"]
    assert [figure["name"] for figure in report["figures"]] == ["agreement", "rank", "confidence"]
    assert report["tables"] == ["confident_values"]


def test_the_api_lists_each_kind_with_its_options(api, researcher):
    kinds = {kind["name"]: kind for kind in api(researcher).get("/api/v1/analyses/kinds/").json()}
    assert list(kinds) == list(ANALYSES)
    prefixes = kinds["composition"]["options"][0]
    assert (prefixes["name"], prefixes["default"], prefixes["low"]) == ("prefixes", 4000, 1)


def test_what_is_not_there_is_not_found(job, pages, researcher):
    page, api = f"/analyses/{job.pk}/", f"/api/v1/analyses/{job.pk}/figures/"
    addresses = [
        *(page + end for end in ("?figure=other.svg", "?figure=rank.gif", "?table=other")),
        *(api + end for end in ("other/csv/", "confident_values/svg/")),
        f"/analyses/{factories.run().pk}/",
        f"/analyses/{10**30}/",
    ]
    assert statuses(pages(researcher), addresses) == {404}


def test_an_unfinished_analysis_shows_its_state_and_has_no_result(pages, researcher):
    job = Job.objects.create(kind="values", name="Cut off", model="m", state="failed", error=MARKUP)
    client = pages(researcher)
    assert escape(MARKUP) in client.get(f"/analyses/{job.pk}/").text
    assert statuses(client, routes(job)[1:]) == {409}


def test_a_result_lost_from_the_file_store_is_explained(job, pages, researcher):
    result_path(job).unlink()
    response = pages(researcher).get(f"/analyses/{job.pk}/")
    assert (response.status_code, "missing from the file store" in response.text) == (409, True)


def test_the_list_filters_by_kind_model_run_and_archive(tmp_path, job, pages, api, researcher):
    other = imported(tmp_path, memory_results.ablation() | {"model": "tests/other"})
    archived = imported(tmp_path, memory_results.composition())
    Job.objects.filter(pk=archived.pk).update(archived=True)
    run = factories.run()

    def listed(**query):
        return list(pages(researcher).get("/analyses/", query).context["page"])

    assert listed() == [other, job]
    assert pages(researcher).get("/analyses/", {"kind": "none", "run": "\0"}).status_code == 400
    assert listed(kind="values") == listed(run=run.pk) == [job]
    assert listed(model="tests/other") == [other]
    assert listed(archived="on") == [archived]
    found = api(researcher).get("/api/v1/analyses/?kind=ablation").json()["results"]
    assert [row["id"] for row in found] == [other.pk]


def test_an_admin_comes_from_a_run_to_forms_that_are_filled_in(pages, admin, researcher):
    run = factories.run(corpus=Corpus.objects.create(name="Ships"), revision="abc")
    kinds = pages(admin).get("/analyses/", {"run": run.pk}).context["kinds"]
    forms = {kind.name: pages(admin).get(address).context["form"] for kind, address in kinds}
    assert forms["values"]["source_run"].value() == str(run.pk)
    filled = [forms["composition"][name].value() for name in ("model", "revision", "corpus")]
    assert filled == [run.model, "abc", str(run.corpus_id)]
    assert "/jobs/new/" not in pages(researcher).get("/analyses/").text
