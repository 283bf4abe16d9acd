"""A new basis is one edit: a line in `BASES`."""

import re
from pathlib import Path

import pytest
from django.core.management import call_command

from annotate import scheme
from annotate.exports.archive.reading import import_archive
from annotate.studies.models import Pattern, Study
from tests.support import factories, studies
from tests.support.raters import Rater, pattern

pytestmark = pytest.mark.django_db
RHYME = scheme.Basis("rhyme_or_rhythm", "Sound", "shallow", "R", "A sound", "Rhymes with “day”")


@pytest.fixture
def older():
    return studies.study()


@pytest.fixture
def newer(older, monkeypatch):
    monkeypatch.setattr(scheme, "BASES", (*scheme.BASES, RHYME))
    return studies.study(older.run)


def test_a_new_basis_reaches_every_place(newer, admin, annotator, api, pages, tmp_path):
    def shown(address, user=admin):
        response = pages(user).get(address)
        assert response.status_code == 200
        return response.text

    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    assert "| Sound | A sound | Rhymes with “day” | shallow |" in newer.guidelines.get().text
    assert 'name="rhyme_or_rhythm"' in shown("/studies/new/")
    screen = shown(f"/label/{newer.pk}/", annotator)
    assert "Sound <kbd>R</kbd>" in screen
    assert '"name": "rhyme_or_rhythm", "label": "Sound", "kind": "shallow"' in screen

    Rater(api(annotator), newer, annotator).label_all(pattern(kind="", basis=RHYME.name))
    assert set(Pattern.objects.values_list("kind", "basis")) == {("shallow", RHYME.name)}
    root = f"/studies/{newer.pk}"
    assert "Sound is shallow" in shown(f"{root}/settings/")
    assert "Sound (shallow)" in shown(f"{root}/practice/new/")

    Study.objects.update(state="closed")
    assert "syntax and sound as shallow" in shown(f"{root}/report/paper/")
    assert "Sound as semantic" in shown(f"{root}/report/sensitivity/")
    turned = api(admin).get(f"/api/v1{root}/report/", {RHYME.name: "semantic"}).json()
    assert turned["computed_from"].endswith("sound as semantic")
    assert turned["distribution"]["overall"]["semantic"]["value"] == pytest.approx(3 / 25)

    archive = tmp_path / "study.zip"
    archive.write_bytes(api(admin).get(f"/api/v1{root}/export/?format=archive").getvalue())
    import_archive(archive, archive.name)
    assert Study.objects.latest("id").scheme == newer.scheme


def test_a_study_keeps_the_bases_that_it_was_made_with(older, newer, annotator, api, pages):
    assert RHYME.name not in pages(annotator).get(f"/label/{older.pk}/").text
    rater = Rater(api(annotator), older, annotator)
    refused = rater.submit(rater.claim(), pattern(basis=RHYME.name))
    assert refused.status_code == 400
    assert "unknown basis" in refused.text
    Study.objects.update(state="closed")
    outsider = factories.user("outsider", "admin")
    both = api(outsider).get("/api/v1/studies/compare/", {"study": [newer.pk, older.pk]})
    assert both.status_code == 200


def test_no_other_source_names_a_basis():
    root = Path(scheme.__file__).parent
    naming = [
        str(path.relative_to(root))
        for ending in ("py", "js", "html")
        for path in root.rglob(f"*.{ending}")
        if "migrations" not in path.parts
        and re.search("word_piece|word_class", path.read_text(encoding="utf-8"))
    ]
    assert naming == ["scheme.py"]
