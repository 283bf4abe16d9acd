"""Starting a model rater from the browser and the API, and taking its record away."""

import io
import json

import pytest

from annotate.exports.archive.reading import import_archive
from annotate.exports.formats import Export
from annotate.rating import jobs, running
from annotate.rating.models import ModelAnswer
from annotate.rating.options import Order
from annotate.rating.superset import model_raters, read_superset
from annotate.reports.labels import StudyData
from annotate.reports.paper import paper_text
from annotate.reports.selection import Selection
from annotate.reports.verification import verification_scores
from annotate.runs.inserting import delete_with_dependants
from annotate.studies.blinding import is_unblinded
from mining.errors import UserError
from tests.annotate.rating.conftest import texts_of
from tests.support import factories, studies
from tests.support.stand_in import by_last_token


def exported(study, format, table=""):
    Export(study, format, table).write(out := io.BytesIO())
    return out.getvalue()


def test_the_page_estimates_first_and_leaves_its_admin_blind(db, admin, bare_pages, endpoint):
    study, browser = studies.study(factories.run(1, 8), keys_per_layer=2), bare_pages(admin)
    address = f"/studies/{study.pk}/model/"
    asked = {"endpoint": endpoint.url, "model": "tiny", "keys_per_layer": 7}
    page = browser.post(address, asked)
    assert page.context["estimate"].requests == 7 and "leaves this machine" in page.text
    assert not jobs.jobs_of(study).exists()

    page = browser.post(address, asked | {"start": "trial"}, follow=True)
    assert "0 of 5 keys" in page.text and "No worker is running" in page.text
    assert "already queued" in browser.post(address, asked | {"start": "all"}).text
    running.run_next()
    page = browser.get(address)
    assert "5 of 5" in page.text and page.context["form"].initial["trial"] == 0

    browser.post(address, asked | {"start": "all"})
    trial, rest = jobs.jobs_of(study)
    browser.post(f"{address}{rest.pk}/cancel/")
    assert not running.run_next() and (rest.total, len(endpoint.asked)) == (2, 5)
    assert "Ends with" not in browser.get(f"{address}{trial.pk}/").text + page.text
    assert not is_unblinded(admin, study)


def test_a_study_of_questions_is_not_led_to_pay_for_keys_in_vain(admin, bare_pages, endpoint):
    question = {"name": "clarity", "text": "How clear?", "type": "scale", "min": 1, "max": 5}
    run, browser = factories.run(1, 2), bare_pages(admin)
    study = studies.study(run, keys_per_layer=1, questions=[question], asks_patterns=False)
    address = f"/studies/{study.pk}/model/"
    assert browser.get(address).context["form"].initial["keys_per_layer"] == 0
    asked = {"endpoint": endpoint.url, "model": "tiny", "keys_per_layer": 2}
    assert "will not use the keys beyond its own" in browser.post(address, asked).text


def test_the_api_does_the_same(small, admin, api, endpoint):
    client, route = api(admin), f"/api/v1/studies/{small.pk}/model-jobs/"
    body = {"endpoint": endpoint.url, "model": "tiny", "trial": 2}
    assert client.post(f"{route}estimate/", body).json()["requests"] == 2
    assert client.post(route, body | {"concurrency": 0}).status_code == 400
    made = client.post(route, body).json()
    assert (made["state"], client.post(route, body).status_code) == ("queued", 409)
    running.run_next()
    done = client.get(f"{route}{made['id']}/").json()
    assert (done["state"], done["answered"], done["prompt_tokens"]) == ("done", 2, 200)
    assert client.post(f"{route}{made['id']}/cancel/").status_code == 409
    again = client.post(route, body).json()
    assert client.post(f"{route}{again['id']}/cancel/").json()["state"] == "cancelled"


