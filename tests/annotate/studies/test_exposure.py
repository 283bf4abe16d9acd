"""What someone has seen follows them to other studies, and costs no rater their blinding."""

from importlib import import_module

import pytest
from django.apps import apps

from annotate.cli.blinding import warn_of_unblinding
from annotate.labelling import claims, slots, verification
from annotate.studies import blinding, setup
from annotate.studies.members import add_members
from annotate.studies.models import WithheldTask
from annotate.studies.progress import study_progress
from tests.support import factories, studies
from tests.support.studies import key_tasks, pattern, submit
from tests.support.unblinding import agree, is_asked

COMMIT = "c3" * 20


def run(model="lab/gpt", keys=2, **fields):
    return factories.run(layers=2, keys=keys, model=model, revision=COMMIT, **fields)


def open_to(user, study):
    [member] = add_members(study, [user])
    return {str(task.key) for task in slots.keys_left(member)}


def new_study_form(client, run):
    form = client.get("/studies/new/").context["form"]
    return {field.name: field.value() for field in form if field.value() is not None} | {
        "run": run.pk
    }


def test_a_look_at_a_run_is_agreed_to_and_carries_to_later_studies_of_its_keys(admin, bare_pages):
    seen, client = run(), bare_pages(admin)
    asked = client.get(f"/runs/{seen.pk}/keys/")
    assert is_asked(asked) and not admin.looks.exists()
    assert client.get(agree(client, asked).url).status_code == 200

    assert "You have seen keys of" in client.get("/studies/new/").text
    made = client.post("/studies/new/", new_study_form(client, seen), follow=True)
    assert "already seen some of these keys: admin1." in made.text
    larger = run("gpt", keys=3)
    assert blinding.is_unblinded(admin, studies.study(larger, keys=[(1, 107)]))
    assert not blinding.is_unblinded(admin, studies.study(larger, keys=[(1, 114)]))
    assert not blinding.is_unblinded(admin, studies.study(run(header={"sign": "negative"})))


def test_a_model_from_the_hub_and_its_copy_in_a_folder_share_a_blinding(researcher):
    def study(model, fingerprint):
        header = {"weights_fingerprint": fingerprint}
        return studies.study(factories.run(layers=1, keys=1, model=model, header=header))

    blinding.unblind(researcher, [study("lab/gpt", "e5" * 20)])
    assert blinding.is_unblinded(researcher, study("/models/copy", "e5" * 20))
    assert not blinding.is_unblinded(researcher, study("/models/other", "f6" * 20))


def test_a_script_that_lists_keys_before_making_a_study_can_still_label_it(admin, api, pages):
    listed = run()
    assert api(admin).get(f"/api/v1/runs/{listed.pk}/keys/").status_code == 200
    study = studies.study(listed, [admin])
    assert not submit(key_tasks(study)[0], admin).unblinded
    assert "A script of theirs read" in pages(admin).get(f"/studies/{study.pk}/raters/").text


def test_whoever_saw_a_pilot_is_not_blind_to_its_keys_or_handed_its_decoys(
    researcher, admin, pages
):
    pilot = studies.study(run(), keys=[(0, 100)], decoy_share=0.5)
    blinding.unblind(researcher, [pilot])
    same_key = studies.study(run("gpt"), keys=[(0, 100)])
    raters = pages(admin).get(f"/studies/{same_key.pk}/raters/").text
    assert "researcher1 (researcher, unblinded)" in raters and "admin1 (admin)" in raters
    assert not blinding.is_unblinded(researcher, studies.study(factories.run()))

    others = studies.study(run(), keys=[(0, 107), (1, 100), (1, 107)], decoy_share=0.5)
    assert not blinding.is_unblinded(researcher, others)
    [decoy], [withheld] = studies.decoy_tasks(pilot), researcher.withheld.all()
    assert withheld.task.study == others
    assert withheld.task.key.triggers.first().prefix == decoy.key.triggers.first().prefix


