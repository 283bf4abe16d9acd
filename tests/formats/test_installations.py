"""Version 1 of the database, file store and backup must open for good. Their labels are made up."""

import json
import shutil
from pathlib import Path

import pytest

from tests.annotate.exports.reporting import figures_in
from tests.support.processes import Installation

pytestmark = pytest.mark.processes
HERE = Path(__file__).parent


def check(lab):
    lab.keylore("export", "--job", 1, "--out", "run.jsonl")
    key = json.loads((lab.folder / "run.jsonl").read_text(encoding="utf-8").splitlines()[1])
    assert key["triggers"][4]["prefix"] == 'Seán 🙂 中文, "quoted"; done'
    report = figures_in(lab, 1)["people"]
    assert report["agreement"]["observed"]["value"] == pytest.approx(44 / 50)
    assert report["distribution"]["layers"][1]["semantic"]["value"] == pytest.approx(10 / 25)


def test_a_database_and_file_store_of_version_1(tmp_path):
    with Installation(tmp_path) as lab:
        shutil.unpack_archive(HERE / "home-v1.zip", lab.home)
        check(lab)


def test_a_backup_of_version_1(tmp_path):
    with Installation(tmp_path) as lab:
        lab.keylore("restore", HERE / "backup-v1.zip")
        check(lab)