def test_all_that_was_sent_and_said_is_exported_and_archived(db, admin, tmp_path, endpoint, rate):
    run = factories.stored_run(tmp_path, factories.key_records(layers=1, keys=3))
    study = studies.study(run, keys_per_layer=1)
    refused = texts_of(studies.key_tasks(study)[0].key)
    endpoint.answer = lambda asked: "No." if asked.texts == refused else by_last_token(asked)
    rate(study, keys_per_layer=3, attempts=1, concurrency=1)

    def rows(of, table):
        return [json.loads(line) for line in exported(of, "jsonl", table).splitlines()]

    for row, asked in zip(rows(study, "model_requests"), endpoint.asked, strict=True):
        assert [row["instructions"], row["prompt"]] == [
            m["content"] for m in asked.body["messages"]
        ]
        assert (row["reply"], row["model"]) == (endpoint.answer(asked), "tiny")
        assert json.loads(row["settings_json"])["attempts"] == 1
    answers = rows(study, "model_answers")
    assert [row["key"] for row in answers] == ["L0N100", "L0N107", "L0N114"]
    assert sorted((r["in_study"], r["state"], len(r["categories"] or ())) for r in answers) == [
        *[(False, "answered", 25)] * 2,
        (True, "failed", 0),
    ]

    assert (
        "The model rater model-1 was tiny (served as served; temperature 0; attempts at a valid "
        "answer: 1 at most), given the guideline and one key’s shuffled prefixes a request, with "
        "no layer, heat map or practice. It answered for 2 keys, 2 of them drawn at random beyond "
        "the study’s own, and failed on 1."
    ) in paper_text(StudyData(study), Selection()).methods

    queued = jobs.start(study, Order(endpoint.url, "tiny"), admin)
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    jobs.cancel(queued)
    copy = import_archive(tmp_path / "study.zip", "study.zip", user=admin)
    for table in ("model_answers", "model_requests"):
        assert rows(copy, table) == rows(study, table)
    assert len(read_superset(copy, model_raters(copy).get()).answered) == 2
    assert not running.run_next() and not jobs.jobs_of(copy).last().is_active
    endpoint.answer = by_last_token
    assert (rate(copy, keys_per_layer=3).answered, len(endpoint.asked)) == (1, 4)

    stray = [studies.pattern(ranks=(0, 1, 25))]
    ModelAnswer.objects.filter(member__study=study, state="answered").update(answer=stray)
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    with pytest.raises(UserError, match="a model’s answer is not valid"):
        import_archive(tmp_path / "study.zip", "study.zip")


def test_a_model_verifies_with_no_round_for_people(admin, annotator, tmp_path, endpoint, rate):
    study = studies.study(factories.run(layers=1, keys=3), annotators_per_key=1)
    tasks = studies.key_tasks(study)
    for task in tasks:
        studies.submit(task, annotator, studies.pattern(description=f"Key {task.key.index}"))
    rate(study)
    own = {f'"Key {t.key.index}"': {one.prefix for one in t.key.triggers.all()} for t in tasks}
    lost = next(iter(own))

    def sort(asked):
        described = asked.prompt.split("\n")[1]
        fits = [row["row"] for row in asked.rows if row["text"] in own[described]]
        return json.dumps({"rows": [99] if described == lost else fits})

    endpoint.answer = sort
    assert jobs.estimate(study, Order(endpoint.url, "tiny", verify=True)).requests == 3
    job = rate(study, verify=True)
    [score] = verification_scores(StudyData(study))
    assert (job.answered, job.failed, score.keys, score.model_labelled) == (2, 1, 2, True)
    assert score.f1.value == 1
    methods = paper_text(StudyData(study), Selection()).methods
    assert "The verifier model-2 was tiny (" in methods
    assert "Its scores omit 1 key with no usable reply." in methods
    lost = None
    assert rate(study, verify=True).answered == 1
    assert [member.pseudonym for member in model_raters(study)] == ["model-1"]
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    copy = import_archive(tmp_path / "study.zip", "study.zip", user=admin)

    # Erasing a person takes the requests that quote them, whether or not those were answered.
    for each in (study, copy):
        assert b"Key 100" in exported(each, "jsonl", "model_requests")
        delete_with_dependants(each.members.get(user__is_model=False).assignments.all())
        left = exported(each, "jsonl", "model_requests")
        assert b"Key 1" not in left and len(left.splitlines()) == 3