def test_a_key_added_later_is_withheld_from_whoever_saw_it(researcher, admin, api, pages):
    pilot = studies.study(run(), keys=[(0, 100)], open_to_all=False)
    blinding.unblind(researcher, [pilot])
    study = studies.study(run(), [researcher], keys=[(0, 107)], annotators_per_key=1)
    added = pages(admin).post(f"/studies/{study.pk}/settings/", {"add_keys": ""}, follow=True)
    assert "would know them: researcher1 (1)." in added.text
    assert not blinding.is_unblinded(researcher, study)
    assert open_to(researcher, study) == {"0:107", "1:100", "1:107"}
    assert study_progress(study).short_of_raters == 1
    assert api(researcher).get(f"/api/v1/studies/{pilot.pk}/tasks/").status_code == 200


@pytest.mark.parametrize(
    ("choice", "withheld"),
    [({"layers": [1]}, True), ({"keys": [(1, 107)]}, True), ({"keys_per_layer": 1}, False)],
)
def test_an_admin_is_not_handed_tasks_whose_place_they_chose(
    admin, annotator, pages, choice, withheld
):
    study = studies.study(run(), [admin], keys=[(0, 100)], decoy_share=0.5)
    settings = f"/studies/{study.pk}/settings/"
    assert "withheld from you" not in pages(admin).get(settings).text
    for task in study.tasks.filter(practice=None):
        submit(task, admin)
    assert "they will be withheld from you" in pages(admin).get(settings).text
    setup.add_keys(study, **choice, by=admin)
    assert bool(open_to(admin, study)) is not withheld
    assert len(open_to(annotator, study)) > 2 and not blinding.is_unblinded(admin, study)


def test_an_admin_is_not_handed_decoys_that_they_add_at_the_end(admin):
    study = studies.study(run(), [admin])
    for task in key_tasks(study):
        submit(task, admin)
    setup.change_settings(study, admin, decoy_share=0.5)
    assert len(studies.decoy_tasks(study)) == 4 and open_to(admin, study) == set()


def labelled_for_verification(by):
    study = studies.study(run(), keys=[(0, 100)], annotators_per_key=1, verification=True)
    submit(key_tasks(study)[0], by, pattern())
    return study


def test_whoever_verified_a_key_is_not_handed_it_in_any_study(admin, annotator):
    earlier, grown = studies.study(run("gpt")), studies.study(run(), keys=[(1, 100)])
    [verifier] = add_members(labelled_for_verification(admin), [annotator])
    assert verification.claim(verifier)
    later = studies.study(run())
    setup.add_keys(grown)
    for study in (earlier, later, grown):
        assert open_to(annotator, study) == {"0:107", "1:100", "1:107"}
        assert "0:100" in open_to(admin, study)
    assert "0:100" in open_to(annotator, studies.study(factories.run()))
    [again] = add_members(labelled_for_verification(admin), [annotator])
    assert verification.claim(again) is None

    rows = set(WithheldTask.objects.values_list("task", "user"))
    WithheldTask.objects.all().delete()
    import_module("annotate.studies.migrations.0007_withhold_verified_keys").withhold(apps, None)
    assert set(WithheldTask.objects.values_list("task", "user")) == rows


def test_whoever_was_shown_a_key_in_one_study_does_not_verify_it_in_another(
    admin, annotator, researcher
):
    [labeller] = add_members(studies.study(run("gpt"), keys=[(0, 100)]), [annotator])
    assert claims.claim(labeller)
    knows, does_not = add_members(labelled_for_verification(admin), [annotator, researcher])
    assert verification.claim(knows) is None
    assert verification.claim(does_not)


def test_a_command_names_the_staff_whom_its_file_would_unblind(admin, annotator, capsys):
    study = studies.study(run(), [admin, annotator])
    warn_of_unblinding("other weights")
    assert capsys.readouterr().err == ""
    warn_of_unblinding(COMMIT)
    assert capsys.readouterr().err.startswith(f"Still blind: admin1 in study {study.pk}. ")
    blinding.unblind(admin, [study])
    warn_of_unblinding()
    assert capsys.readouterr().err == ""
