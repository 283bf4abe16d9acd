"""Version 1 of the run file and the study archive must open for good. Their labels are made up."""

from pathlib import Path

import pytest

from annotate.exports.importing import import_file
from annotate.runs.models import Run
from annotate.runs.stores import open_store
from annotate.studies.models import Study
from tests.annotate.exports.conftest import rows_of
from tests.annotate.exports.reporting import all_figures

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def file_store(db, settings, tmp_path):
    settings.MEDIA_ROOT = settings.KEYLORE_FILES = tmp_path


def check_run(run):
    assert (run.model, run.revision, run.layers) == ("tests/made-up", "f" * 40, 2)
    assert (run.header["sentences"], run.header["seed"]) == (1000, 3)
    keys = run.keys.filter(decoy="").values_list("layer", "index", "size")
    assert list(keys) == [(0, 100, 25), (0, 107, 25), (1, 100, 25), (1, 107, 25)]
    store = open_store(run)
    decoys = [decoy.decoy for decoy in store.decoys()]
    assert decoys == ["random_prefixes"] * 2 + ["random_direction"] * 2
    key = store.key(0, 100)
    assert (len(key.triggers), len(key.reserve)) == (25, 3)
    assert key.triggers[4].prefix == 'Seán 🙂 中文, "quoted"; done'
    third = key.triggers[2]
    assert (third.sentence, third.document) == ("-3 degrees north again.", "Document 2")
    assert (third.token_ids, third.offsets) == ([96, 767, 587], [(0, 2), (2, 10), (10, 16)])
    assert (third.coefficients, third.next_token) == ([0.1, 0.1, 4.875], " again")


def test_a_run_file_of_version_1():
    check_run(Run.objects.get(pk=import_file(HERE / "run-v1.jsonl.gz").id))


def test_a_study_archive_of_version_1():
    study = Study.objects.get(pk=import_file(HERE / "study-v1.zip").id)
    check_run(study.run)
    assert study.name == "Labels made up for tests"
    assert [row["status"] for row in rows_of(study, "annotations")] == [
        *("superseded", "counted", "counted", "surplus", "model", "adjudicated"),
        *("counted", "counted", "counted", "later", "counted", "practice"),
    ]
    assert [
        (row["description"], row["kind"], row["ranks"])
        for row in rows_of(study, "patterns")
        if row["annotation"] == "L0N100/annotator-1/2"
    ] == [("Signs", "shallow", [0, 1, 2, 3]), ("海", "semantic", [3, 4, 5])]
    assert [row["reason"] for row in rows_of(study, "skips")] == ["-unclear"]
    assert [row["is_trigger"] for row in rows_of(study, "verifications")] == [True, False]
    # Two keys have two answers each, which differ on 3 of the 25 prefixes of each.
    report = all_figures(study.pk)["people"]
    assert report["agreement"]["observed"]["value"] == pytest.approx(44 / 50)
    assert report["distribution"]["layers"][1]["semantic"]["value"] == pytest.approx(10 / 25)
