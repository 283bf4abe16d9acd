import re
from types import SimpleNamespace

import pytest
from django.core.exceptions import PermissionDenied

from annotate.studies import blinding, setup
from annotate.studies.answers import study_answers
from annotate.studies.members import add_members
from annotate.studies.revealed import study_totals
from tests.support import factories, studies
from tests.support.raters import Rater
from tests.support.studies import pattern, submit


def see(user, *shown):
    blinding.guard(SimpleNamespace(user=user), shown)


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


def test_staff_who_look_before_joining_are_recorded(study, researcher, pages):
    pages(researcher).get(f"/studies/{study.pk}/")
    assert not blinding.is_unblinded(researcher, study)
    see(researcher, study)
    assert submit(studies.key_tasks(study)[0], researcher).unblinded


def test_an_annotator_can_neither_look_nor_unblind(study, annotator, api):
    with pytest.raises(PermissionDenied):
        see(annotator, study)
    assert api(annotator).post(f"/api/v1/studies/{study.pk}/unblind/").status_code == 403
    assert not study.unblindings.exists()


def test_any_run_of_the_model_is_guarded_until_the_study_closes(study, admin):
    add_members(study, [admin])
    same_model = factories.run(layers=1, keys=1)
    see(admin, factories.run(layers=1, keys=1, model="tests/other"))
    with pytest.raises(blinding.Blind) as refusal:
        see(admin, same_model)
    assert refusal.value.studies == [study]

    study = setup.change_settings(study, state="closed")
    with pytest.raises(blinding.Blind):
        see(admin, study)
    see(admin, same_model)
    assert blinding.is_unblinded(admin, study)


def test_another_study_is_guarded_only_if_it_has_the_same_keys(admin):
    rated = studies.study(factories.run(layers=1, keys=2), [admin], keys=[(0, 100)])
    other_run = factories.run(layers=1, keys=2)
    see(admin, studies.study(other_run, keys=[(0, 107)], open_to_all=False))
    assert not blinding.is_unblinded(admin, rated)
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
def test_an_admin_who_cannot_join_is_only_recorded(admin, fields):
    study = studies.study(**fields)
    see(admin, study)
    assert blinding.is_unblinded(admin, study)


def test_totals_unblind_nobody_until_there_is_an_answer(study, admin, researcher, annotator):
    submit(study.practice_keys.first().task, admin)
    for user in (admin, researcher):
        see(user, *study_totals(None, study.pk))
    assert not study.unblindings.exists()
    submit(studies.key_tasks(study)[0], annotator)
    with pytest.raises(blinding.Blind):
        see(admin, *study_totals(None, study.pk))
    see(researcher, *study_totals(None, study.pk))
    assert blinding.is_unblinded(researcher, study)


def test_unblinding_frees_the_slot_for_good(admin, annotator, api):
    study = studies.study(factories.run(layers=1, keys=1), annotators_per_key=1)
    first, second = (Rater(api(user), study, user) for user in (admin, annotator))
    sheet = first.claim()
    assert second.claim() is None
    blinding.unblind(admin, [study])
    assert first.save(sheet).status_code == 200
    assert second.claim() is not None


def test_whoever_saw_a_pilot_is_not_blind_to_its_keys_in_the_next_study(researcher):
    run = factories.run(layers=1, keys=2)
    see(researcher, studies.study(run, keys=[(0, 100)], decoy_share=0.5))
    assert blinding.is_unblinded(researcher, studies.study(run))
    assert not blinding.is_unblinded(
        researcher, studies.study(factories.run(layers=1, keys=2, model="tests/other"))
    )


def test_the_admin_is_told_who_is_not_blind_in_a_new_study(study, admin, researcher, pages):
    see(researcher, study)
    client = pages(admin)
    form = client.get("/studies/new/").context["form"]
    typed = {field.name: field.value() for field in form if field.value() is not None}
    made = client.post("/studies/new/", typed | {"run": study.run_id}, follow=True)
    assert "unblinded there: researcher1." in made.text
    raters = client.get(f"/studies/{made.context['study'].pk}/raters/").text
    assert "researcher1 (researcher, unblinded)" in raters
    assert "admin1 (admin)" in raters


def test_adding_a_key_whose_results_someone_has_seen_unblinds_them_from_then_on(researcher):
    run = factories.run(layers=1, keys=2)
    see(researcher, studies.study(run, keys=[(0, 100)], decoy_share=0.5))
    study = studies.study(run, keys=[(0, 107)], decoy_share=0.5)
    submit(studies.key_tasks(study)[0], researcher)
    setup.add_keys(study)
    submit(studies.key_tasks(study)[0], researcher)
    assert [answer.status for answer in study_answers(study)] == ["counted", "later"]
