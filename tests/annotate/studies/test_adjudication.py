import pytest
from django.utils.html import strip_tags

from annotate.studies.adjudication import adjudicate
from annotate.studies.answers import final_answers, study_answers
from annotate.studies.disputes import compare, disputes
from annotate.studies.setup import change_settings
from tests.support import factories, studies
from tests.support.studies import pattern, submit


def test_the_most_disputed_keys_come_first(people):
    study = studies.study(decoy_share=0.1)
    agreed, mild, severe, single = studies.key_tasks(study)[:4]
    for task in (agreed, mild, severe, single, studies.decoy_tasks(study)[0]):
        submit(task, people[0], pattern(ranks=range(10)))
    submit(agreed, people[1], pattern(ranks=range(10)))
    submit(mild, people[1], pattern(ranks=range(8)))
    submit(severe, people[1], pattern("semantic", range(5, 20)))
    submit(agreed, people[2])
    submit(single, factories.user("model1", is_model=True))
    assert [(d.task, d.disagreement, d.unmatched_patterns) for d in disputes(study)] == [
        (severe.pk, 20 / 25, 2),
        (mild.pk, 2 / 25, 0),
        (agreed.pk, 0, 0),
        (single.pk, None, 0),
    ]


def test_a_key_waits_again_when_an_answer_follows_its_adjudication(study, people, admin):
    task = studies.key_tasks(study)[0]
    submit(task, people[0])
    studies.adjudicate(task, admin)
    assert disputes(study) == []
    assert [d.task for d in disputes(study, "adjudicated")] == [task.pk]
    submit(task, people[1])
    assert [d.outdated for d in disputes(study)] == [True]


def test_a_key_waits_again_when_a_surplus_answer_begins_to_count(study, people, admin):
    task = studies.key_tasks(study)[0]
    for person in people[:3]:
        submit(task, person)
    adjudicate(task, admin, [])
    assert disputes(study) == []
    change_settings(study, annotators_per_key=3)
    assert [(d.answers, d.outdated) for d in disputes(study)] == [(3, True)]


def test_skipped_keys_are_listed_with_their_reasons(study, people):
    task = studies.key_tasks(study)[0]
    studies.skip(task, people[0], "In Thai")
    assert disputes(study) == []
    assert [(d.task, d.answers, d.skips) for d in disputes(study, "skipped")] == [(task.pk, 0, 1)]
    assert compare(task).skip_reasons == ["In Thai"]


def test_disputed_rows_come_first_and_matches_are_named(study, people):
    task = studies.key_tasks(study)[0]
    submit(task, people[0], pattern(ranks=[0, 1, 2, 20]))
    submit(task, people[1], pattern(ranks=[0, 1, 2, 9]))
    comparison = compare(task)
    assert [row.rank for row in comparison.rows[:4]] == [9, 20, 0, 1]
    assert [row.disputed for row in comparison.rows] == [True] * 2 + [False] * 23
    row = comparison.rows[0]
    assert row.opening + row.last_token == task.key.triggers.get(rank=9).prefix
    assert [answer.patterns[0].matches for answer in comparison.answers] == [["B1"], ["A1"]]


def test_names_are_hidden_and_letters_are_not_people(study, people, researcher, pages):
    tasks = studies.key_tasks(study)
    for task in tasks:
        submit(task, people[0], pattern(description="<script>first</script>"))
        submit(task, people[1])
    assert {bool(compare(task).answers[0].patterns) for task in tasks} == {True, False}
    page = pages(researcher).get(f"/studies/{study.pk}/adjudicate/{tasks[0].pk}/").text
    assert "&lt;script&gt;first" in page
    assert "<script>first" not in page
    assert "annotator" not in page


@pytest.fixture
def save(study, researcher, api):
    url = f"/api/v1/studies/{study.pk}/tasks/{studies.key_tasks(study)[0].pk}/adjudication/"
    return lambda *patterns, **more: api(researcher).post(url, {"patterns": patterns, **more})


def test_the_final_answer_is_kept_apart(study, people, save):
    task = studies.key_tasks(study)[0]
    submit(task, people[0], pattern())
    before = study_answers(study)
    assert save(pattern(ranks=[3, 4, 5], basis="topic"), note="Why").status_code == 201
    final = final_answers(study)[task.pk]
    assert (final.note, final.patterns) == (
        "Why",
        [("A test pattern", "semantic", "topic", [3, 4, 5])],
    )
    assert study_answers(study) == before


def test_a_bad_or_stale_final_answer_is_refused(study, save):
    assert "covers 2 prefixes" in save(pattern(ranks=[1, 2])).data["detail"]
    first = save(pattern()).data["id"]
    assert save().status_code == 409
    assert save(replaces=first).status_code == 201
    assert save(pattern(), replaces=first).status_code == 409
    assert [final.patterns for final in final_answers(study).values()] == [[]]


def test_an_answer_that_came_in_unseen_is_not_passed_over(study, people, researcher, api):
    task = studies.key_tasks(study)[0]
    client, url = api(researcher), f"/api/v1/studies/{study.pk}/tasks/{task.pk}/"

    def final():
        return {
            "patterns": [],
            "latest_answer": client.get(f"{url}comparison/").data["latest_answer"],
        }

    submit(task, people[0], pattern())
    stale = final()
    submit(task, people[1])
    assert client.post(f"{url}adjudication/", stale).status_code == 409
    current = final()
    submit(task, people[2])  # A surplus, which the adjudicator is never shown.
    assert client.post(f"{url}adjudication/", current).status_code == 201


def test_the_adjudicator_is_not_shown_the_layer(study, people, researcher, pages):
    task, client = studies.key_tasks(study)[0], pages(researcher)
    submit(task, people[0], pattern())

    def read():
        found = [
            client.get(f"/studies/{study.pk}/adjudicate/{part}") for part in ("", f"{task.pk}/")
        ]
        assert all(f"Task {task.pk}" in page.text for page in found)
        return [strip_tags(page.text) for page in found]

    before = read()
    study.run.keys.filter(pk=task.key_id).update(layer=41, index=4242)
    assert read() == before
