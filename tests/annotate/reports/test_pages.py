"""Who may read a report, where its links lead, and how studies are compared."""

import html
import re
from xml.etree import ElementTree

import pytest

from annotate.reports import reading
from annotate.studies import blinding
from annotate.studies.members import add_members
from benchmarks.synthetic import build_study
from tests.support import factories, studies
from tests.support.studies import key_tasks, pattern, submit
from tests.support.unblinding import see_everything

FIGURES = {
    "": ["distribution", "published", "coverage", "decoys", "baseline"],
    "agreement": ["agreement_by_layer", "confusion", "agreement_by_pair"],
    "sensitivity": ["sensitivity"],
}


@pytest.fixture
def full(db):
    return build_study(6, 2, layers=3, decoys=4)


def routes(study):
    root = f"/studies/{study.pk}/report/"
    parts = [root + part for part in ("", "agreement/", "sensitivity/", "keys/", "paper/")]
    parts.append(f"/studies/compare/?study={study.pk}")
    files = [f"{root}?figure=distribution.csv", f"{root}paper/?file=table.tex"]
    figures = [f"{root}figures/distribution/csv/", f"/studies/compare/figure/csv/?study={study.pk}"]
    return [*parts, *files, *(f"/api/v1{route}" for route in parts + figures)]


def links(response):
    drawing = ElementTree.fromstring(response.content)
    return {link.get("aria-label"): link.get("href") for link in drawing.findall(".//{*}a")}


def test_only_researchers_who_are_not_blind_may_read(full, annotator, researcher, pages):
    def answers(user):
        client = pages(user)
        return {client.get(route).status_code for route in routes(full)}

    add_members(full, [annotator, researcher])
    assert answers(annotator) == answers(researcher) == {403}
    assert not blinding.is_unblinded(researcher, full)
    blinding.unblind(researcher, [full])
    assert answers(researcher) == {200}


def test_reading_a_result_unblinds_but_the_baseline_alone_does_not(study, people, researcher, page):
    page(study)
    assert not blinding.is_unblinded(researcher, study)
    submit(key_tasks(study)[0], people[0])
    page(study)
    assert blinding.is_unblinded(researcher, study)


def test_no_report_names_a_person(full, researcher, pages):
    client = pages(researcher)
    assert not any(f"synthetic-{full.pk}-" in client.get(route).text for route in routes(full))


def test_every_figure_is_a_valid_chart_that_pages_and_api_give_alike(full, page, api, researcher):
    client, read = api(researcher), {"": reading.read_results, "agreement": reading.read_agreement}
    for part, names in FIGURES.items():
        figures = read.get(part, reading.read_sensitivity)(full, {}).figures
        assert [figure.name for figure in figures] == names
        text = page(full, part).text
        for figure in figures:
            assert f'id="figure-{figure.name}"' in text
            figure.chart().to_dict(validate=True)
            route = f"/api/v1/studies/{full.pk}/report/figures/{figure.name}/csv/"
            sent = client.get(route, headers={"accept": "text/csv"}).content
            assert sent == page(full, part, figure=f"{figure.name}.csv").content


def test_pictures_download(full, page):
    png, svg = (page(full, figure=f"distribution.{form}") for form in ("png", "svg"))
    assert png.content.startswith(b"\x89PNG")
    assert png["Content-Disposition"] == 'attachment; filename="distribution.png"'
    assert "n = 2" in svg.text
    assert not links(svg)


def test_every_bar_leads_to_its_keys_under_the_same_answers(study, people, page, pages, researcher):
    tasks = key_tasks(study)
    submit(tasks[2], people[0], pattern("semantic", description="Rivers"))
    submit(tasks[2], people[1], pattern("semantic", description="Someone else’s"))
    submit(tasks[3], people[0], pattern(description="Only shallow"))
    submit(tasks[4], people[0], pattern("semantic", description="Another layer"))
    bars = links(page(study, figure="distribution.linked", answers="annotator-1"))
    assert len(bars) == 8
    [address] = [href for name, href in bars.items() if name.startswith("Semantic only, layer 1")]
    text = pages(researcher).get(address).text
    assert "Rivers" in text
    assert not any(other in text for other in ("Someone else", "Only shallow", "Another layer"))


