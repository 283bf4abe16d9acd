"""A scheme changes freely until there is an answer, and then only in its wording."""

import copy

from annotate.studies.models import Annotation, Study
from tests.annotate.questions.conftest import BASES, CLARITY, QUESTIONS
from tests.support import factories, studies


def test_before_any_answer_the_guideline_and_practice_follow(db, admin, api, rater):
    study = studies.study(factories.run(layers=1, keys=1), practice=True)
    client, url = api(admin), f"/api/v1/studies/{study.pk}/scheme/"
    shipped, one = client.get(url).json(), rater(study)
    stale = one.claim()

    def practice():
        keys = study.practice_keys.filter(active=True)
        return [(p["basis"], p["kind"]) for key in keys for p in key.answer][:1], len(keys)

    turned = [shipped["bases"][0] | {"kind": "semantic"}, *shipped["bases"][1:]]
    assert client.patch(url, {"bases": turned}).status_code == 200
    assert practice() == ([("wording", "semantic")], 3)
    refused = one.submit(stale, scheme_version=stale["study"]["scheme_version"])
    assert (refused.status_code, Annotation.objects.count()) == (409, 0)

    assert (
        client.patch(url, {"bases": [], "replaces": shipped["wording_version"]}).status_code == 409
    )
    client.patch(url, {"bases": BASES})
    assert practice() == ([], 0)
    assert r"| Rhyme | A \| sound | Day | shallow |" in study.guidelines.first().text

    client.patch(url, {"asks_patterns": False, "questions": [CLARITY]})
    changed = Study.objects.get()
    assert (changed.basis_rule, changed.practice, changed.selection_aids) == ({}, False, False)

    client.post(f"/api/v1/studies/{study.pk}/guidelines/", {"text": "My own"})
    client.patch(url, {"asks_patterns": True, "bases": shipped["bases"]})
    assert practice() == ([("wording", "shallow")], 3)
    assert study.guidelines.first().text == "My own"


def test_after_an_answer_nothing_can_change_what_it_means(asking, admin, api, annotator):
    studies.submit(studies.key_tasks(asking)[0], annotator, responses={"clarity": 5})
    client, url = api(admin), f"/api/v1/studies/{asking.pk}/scheme/"
    before = client.get(url).json()

    def change(part, place, **fields):
        items = copy.deepcopy(client.get(url).json()[part])
        items[place] |= fields
        return client.patch(url, {part: items})

    refusals = [
        client.patch(url, {"asks_patterns": False}),
        client.patch(url, {"bases": BASES[:1]}),
        client.patch(url, {"questions": QUESTIONS[::-1]}),
        client.patch(url, {"questions": [*QUESTIONS, CLARITY | {"name": "more"}]}),
        change("bases", 0, kind="semantic"),
        change("bases", 0, name="sound"),
        change("questions", 0, max=7),
        change("questions", 0, required=False),
        change("questions", 0, labels={"1": "Clear", "5": "Unclear"}),
        change("questions", 0, text="why?"),
        change("questions", 1, choices=["topic", "word", "none"]),
        change("questions", 1, labels={"word": "Topic", "topic": "Word"}),
    ]
    assert {refused.status_code for refused in refusals} == {409}
    api(admin).patch(f"/api/v1/studies/{asking.pk}/", {"questions": [], "asks_patterns": False})
    assert client.get(url).json() == before

    assert change("questions", 0, labels={"1": "Not clear", "5": "Very clear"}).status_code == 200
    in_two_steps = change("questions", 0, labels={"1": "Clear", "5": "Very clear"})
    assert "“Clear” has stood for “5”, not “1”" in in_two_steps.json()["detail"]
    assert change("bases", 0, label="Rhymes").status_code == 200
    history = client.get(f"/api/v1/studies/{asking.pk}/history/").json()["results"]
    latest, earlier = (entry for entry in history if entry["action"] == "wording")
    assert latest["summary"] == "Corrected the label of basis “rhyme” from “Rhyme” to “Rhymes”."
    assert "for “1” from “Unclear” to “Not clear”" in earlier["summary"]
    assert Study.objects.get().scheme.version == asking.scheme.version
