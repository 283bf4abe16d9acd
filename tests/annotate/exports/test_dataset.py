import json
from datetime import datetime
from hashlib import sha256

import pytest
from huggingface_hub import DatasetCard, constants
from markdown_it import MarkdownIt

from annotate.exports.formats import Export
from annotate.exports.tables import TABLES
from annotate.studies.guidelines import save_guideline
from tests.annotate.exports.conftest import rows_of
from tests.annotate.exports.made_up import full_study
from tests.annotate.exports.reporting import all_figures
from tests.support import studies
from tests.support.network import reaching_only


@pytest.fixture
def folder_of(tmp_path):
    def write(study):
        Export(study, "huggingface").write_folder(tmp_path / "exported")
        return tmp_path / "exported"

    return write


@pytest.fixture
def load(monkeypatch, tmp_path):
    with reaching_only():
        import datasets

        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
        yield lambda folder, *name: datasets.load_dataset(
            str(folder), *name, split="train", cache_dir=str(tmp_path / "cache")
        )


def test_datasets_opens_every_table(study, folder_of, load):
    folder = folder_of(study)
    assert load(folder).to_list() == rows_of(study, "labels")
    for name in TABLES:
        assert len(load(folder, name)) == len(rows_of(study, name))


def test_mlcroissant_validates_and_loads_every_table(study, folder_of):
    def plain(value):
        if isinstance(value, list):
            return [plain(each) for each in value]
        if isinstance(value, datetime):
            return value.isoformat()
        return value.decode() if isinstance(value, bytes) else value

    study.name = 'A "study" / 海 <b>'
    study.save()
    folder = folder_of(study)
    with reaching_only():
        import mlcroissant

        dataset = mlcroissant.Dataset(folder / "croissant.json")
        assert dataset.metadata.name == study.name
        assert all("is recommended" in each for each in dataset.metadata.ctx.issues.warnings)
        loaded = {
            table.id: [
                {name.partition("/")[2]: plain(value) for name, value in record.items()}
                for record in dataset.records(table.id)
            ]
            for table in dataset.metadata.record_sets
        }
    expected = {name: rows for name in TABLES if (rows := rows_of(study, name))}
    # As JSON, in which 1, 1.0 and true differ.
    assert json.dumps(loaded, indent=0) == json.dumps(expected, indent=0)
    for file in dataset.metadata.distribution:
        assert file.sha256 == sha256((folder / file.content_url).read_bytes()).hexdigest()


def test_an_unlabelled_study_opens_as_its_keys(db, folder_of, load):
    folder = folder_of(studies.study())
    assert load(folder)[0]["key"] == "L0N100"
    assert "No overlap" in (folder / "README.md").read_text(encoding="utf-8")


def test_the_card_gives_provenance_guideline_and_whose_labels(study, folder_of):
    card = (folder_of(study) / "README.md").read_text(encoding="utf-8")
    assert f"| Model | tests/made-up |\n| Revision | {'f' * 40} |" in card
    assert "People who answered: 3. Model raters: 1." in card
    assert "that counts | 6 | 0 |" in card and "rater’s answer | 0 | 1 |" in card
    assert "They follow no guideline." in card and "Version 1" not in card


def test_the_cards_agreement_is_the_reports(db, folder_of, monkeypatch):
    monkeypatch.setattr("annotate.exports.contents._TASKS_AT_ONCE", 5)
    study = full_study(layers=3, keys=4)
    card = (folder_of(study) / "README.md").read_text(encoding="utf-8").replace("−", "-")
    report = all_figures(study.pk)["people"]["agreement"]
    for title, name in (("α", "krippendorff_alpha"), ("κ", "fleiss_kappa"), ("AC1", "gwet_ac1")):
        assert title + " | {value:.3f} | {low:.3f} to {high:.3f} |".format(**report[name]) in card


def test_users_text_stays_text_in_the_card(study, folder_of):
    study.name = "<img src=x> [a](b) *c* | `d`\n---\nconfigs: 🙂"
    study.save()
    save_guideline(study, "```\n<script>x</script>\n````\n# Loud")
    card = DatasetCard.load(folder_of(study) / "README.md")
    assert card.data.pretty_name == " ".join(study.name.split())
    html = MarkdownIt("commonmark").enable("table").render(card.text)
    assert "<h1>&lt;img src=x&gt; [a](b) *c* | `d` --- configs: 🙂</h1>" in html
    assert "<script>" not in html and html.count("<h1>") == 1
