from dataclasses import asdict
from statistics import fmean, variance

import pytest

import keylore
from annotate.studies import blinding
from tests.support import factories, studies
from tests.support.browser import serious_findings
from tests.support.partly_labelled import LABELLED, LAYERS, MINED, make_study


def test_the_api_plans_as_the_command_does(api, researcher):
    asked = {"layers": 12, "keys_per_layer": 10, "rate": 15, "annotators_per_key": 3}
    client = api(researcher)
    assert client.get("/api/v1/plan/", asked).json() == asdict(keylore.plan(**asked))
    for wrong in ({"layers": 0}, {"spread": "nan"}, {"efect": 1}):
        assert client.get("/api/v1/plan/", asked | wrong).status_code == 400


def test_a_running_study_uses_its_own_spread_and_pace(api, pages, annotator, researcher):
    study, truth = make_study(annotator)
    scores = [[] for _ in range(LAYERS)]
    for task in studies.key_tasks(study):
        shallow, semantic = truth[task.key]
        scores[task.key.layer].append((semantic - shallow) / 25)
    spread = fmean(map(variance, scores)) ** 0.5
    asked = {"effect": 0.08, "target_power": 0.9, "rate": 10}
    found = api(researcher).get(f"/api/v1/studies/{study.pk}/plan/", asked).json()
    plain = keylore.plan(LAYERS, LABELLED, spread=spread, **asked)
    more = plain.more_keys_per_layer
    assert found["measured"] == ["spread", "seconds_per_key"]
    assert found["plan"]["power"] == pytest.approx(plain.power)
    assert found["plan"]["more_keys_per_layer"] == more > MINED
    # Each key has one of its two answers, and each took 90 seconds.
    assert found["left"]["hours"] == pytest.approx(21 * 90 / 3600)
    assert found["addition"]["hours"] == pytest.approx(more * LAYERS * 2 * 90 / 3600)

    blinding.unblind(researcher, [study])
    page = pages(researcher).get(f"/studies/{study.pk}/plan/", asked | {"spread": "wide"}).text
    assert f"{more} more keys a layer would reach 90%" in page and "Enter a number" in page
    assert f"The run has only {MINED - LABELLED} more" in page


def test_a_blind_rater_plans_on_the_guess_and_stays_blind(api, pages, admin):
    study, _ = make_study(admin)
    found = api(admin).get(f"/api/v1/studies/{study.pk}/plan/").json()
    assert (found["measured"], found["assumptions"]["spread"]) == (["seconds_per_key"], 0.5)
    client = pages(admin)
    assert "a guess until you have seen" in client.get(f"/studies/{study.pk}/plan/").text
    chance = f"trend with depth is {keylore.plan(LAYERS, LABELLED).power:.0%}"
    assert chance in client.get(f"/studies/{study.pk}/").text
    assert not blinding.has_seen(admin, study)


def test_a_study_of_questions_has_a_cost_and_no_power(api, pages, admin, researcher):
    question = {"name": "clarity", "text": "How clear?", "type": "scale", "min": 1, "max": 5}
    study = studies.study(questions=[question], asks_patterns=False)
    found = api(researcher).get(f"/api/v1/studies/{study.pk}/plan/").json()
    assert (found["plan"], found["left"]["answers"]) == (None, 24)
    client = pages(researcher)
    assert "Power" not in client.get(f"/studies/{study.pk}/plan/").text
    assert "too small" not in client.get(f"/studies/{study.pk}/").text
    size = {"run": study.run_id, "annotators_per_key": 3, "overlap_share": 100, "decoy_share": 0}
    draft = pages(admin).get("/studies/new/plan/", size | {"asks_patterns": False}).text
    assert "36 answers" in draft and "Power" not in draft


def test_a_mixed_study_has_each_sources_power_and_the_work_of_all(api, pages, admin, researcher):
    small, large = factories.run(2, 2), factories.run(2, 5, model="tests/other")
    study = studies.study(small, other_runs=[large], keys_per_layer=5)
    for run, keys in (small, 2), (large, 5):
        found = api(researcher).get(f"/api/v1/studies/{study.pk}/plan/", {"run": run.pk}).json()
        assert (found["plan"]["power"], found["left"]["answers"]) == (
            keylore.plan(2, keys).power,
            28,
        )
    size = {"keys_per_layer": 5, "annotators_per_key": 2, "overlap_share": 100, "decoy_share": 0}
    draft = pages(admin).get("/studies/new/plan/", size | {"run": large.pk, "other_runs": small.pk})
    assert "28 answers" in draft.text and "the chance is under 1%" in draft.text


@pytest.mark.browser
def test_the_form_plans_as_it_is_filled_in(transactional_db, live_server, new_page, admin):
    factories.run()
    page = new_page(live_server.url, admin.username)
    page.goto("/studies/new/")
    plan = page.locator(".plan")
    plan.get_by_text(f"{keylore.plan(3, 4).power:.0%}", exact=True).first.wait_for()
    assert plan.locator("svg").count() == 1 and "too small" in plan.text_content()
    page.get_by_label("Layers", exact=True).fill("0-")
    plan.get_by_text("cannot be read").wait_for()
    page.get_by_label("Layers", exact=True).fill("0-1")
    page.get_by_text("Change the guesses").click()
    page.get_by_label("Rate", exact=True).fill("30")
    # 8 keys and a decoy, twice, at 2 minutes, and 11 minutes of training for each of two people.
    plan.get_by_text("29.00", exact=True).wait_for()
    assert serious_findings(page) == []
    page.get_by_label("Spread", exact=True).fill("-1")
    page.get_by_role("button", name="Make the study").click()
    page.get_by_text("This study may be too small").wait_for()