def test_links_within_a_study_lead_somewhere(full, page, pages, researcher):
    found = {
        html.unescape(address)
        for part in (*FIGURES, "keys")
        for address in re.findall(rf'href="(/studies/{full.pk}/[^"]*)"', page(full, part).text)
    }
    assert any("/adjudicate/" in address for address in found)
    client = pages(researcher)
    kinds = {re.sub(r"\d+", "0", address): address for address in found}
    assert [address for address in kinds.values() if client.get(address).status_code != 200] == []


def test_a_models_figures_say_so_wherever_they_go(study, page, report):
    submit(key_tasks(study)[0], factories.user("bot", is_model=True), pattern())
    assert "?answers=models" in page(study).text
    for form in ("svg", "csv"):
        assert "model-labelled" in page(study, figure=f"distribution.{form}", answers="models").text
    paper = report(study, "paper", answers="models")
    assert "model-labelled" in paper["latex_table"]
    assert "model-labelled" in paper["results"]
    assert report(study, "keys", answers="models")["results"][0]["model_labelled"]


@pytest.mark.parametrize(
    ("part", "query", "words"),
    [
        ("", {"answers": "nobody"}, "no rater called “nobody”"),
        ("agreement", {"syntax": "deep"}, "syntax: "),
        ("keys", {"layer": "two"}, "layer: "),
    ],
)
def test_a_bad_query_names_its_fault(study, page, part, query, words):
    assert words in page(study, part, status=400, **query).text


def test_what_does_not_exist_is_not_found(full, page):
    page(full, status=404, figure="distribution.pdf")
    page(full, status=404, figure="other.svg")
    page(full, "paper", status=404, file="other.tex")


def test_studies_are_compared_on_relative_depth_under_one_rule(study, people, api, researcher):
    deep = studies.study(factories.run(layers=5, keys=1), basis_rule={"syntax": "semantic"})
    submit(key_tasks(study)[2], people[0], pattern("shallow", range(5), basis="syntax"))
    submit(key_tasks(deep)[2], people[0], pattern("semantic", range(10), basis="syntax"))
    client, query = api(researcher), {"study": [study.pk, deep.pk]}
    found = client.get("/api/v1/studies/compare/", query).json()["studies"]
    assert [one["rule_changes"] for one in found] == [{}, {"syntax": "shallow"}]
    assert [
        (layer["depth"], layer["shallow"]["value"])
        for one in found
        for layer in one["distribution"]["layers"]
        if layer["keys"]
    ] == [(0.5, 0.2), (0.5, 0.4)]
    see_everything(researcher)
    points = links(client.get("/studies/compare/", query | {"figure": "comparison.linked"}))
    address = f"/studies/{deep.pk}/report/keys/?syntax=shallow&layer=2&category=shallow"
    assert points[f"A test study (study {deep.pk}), Relative depth 0.5: 40.0%"] == address
    assert client.get("/api/v1/studies/compare/", {"study": 999_999}).status_code == 400


@pytest.mark.parametrize("root", ["", "/api/v1"])
def test_a_first_answer_that_lands_during_a_request_stays_hidden(
    study, people, admin, pages, monkeypatch, root
):
    read = reading.remembered

    def answer_and_then_read(*asked):
        submit(key_tasks(study)[0], people[0], pattern())
        return read(*asked)

    client, route = pages(admin), f"{root}/studies/{study.pk}/report/"
    assert client.get(route).status_code == 200
    monkeypatch.setattr(reading, "remembered", answer_and_then_read)
    assert client.get(route).status_code == 403
    assert not blinding.is_unblinded(admin, study)
