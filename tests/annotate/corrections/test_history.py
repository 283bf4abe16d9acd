"""A study's history, taking keys back, and changing names, roles and what is archived."""

from collections import Counter

from annotate.accounts import links
from annotate.runs.models import Corpus
from annotate.studies import blinding
from annotate.studies.additions import additions, take_back
from annotate.studies.exclusions import exclude_key, exclude_rater
from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Annotation, WithheldTask
from annotate.studies.setup import add_keys, change_settings, create_study
from tests.annotate.corrections.test_figures import address
from tests.support import factories, studies


def story(ask, **options):
    return ask("get", "history/", **options)["results"][::-1]


def test_each_change_is_listed_with_its_author(study, admin, annotator, ask):
    already = len(story(ask))
    ask("patch", "", {"name": "Better", "overlap_share": 0.5, "show_next_tokens": True})
    ask("patch", "", {"name": "Better", "state": "paused"})
    ask("post", "keys/", {"keys_per_layer": 1})
    member = ask("post", "members/", {"user": annotator.pk})["id"]
    ask("post", "members/", {"user": annotator.pk})
    ask("delete", f"members/{member}/")
    ask("post", "guidelines/", {"text": "Look closely."})
    key = ask("post", "practice-keys/", {"prefixes": ["a", "b", "c"], "answer": []})["id"]
    ask("delete", f"practice-keys/{key}/")
    ask("post", "unblind/")
    entries = story(ask)[already:]
    assert {entry["by"] for entry in entries} == {"admin1"}
    assert [(entry["summary"], entry["rater"]) for entry in entries] == [
        (
            "Renamed the study from “A test study” to “Better”. Changed “overlap share” from "
            "100% to 50%. Turned on “show next tokens”.",
            None,
        ),
        ("Paused the study.", None),
        ("Added 3 keys.", None),
        ("Added a rater.", "annotator1"),
        ("Removed a rater.", "annotator1"),
        ("Saved version 2 of the guideline.", None),
        ("Added a practice key.", None),
        ("Retired a practice key.", None),
        ("Was unblinded.", None),
    ]


def test_a_study_from_before_the_record_has_what_its_dates_tell(study, ask):
    save_guideline(study, "Look closely.")
    study.events.all().delete()
    assert [(entry["summary"], entry["by"]) for entry in story(ask)] == [
        ("Made the study.", None),
        ("Saved version 2 of the guideline.", None),
    ]


def test_a_blind_reader_learns_no_key_and_no_result(study, people, admin, researcher, api, pages):
    exclude_rater(study, people[0], "Four seconds a key", admin)
    blinding.unblind(admin, [study])
    exclude_rater(study, people[1], "SECRET: called every late key shallow", admin)
    layer, index = address(studies.key_tasks(study)[0])
    exclude_key(study, (layer, index), "SECRET: all about ships", admin)
    add_keys(study, keys_per_layer=1, by=admin)
    added = additions(study).get().keys[0]
    secrets = ["SECRET", *(f"{a}{mark}{b}" for a, b in ((layer, index), added) for mark in ":,")]

    def read():
        return "".join(
            client.get(f"{root}/studies/{study.pk}/{part}/").content.decode()
            for client, root in ((pages(researcher), ""), (api(researcher), "/api/v1"))
            for part in ("history", "exclusions")
        )

    shown = read()
    assert "Four seconds" in shown and not any(secret in shown for secret in secrets)
    assert not blinding.is_unblinded(researcher, study)
    blinding.unblind(researcher, [study])
    shown = read()
    assert all(secret in shown for secret in secrets)


