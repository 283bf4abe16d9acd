"""Starting a study from a template, from another study, or from a file."""

import html
import io
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.studies import designs
from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Study
from annotate.studies.practice_keys import add_practice_key
from annotate.studies.setup import change_settings
from mining.errors import UserError
from tests.support import factories, studies


def as_filled_in(page):
    """What the browser would send of the new-study form."""
    form = page.context["form"]
    sent = {field.name: field.value() for field in form if field.value() not in (None, False)}
    hidden = re.search(r'name="design" value="([^"]*)"', page.text)
    return sent | ({"design": html.unescape(hidden[1])} if hidden else {})


def test_a_design_is_the_same_after_every_way_of_carrying_it(asking, admin, api, pages):
    save_guideline(asking, "Écoutez.\n\nThen answer.")
    add_practice_key(asking, ["day", "say", "may"], [studies.pattern(basis="rhyme")], "They rhyme")
    change_settings(asking, annotators_per_key=3, overlap_share=0.25, show_next_tokens=True)
    browser, run = pages(admin), factories.run(layers=2, keys=3)
    saved = browser.get(f"/studies/{asking.pk}/design/file/").content
    design = json.loads(saved)
    assert design == api(admin).get(f"/api/v1/studies/{asking.pk}/design/").json()
    assert "seed" not in saved.decode()

    own = {"run": run.pk, "name": asking.name}
    assert api(admin).post("/api/v1/studies/", own | {"design": design}).status_code == 201
    copying = f"/studies/new/?copy={asking.pk}"
    browser.post(copying, as_filled_in(browser.get(copying)) | own)
    loaded = browser.post("/studies/new/", {"design_file": SimpleUploadedFile("d.json", saved)})
    browser.post("/studies/new/", as_filled_in(loaded) | own)
    copies = Study.objects.filter(run=run)
    assert [designs.design_of(copy).as_data() for copy in copies] == [design] * 3
    assert len({copy.seed for copy in copies}) == 3
    assert {len(studies.key_tasks(copy)) for copy in copies} == {2}


def test_the_templates(db, admin, api, pages):
    run = factories.run(layers=1, keys=1)

    def made(**body):
        study = api(admin).post("/api/v1/studies/", {"run": run.pk} | body).json()
        return designs.design_of(Study.objects.get(pk=study["id"]))

    assert made(template="paper") == made()
    quick = made(template="quick", annotators_per_key=3)
    assert not quick.scheme.asks_patterns
    assert (quick.settings["decoy_share"], quick.settings["annotators_per_key"]) == (0.2, 3)
    assert len(made(template="keys-against-features").scheme.questions) == 2

    browser, url = pages(admin), "/studies/new/?template=quick"
    browser.post(url, as_filled_in(browser.get(url)) | {"run": run.pk})
    assert Study.objects.latest("id").scheme == quick.scheme
    refused = browser.post(url, {"design_file": SimpleUploadedFile("d.json", b"a,b")})
    assert "“d.json” is not JSON" in refused.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "keylore.study"}, "not a study’s design"),
        ({"version": 2}, "not of version 1"),
        ({"settings": {"decoy_shares": 0.2}}, "no field 'decoy_shares'"),
        ({"settings": {"decoy_share": 2}}, "settings, decoy_share"),
        (
            {"questions": [{"name": "a", "type": "text"}]},
            "Question 1, text: This field is required",
        ),
        ({"practice_keys": [{"prefixes": ["a", "b", "c"], "answer": []}]}, "does not ask for"),
        ({"about": "x" * designs.MAX_BYTES}, "too large"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(change, cause):
    file = io.BytesIO(json.dumps(designs.template("quick").as_data() | change).encode())
    with pytest.raises(UserError, match=cause):
        designs.read_design_file(file, "d.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_reads_the_same(encoding):
    design = designs.template("paper")
    saved = design.as_json().replace("\n", "\r\n").encode(encoding)
    assert designs.read_design_file(io.BytesIO(saved), "d.json") == design
