from annotate.explorer.triggers import ShownTrigger
from annotate.studies.blinding import has_seen, is_unblinded
from mining.records import Trigger
from tests.support import factories, studies
from tests.support.studies import pattern

ADDRESSES = [
    "/runs/{}/keys/",
    "/runs/{}/keys/1/107/",
    "/runs/{}/prompt/",
    "/api/v1/runs/{}/keys/",
    "/api/v1/runs/{}/keys/1/107/",
    "/api/v1/runs/{}/key-descriptions/?keys=1:107",
]


def test_a_key_shows_its_triggers_and_labels(run, api, pages, researcher, annotator):
    task = studies.study(run).tasks.get(key__layer=1, key__index=107)
    studies.submit(task, annotator, pattern(ranks=(2, 5, 9), description="<i>Lights</i>"))
    found = api(researcher).get(f"/api/v1/runs/{run.pk}/keys/1/107/").data
    page = pages(researcher).get(f"/runs/{run.pk}/keys/1/107/").text

    assert (len(found["triggers"]), len(found["reserve"])) == (25, 25)
    [answer] = found["labels"][0]["answers"]
    covered = [found["triggers"][rank]["prefix"] for rank in answer["patterns"][0]["ranks"]]
    assert covered == [f"The Lighthouse <b>number</b> {rank}" for rank in (2, 5, 9)]
    assert "&lt;i&gt;Lights&lt;/i&gt;" in page
    assert "&lt;b&gt;number&lt;/b&gt;" in page
    assert annotator.username not in page


def test_a_models_patterns_are_called_model_labelled(run, pages, researcher):
    task = studies.key_tasks(studies.study(run))[0]
    studies.submit(task, factories.user("rater", is_model=True), pattern())
    assert "(model-labelled)" in pages(researcher).get(f"/runs/{run.pk}/keys/").text
    assert "Model-labelled" in pages(researcher).get(f"/runs/{run.pk}/keys/0/100/").text


def test_the_distribution_downloads_as_its_table(stored_run, pages, researcher):
    url = f"/runs/{stored_run.pk}/keys/0/100/?figure=coefficients"
    rows = pages(researcher).get(f"{url}.csv").text.splitlines()[1:]
    assert [[float(cell) for cell in row.split(",")] for row in rows] == [
        [-1, 0, 900],
        [0, 5, 99],
        [5, 18, 1],
    ]
    assert "0 to 5: 99 prefixes" in pages(researcher).get(f"{url}.svg").text


def test_a_rater_is_kept_blind(stored_run, pages, admin):
    study = studies.study(stored_run, members=[admin])
    for address in ADDRESSES:
        response = pages(admin).get(address.format(stored_run.pk))
        assert response.status_code == 403, address
        assert "Lighthouse" not in response.text, address
        assert not is_unblinded(admin, study), address


def test_a_researcher_who_looks_is_recorded(stored_run, pages, researcher):
    study = studies.study(stored_run)
    for address in ADDRESSES:
        study.unblindings.all().delete()
        study.looks.all().delete()
        assert pages(researcher).get(address.format(stored_run.pk)).status_code == 200, address
        assert has_seen(researcher, study), address


def test_an_unfinished_run_and_an_unmined_key_say_so(stored_run, pages, researcher):
    running = pages(researcher).get(f"/runs/{factories.run(state='running').pk}/keys/")
    assert running.status_code == 409
    assert "has not finished" in running.text
    assert pages(researcher).get(f"/runs/{stored_run.pk}/keys/0/5/").status_code == 404


def test_tokens_that_share_a_character_show_it_once():
    offsets = [(0, 1), (1, 3), (2, 3), (2, 3)]
    trigger = Trigger("a 🙂", [1, 2, 3, 4], offsets, 1.0, None, None, None, 1, "a 🙂 b", 0, "", 0)
    shown = ShownTrigger(trigger, 0)
    assert shown.pieces == ["a", " ", "", "🙂"]
    assert shown.rest == " b"