def test_taking_keys_back_restores_the_study_and_loses_no_answer(study, people, admin, ask):
    change_settings(study, decoy_share=0.25)
    before = set(study.tasks.filter(practice=None))
    add_keys(study, keys_per_layer=2, by=admin)
    assert len(studies.decoy_tasks(study)) == 4
    answered = next(task for task in studies.key_tasks(study) if task not in before)
    studies.submit(answered, people[0], studies.pattern())
    route = f"history/{story(ask)[-1]['id']}/take-back/"
    assert ask("post", route) == {"removed": 5, "excluded": 1}
    assert set(study.tasks.filter(practice=None)) == before | {answered}
    assert study.exclusions.get(task=answered).reason == "Added by mistake"
    assert Annotation.objects.count() == 1
    assert [row["key"] for row in ask("get", "exclusions/")["results"]] == [None]
    assert ask("get", "progress/")["tasks"] == len(before)
    assert "already been taken back" in ask("post", route, status=409)["detail"]

    assert add_keys(study, keys_per_layer=2, by=admin) == 5
    ask("post", route, status=409)


def test_keys_that_are_withheld_from_someone_can_be_taken_back(study, people, admin, ask):
    studies.submit(studies.key_tasks(study)[0], people[0], studies.pattern())
    before = set(study.tasks.all())
    add_keys(study, layers=[0], by=admin)
    assert WithheldTask.objects.filter(user=admin).exists()
    ask("post", f"history/{additions(study).get().pk}/take-back/")
    assert set(study.tasks.all()) == before
    assert not WithheldTask.objects.exists()


def test_keys_that_were_seen_stay_seen_when_they_are_taken_back(study, admin, researcher):
    add_keys(study, keys_per_layer=1, by=admin)
    addition = additions(study).get()
    blinding.unblind(researcher, [study])
    take_back(addition, admin)
    blinding.unblind(admin, [study])
    later = create_study(study.run, keys=[tuple(addition.keys[0])])
    assert blinding.is_unblinded(researcher, later)
    assert not blinding.is_unblinded(admin, later)


def test_the_order_is_balanced_again_after_a_lopsided_addition(study, admin, ask):
    add_keys(study, layers=[0], by=admin)
    ask("post", f"history/{additions(study).get().pk}/take-back/")
    layers = list(study.tasks.filter(practice=None).values_list("key__layer", flat=True))
    assert Counter(layers[:3]) == Counter(layers[3:]) == {0: 1, 1: 1, 2: 1}


def test_an_archived_study_is_closed_and_leaves_the_lists(study, people, admin, ask, pages):
    def listed(user, address):
        return study.name in pages(user).get(address).text

    assert ask("patch", "", {"archived": True})["state"] == "closed"
    assert not listed(admin, "/studies/") and not listed(people[0], "/label/")
    assert listed(admin, "/studies/?archived=1")
    ask("patch", "", {"archived": True, "state": "open"}, status=400)
    assert ask("patch", "", {"state": "open"})["archived"] is False
    assert listed(admin, "/studies/") and listed(people[0], "/label/")


def test_renaming_and_archiving_runs_and_corpora(study, admin, api, pages):
    run, corpus = study.run, Corpus.objects.create(name="Old")
    changed = api(admin).patch(f"/api/v1/runs/{run.pk}/", {"name": "New", "archived": True}).json()
    assert (changed["name"], changed["archived"]) == ("New", True)
    pages(admin).post(f"/jobs/{run.pk}/rename/", {"name": " Newer "})
    pages(admin).post(f"/corpora/{corpus.pk}/rename/", {"name": "Novels", "credit": "A library"})
    assert pages(admin).post(f"/jobs/{run.pk}/rename/", {"name": " "}).status_code == 400
    for each in (run, corpus, study):
        each.refresh_from_db()
    assert (run.name, corpus.name, corpus.credit) == ("Newer", "Novels", "A library")
    assert study.name == "A test study"


def test_an_invitation_can_be_given_another_role(admin, api, client):
    link, path = links.invite("admin", admin)
    route = f"/api/v1/invitations/{link.pk}/"
    assert api(admin).patch(route, {"role": "annotator"}).json()["role"] == "annotator"
    passwords = dict.fromkeys(("password1", "password2"), factories.PASSWORD)
    client.post(path, {"username": "invited"} | passwords)
    assert client.get("/api/v1/people/me/").json()["role"] == "annotator"
    reset = links.password_reset(admin, admin)[0]
    refusal = api(admin).patch(f"/api/v1/invitations/{reset.pk}/", {"role": "annotator"})
    assert refusal.status_code == 400
