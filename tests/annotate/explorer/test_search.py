import json

import pytest
from django.core.files.base import ContentFile

from annotate.runs.models import Job
from tests.support import factories, studies
from tests.support.studies import pattern


@pytest.fixture
def find(api, researcher):
    def found(run, **query):
        response = api(researcher).get(f"/api/v1/runs/{run.pk}/keys/", query)
        assert response.status_code == 200, response.data
        return [f"{row['key']['layer']}:{row['key']['index']}" for row in response.data["results"]]

    return found


def values_analysis(run, tokens, **fields):
    layer = {"layer": 1, "indices": [100, 107], "tokens": tokens, "agrees": [None, None]}
    result = {"promoted": {"vocabulary": [" Paris", "sea", " the"], "layers": [layer]}}
    job = Job(kind="values", model=run.model, state="done", **{"source_run": run} | fields)
    job.result.save("values.json", ContentFile(json.dumps(result)))
    return job


def test_browsing_lists_keys_in_order_and_no_decoy(run, find):
    assert find(run) == [f"{layer}:{index}" for layer in range(3) for index in (100, 107, 114, 121)]
    assert find(run, layer=0) == ["0:100", "0:107", "0:114", "0:121"]


def test_text_finds_keys_with_the_most_matches_first(run, find):
    assert find(run, text="lighthouse") == ["1:107", "2:100"]
    assert find(run, text="lighthouse", layer=2) == ["2:100"]
    run.keys.filter(layer=1, index=107).update(flags=["dead"])
    assert find(run, text="lighthouse") == ["2:100", "1:107"]


def test_text_matches_only_shown_prefixes_and_is_no_pattern(run, find):
    for text in ("again", "%", "_", ".*", "weaker example"):
        assert find(run, text=text) == [], text


def test_a_row_shows_the_strongest_trigger_that_matches(run, api, researcher):
    rows = api(researcher).get(f"/api/v1/runs/{run.pk}/keys/", {"text": "HOUSE"}).data["results"]
    assert rows[0]["example"]["prefix"] == "The Lighthouse <b>number</b> 2"


def test_orders(stored_run, find):
    assert find(stored_run, order="strongest")[:3] == ["1:121", "0:114", "2:107"]
    assert find(stored_run, order="active")[:2] == ["2:121", "2:114"]
    assert find(stored_run, order="active", text="lighthouse") == ["2:100", "1:107"]


def test_promoted_tokens_come_from_the_latest_values_analysis(stored_run, find):
    values_analysis(stored_run, [[1], [2]])
    values_analysis(stored_run, [[0, 2], [1, 2]])
    assert find(stored_run, promotes="paris") == ["1:100"]
    assert find(stored_run, promotes="the") == ["1:100", "1:107"]
    assert find(stored_run, promotes="Par") == []


def test_a_later_analysis_of_a_sample_does_not_hide_one_of_all_keys(stored_run, find):
    values_analysis(stored_run, [[0], [2]], source_run=None, options={"keys_per_layer": "all"})
    values_analysis(stored_run, [[2], [2]], source_run=None, options={"keys_per_layer": "10"})
    assert find(stored_run, promotes="paris") == ["1:100"]


def test_an_analysis_of_the_other_end_or_readout_gives_no_promoted_tokens(stored_run, find):
    values_analysis(stored_run, [[0], [2]], source_run=None, options={"sign": "positive"})
    values_analysis(stored_run, [[2], [0]], source_run=None, options={"sign": "negative"})
    values_analysis(stored_run, [[2], [0]], options={"readout": "raw"})
    assert find(stored_run, promotes="paris") == ["1:100"]
    assert find(factories.run(2, 2, header={"sign": "negative"}), promotes="paris") == ["1:107"]


def test_promoted_tokens_need_a_values_analysis(stored_run, api, pages, researcher):
    answer = api(researcher).get(f"/api/v1/runs/{stored_run.pk}/keys/?promotes=a")
    page = pages(researcher).get(f"/runs/{stored_run.pk}/keys/?promotes=a")
    assert answer.status_code == 400
    assert "needs a values analysis" in answer.data["detail"]
    assert "needs a values analysis" in page.text


@pytest.fixture
def labelled(run):
    """0:100 is agreed, 0:107 disputed, and 0:114 disputed and adjudicated."""
    first, second = factories.user("first"), factories.user("second")
    tasks = studies.key_tasks(studies.study(run))
    for user in (first, second):
        studies.submit(tasks[0], user, pattern(description="Ends in “river”"))
    for task in tasks[1:3]:
        studies.submit(task, first, pattern("semantic", description="About a River"))
        studies.submit(task, second)
    studies.adjudicate(tasks[2], first, pattern(description="Boats"))
    return run


def test_search_by_labels(labelled, find):
    for query, expected in [
        ({"labels": "labelled"}, ["0:100", "0:107", "0:114"]),
        ({"labels": "disputed"}, ["0:107", "0:114"]),
        ({"labels": "adjudicated"}, ["0:114"]),
        ({"description": "river"}, ["0:100", "0:107", "0:114"]),
        ({"description": "river", "kind": "shallow"}, ["0:100"]),
        ({"description": "boats"}, ["0:114"]),
        ({"kind": "semantic"}, ["0:107", "0:114"]),
    ]:
        assert find(labelled, **query) == expected, query


def test_a_pattern_that_was_withdrawn_after_unblinding_is_not_found(stored_run, find, annotator):
    task = studies.key_tasks(studies.study(stored_run))[0]
    for text, later in (("Blind", False), ("Withdrawn", True), ("Settled", True)):
        studies.submit(task, annotator, pattern(description=text), unblinded=later)
    found = [find(stored_run, description=text) for text in ("blind", "withdrawn", "settled")]
    assert found == [["0:100"], [], ["0:100"]]


def test_labels_carry_over_to_runs_of_the_same_weights_and_end(labelled, find):
    assert find(factories.run(), labels="adjudicated") == ["0:114"]
    assert find(factories.run(revision="other"), labels="labelled") == []
    assert find(factories.run(header={"sign": "negative"}), labels="labelled") == []


def test_descriptions_are_the_adjudicated_ones_where_there_are_some(labelled, api, researcher):
    url = f"/api/v1/runs/{labelled.pk}/key-descriptions/?keys=0:100,0:114,5:1"
    notes = api(researcher).get(url).data
    assert [[one["text"] for one in note["descriptions"]] for note in notes] == [
        ["Ends in “river”"],
        ["Boats"],
        [],
    ]
    assert [note["mined"] for note in notes] == [True, True, False]
