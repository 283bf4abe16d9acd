import re

import pytest
from django.core.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.test import APIRequestFactory

from annotate.studies import blinding, setup
from annotate.studies.answers import study_answers
from annotate.studies.members import add_members
from annotate.studies.revealed import study_totals
from tests.support import factories, studies
from tests.support.raters import Rater
from tests.support.studies import pattern, submit
from tests.support.unblinding import agree, is_asked


def see(user, *shown):
    """As a script would."""
    request = Request(APIRequestFactory().get("/"))
    request.user, request.auth = user, None
    blinding.guard(request, shown)


def test_an_admin_who_labels_unblinds_on_purpose_and_later_labels_are_flagged(study, admin, pages):
    first, second = studies.key_tasks(study)[:2]
    submit(first, admin)
    client, url = pages(admin), f"/studies/{study.pk}/adjudicate/"
    refused = client.get(url)
    assert (refused.status_code, "Unblind me" in refused.text) == (403, True)
    assert client.get(f"/studies/{study.pk}/unblind/").status_code == 200
    assert not blinding.is_unblinded(admin, study)

    assert client.post(f"/studies/{study.pk}/unblind/", {"next": url}).url == url
    assert client.get(url).status_code == 200
    submit(second, admin)
    assert {a.task_id: a.status for a in study_answers(study)} == {
        first.pk: "counted",
        second.pk: "later",
    }


@pytest.mark.parametrize("target", ["https://example.org/", "//example.org/", "studies:list"])
def test_unblinding_leads_only_to_a_page_of_this_site(study, admin, pages, target):
    answer = pages(admin).post(f"/studies/{study.pk}/unblind/", {"next": target})
    assert answer.url == f"/studies/{study.pk}/"


def test_staff_whose_script_read_the_results_are_unblinded_on_joining(study, researcher, pages):
    pages(researcher).get(f"/studies/{study.pk}/")
    assert not blinding.is_unblinded(researcher, study)
    see(researcher, study)
    assert not blinding.is_unblinded(researcher, study)
    add_members(study, [researcher])
    assert submit(studies.key_tasks(study)[0], researcher).unblinded


def test_an_annotator_can_neither_look_nor_unblind(study, annotator, api):
    with pytest.raises(PermissionDenied):
        see(annotator, study)
    assert api(annotator).post(f"/api/v1/studies/{study.pk}/unblind/").status_code == 403
    assert not study.unblindings.exists()


def test_any_run_of_the_model_is_guarded_even_once_the_study_closes(study, admin):
    add_members(study, [admin])
    same_model = factories.run(layers=1, keys=1)
    see(admin, factories.run(layers=1, keys=1, model="tests/other"))
    with pytest.raises(blinding.Blind) as refusal:
        see(admin, same_model)
    assert refusal.value.cost.studies == [study]

    study = setup.change_settings(study, state="closed")
    for shown in (study, same_model):
        with pytest.raises(blinding.Blind):
            see(admin, shown)


def test_another_study_is_guarded_only_if_it_has_the_same_keys(admin):
    rated = studies.study(factories.run(layers=1, keys=2), [admin], keys=[(0, 100)])
    other_run = factories.run(layers=1, keys=2)
    see(admin, studies.study(other_run, keys=[(0, 107)], open_to_all=False))
    assert not blinding.has_seen(admin, rated)
    with pytest.raises(blinding.Blind, match=f"study {rated.pk}"):
        see(admin, studies.study(other_run, keys=[(0, 100)], open_to_all=False))


def test_results_are_refused_to_a_blind_rater_in_the_api(study, admin, api):
    task = studies.key_tasks(study)[0]
    submit(task, admin)
    client, tasks = api(admin), f"/api/v1/studies/{study.pk}/tasks/"
    reads = [tasks, f"{tasks}disputes/", f"{tasks}{task.pk}/comparison/"]
    # A task that does not exist gets the same answer, or ids could be probed for decoys.
    for url in [*reads, f"{tasks}999999/comparison/"]:
        assert "Unblind yourself" in client.get(url).data["detail"]
    assert client.post(f"{tasks}{task.pk}/adjudication/", {"patterns": []}).status_code == 403
    assert client.post(f"/api/v1/studies/{study.pk}/unblind/").status_code == 204
    assert [client.get(url).status_code for url in reads] == [200] * 3


