import pytest

from annotate.studies.forms import KeysForm
from annotate.studies.models import Study
from tests.support import factories, studies


def as_shown(form):
    """What a browser would send if the form were left as it is."""
    return {field.name: field.value() for field in form if field.value() not in (None, False)}


def test_a_study_is_made_with_the_form_as_it_opens(admin, pages):
    run, client = factories.run(), pages(admin)
    form = client.get(f"/studies/new/?run={run.pk}").context["form"]
    made = client.post("/studies/new/", as_shown(form), follow=True)
    study = Study.objects.get()
    assert "Nobody has started yet" in made.text
    assert (study.run, study.annotators_per_key, study.decoy_share) == (run, 2, 0.1)
    assert (study.overlap_share, study.open_to_all, study.practice) == (1, True, True)
    assert not (study.show_coefficients or study.show_next_tokens or study.members.exists())


def test_a_refused_form_keeps_what_was_typed(admin, pages):
    run, client = factories.run(), pages(admin)
    typed = as_shown(client.get("/studies/new/").context["form"])
    typed |= {
        "run": run.pk,
        "name": "Pilot",
        "keys": "0:100, 1:9",
        "join": "on",
        "decoy_share": "25",
    }
    refused = client.post("/studies/new/", typed).text
    assert "did not mine key 1:9" in refused
    assert all(f'value="{typed[name]}"' in refused for name in ("name", "keys", "decoy_share"))
    client.post("/studies/new/", typed | {"keys": "0:100"})
    assert Study.objects.get().members.get().user == admin


@pytest.mark.parametrize(
    ("field", "text", "read"),
    [
        ("layers", "0 - 2, 11;5", [0, 1, 2, 5, 11]),
        ("layers", "3–1", [1, 2, 3]),
        ("keys", "0:12,9: 652 ", [(0, 12), (9, 652)]),
        ("keys", "9", None),
        ("layers", "deep", None),
    ],
)
def test_lists_of_layers_and_keys(field, text, read):
    form = KeysForm({field: text})
    assert form.is_valid() == (read is not None)
    assert form.cleaned_data.get(field) == read


def test_settings_and_more_keys(admin, pages):
    study, client = studies.study(keys_per_layer=1, overlap_share=0.125), pages(admin)
    url = f"/studies/{study.pk}/settings/"
    client.post(url, as_shown(client.get(url).context["form"]) | {"annotators_per_key": 3})
    study.refresh_from_db()
    assert (study.annotators_per_key, study.overlap_share) == (3, 0.125)
    added = client.post(url, {"add_keys": "", "keys_per_layer": 2, "layers": "1"}, follow=True)
    assert "Added 2 keys." in added.text
    assert [task.key.layer for task in studies.key_tasks(study)] == [0, 1, 1, 1, 2]


def test_pause_close_and_reopen(study, admin, pages):
    for state in ("paused", "closed", "open"):
        pages(admin).post(f"/studies/{study.pk}/state/", {"state": state})
        assert Study.objects.get().state == state


def test_adding_and_removing_raters(study, admin, people, pages):
    client, url = pages(admin), f"/studies/{study.pk}/raters/"
    client.post(url, {"users": [people[0].pk, people[1].pk]})
    client.post(f"{url}{study.members.first().pk}/remove/")
    assert [member.active for member in study.members.all()] == [False, True]


def test_editing_the_guideline_adds_a_version(study, admin, people, pages):
    client, url = pages(admin), f"/studies/{study.pk}/guideline/"
    earlier = studies.submit(studies.key_tasks(study)[0], people[0])
    text = "Be **brief**.\r\n\r\n<script>x</script>"
    assert "<strong>brief" in client.post(f"{url}edit/", {"text": text, "preview": ""}).text
    assert study.guidelines.count() == 1
    for _ in range(2):
        shown = client.post(f"{url}edit/", {"text": text}, follow=True).text
    assert [each.version for each in study.guidelines.all()] == [2, 1]
    assert "&lt;script&gt;x" in shown
    assert earlier.guideline.version == 1
    assert "Worked examples" in client.get(f"{url}?version=1").text


def test_a_researcher_reads_and_cannot_change(study, researcher, pages):
    client = pages(researcher)
    for part in ("", "settings/", "raters/", "guideline/", "practice/", "adjudicate/"):
        assert client.get(f"/studies/{study.pk}/{part}").status_code == 200
    for part in ("settings/", "raters/", "guideline/edit/", "state/"):
        assert client.post(f"/studies/{study.pk}/{part}").status_code == 403
