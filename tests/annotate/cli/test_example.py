"""The finished example that the demo loads."""

import json
import re
import zipfile
from dataclasses import replace

import pytest
from django.utils.html import strip_tags

from annotate.accounts.models import User
from annotate.cli import demo
from annotate.exports.croissant import croissant
from annotate.runs.forms import ROOMY_RUN
from annotate.runs.models import Corpus
from annotate.studies.blinding import has_seen
from annotate.studies.models import Study
from annotate.studies.setup import change_settings, create_study
from mining.catalog import MiningOptions
from mining.triggers.keys import choose_rows
from tests.support import factories, plain_report
from tests.support.unblinding import is_asked


def shipped():
    """The archive's keys and decoys, read with nothing of the product."""
    with zipfile.ZipFile(demo.EXAMPLE) as archive:
        keys, tasks, turns, answers, patterns = (
            {row["id"]: row for row in map(json.loads, archive.read(f"{name}.jsonl").splitlines())}
            for name in ("keys", "tasks", "assignments", "annotations", "patterns")
        )
    for answer in answers.values():
        turn = turns[answer["assignment"]]
        own = [one for one in patterns.values() if one["annotation"] == answer["id"]]
        keys[tasks[turn["task"]]["key"]].setdefault("answers", {})[turn["member"]] = own
    return list(keys.values())


@pytest.fixture
def example(db):
    demo.load_example()
    return Study.objects.get()


def test_it_has_two_answers_a_task_and_no_key_of_the_demo_s_run():
    keys = shipped()
    assert [len(key["answers"]) for key in keys] == [2] * 60
    rows = choose_rows(MiningOptions(**ROOMY_RUN), [3072] * 6)
    mined = set(zip(rows.layer.tolist(), rows.index.tolist(), strict=True))
    assert len(mined) > 1800 and mined.isdisjoint((key["layer"], key["index"]) for key in keys)


def test_its_report_is_full_and_never_passes_for_people_s(example, admin, bare_pages):
    client, api = bare_pages(admin), f"/api/v1/studies/{example.pk}/report/"
    home = client.get("/", follow=True).text
    assert "Model-labelled" in home and home.count("primary") == 1
    report, agreement, explorer = re.findall(r'name="next" value="([^"]+)"', home)
    assert client.post(f"/studies/{example.pk}/unblind/", {"next": report}).url == report
    assert not User.objects.filter(memberships__study=example, is_model=False)

    keys = [key for key in shipped() if not key["decoy"]]
    results, agreed = (client.get(api + part).json() for part in ("", "agreement/"))
    assert results["model_labelled"] and agreed["model_labelled"] and not results["missing"]
    assert results["agreement"]["shared_keys"] == 0
    for name, expected in plain_report.shares(keys).items():
        assert results["distribution"]["overall"][name]["value"] == pytest.approx(expected[0])
    for name, expected in plain_report.agreement(keys).items():
        assert results["model_agreement"][name]["value"] == pytest.approx(expected)
        assert agreed["prefixes"][name]["value"] == pytest.approx(expected)
    f1 = plain_report.pattern_agreement(keys)["f1"]
    assert agreed["patterns"]["f1"]["value"] == pytest.approx(f1)
    assert "model-labelled" in results["findings"]["found"]
    assert client.get(f"{api}?answers=people").json()["distribution"]["overall"]["keys"] == 0
    assert client.get(f"{api}model/").json()["overall"] is None

    paper = client.get(f"{api}paper/").json()
    assert "by Claude, Anthropic’s model" in paper["methods"]
    assert "α among model raters" in paper["results"]
    assert not re.search("annotator|people", str(paper), re.IGNORECASE)
    for page in (report, agreement, *(report + part for part in ("sensitivity/", "keys/"))):
        text = strip_tags(client.get(page).text)
        assert "Model-labelled by Claude" in text and "No overlap" not in text
        assert not re.search(r"(?<!one )annotator(?! a key)|people’s answers", text, re.IGNORECASE)
    assert "(model-labelled)" in client.get(explorer).text
    assert client.get(f"{explorer}0/{keys[0]['index']}/").text.count("Model-labelled") == 2
    labels = client.get(f"/api/v1/studies/{example.pk}/export/?format=jsonl").getvalue()
    assert {json.loads(line)["model_labelled"] for line in labels.splitlines()} == {True}
    assert "Its answers are model-labelled" in client.get(f"/studies/{example.pk}/").text
    assert "All are model-labelled" in client.get(f"/studies/{example.pk}/export/").text
    assert b"model-labelled by Claude" in croissant(example, {})


def test_looking_costs_no_blinding_in_a_study_of_other_keys(
    example, admin, bare_pages, monkeypatch
):
    monkeypatch.setattr("annotate.runs.api.probes._WAIT_SECONDS", 0)
    run, key = example.run, example.run.keys.filter(decoy="").first()
    model = {"model": run.model, "revision": run.revision}
    own = create_study(factories.run(1, 2, **model), members=[admin])
    client = bare_pages(admin)
    assert is_asked(client.get(f"/runs/{run.pk}/keys/"))
    client.post(f"/studies/{example.pk}/unblind/")

    def probe(name, **arguments):
        body = {"name": name, "arguments": {"text": "We", **arguments}}
        return client.post(f"/api/v1/jobs/{run.pk}/probes/", body, "application/json")

    page = f"/runs/{run.pk}/keys/{key.layer}/{key.index}/"
    assert [client.get(each).status_code for each in (page, f"/runs/{run.pk}/keys/")] == [200, 200]
    asked = probe("key_on_text", layer=key.layer, index=key.index)
    assert client.get(f"/api/v1/probes/{asked.json()['id']}/").status_code == 202
    # Whatever can reach the other study's keys is still guarded.
    assert probe("key_on_text", layer=0, index=100).status_code == 403
    assert probe("prompt_layers", layer=key.layer, index=key.index).status_code == 403
    assert is_asked(client.get(f"/runs/{run.pk}/prompt/"))
    later = create_study(own.run)
    assert not has_seen(admin, own) and not has_seen(admin, later)

    same_key = replace(factories.key_records(1, 1)[0], index=key.index)
    assert has_seen(admin, create_study(factories.run(records=[same_key], **model)))

    change_settings(example, archived=True)
    demo.load_example()
    Study.objects.update(example=False)
    Corpus.objects.create(name=demo.CORPUS_NAME, credit=demo.CREDIT)
    demo.load_example()
    assert Study.objects.count() == 4