def test_what_a_blind_admin_manages_is_the_same_whatever_was_labelled(admin, people, pages, api):
    """Swap the key behind a labelled task for a decoy of another layer, and change the answer."""
    study = studies.study(members=[admin], decoy_share=0.2, seed=987654321)
    key, decoy = studies.key_tasks(study)[0], studies.decoy_tasks(study)[0]
    written = submit(key, people[0], pattern(), note="A private note")
    skipped = studies.skip(key, people[1])
    parts = ["", "raters/", "guideline/", "guideline/edit/", "practice/", "settings/", "unblind/"]
    api_parts = ["", "progress/", "members/", "guidelines/", "practice-keys/"]
    browser, client = pages(admin), api(admin)

    def everything():
        answers = [browser.get(f"/studies/{study.pk}/{part}") for part in parts]
        answers += [client.get(f"/api/v1/studies/{study.pk}/{part}") for part in api_parts]
        answers.append(browser.get("/studies/"))
        assert {answer.status_code for answer in answers} == {200}
        return [re.sub(r'csrfmiddlewaretoken" value="\w+', "", answer.text) for answer in answers]

    before = everything()
    key.assignments.update(task=decoy)
    written.patterns.update(description="Another", kind="semantic", ranks=[5, 6, 7, 8])
    written.note, skipped.skip_reason = "Changed", "Changed"
    written.save()
    skipped.save(update_fields=["skip_reason"])
    assert everything() == before
    assert not any("987654321" in text for text in before)
    assert not blinding.is_unblinded(admin, study)


def test_a_blind_rater_cannot_question_the_model(study, admin, api):
    add_members(study, [admin])
    question = {"name": "prompt_layers", "arguments": {"text": "The river"}}
    refused = api(admin).post(f"/api/v1/jobs/{study.run_id}/probes/", question)
    assert "Unblind yourself" in refused.data["detail"]


def test_an_admin_who_could_still_join_is_asked_first(study, admin, pages):
    other = studies.study(study.run)
    client = pages(admin)
    refused = client.get(f"/studies/{study.pk}/adjudicate/")
    assert refused.status_code == 403
    assert not admin.unblindings.exists()
    action = re.search(r'action="(/studies/\d+/unblind/)"', refused.text)[1]
    client.post(action, {"also": re.findall(r'name="also" value="(\d+)"', refused.text)})
    assert {each.study for each in admin.unblindings.all()} == {study, other}


@pytest.mark.parametrize("fields", [{"open_to_all": False}, {"state": "closed"}])
def test_the_script_of_an_admin_who_cannot_join_is_only_noted(admin, fields):
    study = studies.study(**fields)
    see(admin, study)
    assert blinding.has_seen(admin, study) and not blinding.is_unblinded(admin, study)
    see(admin, setup.change_settings(study, state="open", open_to_all=True))


def test_totals_unblind_nobody_until_there_is_an_answer(study, admin, researcher, annotator):
    submit(study.practice_keys.first().task, admin)
    for user in (admin, researcher):
        see(user, *study_totals(None, study.pk))
    assert not blinding.seen_by(study)
    submit(studies.key_tasks(study)[0], annotator)
    with pytest.raises(blinding.Blind):
        see(admin, *study_totals(None, study.pk))
    see(researcher, *study_totals(None, study.pk))
    assert blinding.has_seen(researcher, study)


def test_unblinding_frees_the_slot_for_good(admin, annotator, api):
    study = studies.study(factories.run(layers=1, keys=1), annotators_per_key=1)
    first, second = (Rater(api(user), study, user) for user in (admin, annotator))
    sheet = first.claim()
    assert second.claim() is None
    blinding.unblind(admin, [study])
    assert first.save(sheet).status_code == 200
    assert second.claim() is not None


def test_a_closed_study_of_the_same_weights_under_another_name_is_guarded(admin, bare_pages, api):
    def run(model):
        return factories.run(layers=1, keys=2, model=model, revision="d4" * 20)

    closed = studies.study(run("gpt"), state="closed")
    submit(studies.key_tasks(closed)[0], factories.user("earlier"), pattern())
    rated = studies.study(run("lab/gpt"), [admin])
    client = bare_pages(admin)
    for path in (f"runs/{closed.run_id}/keys/", f"studies/{closed.pk}/report/"):
        assert f"(study {rated.pk})" in api(admin).get(f"/api/v1/{path}").data["detail"]
        assert is_asked(asked := client.get(f"/{path}"))
    assert not admin.unblindings.exists()
    assert client.get(agree(client, asked).url).status_code == 200
    assert {each.study for each in admin.unblindings.all()} == {closed, rated}


def test_the_choice_covers_only_what_it_listed(study, admin, bare_pages):
    client = bare_pages(admin)
    asked = client.get(f"/runs/{study.run_id}/keys/")
    made_since = studies.study(factories.run(), keys=[(0, 100)])
    onward = agree(client, asked).url
    assert blinding.is_unblinded(admin, study) and not blinding.is_unblinded(admin, made_since)
    assert is_asked(client.get(onward))
