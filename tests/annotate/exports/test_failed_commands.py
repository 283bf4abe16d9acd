"""A command that fails leaves no half-written file, and spoils no earlier one."""

import os
import signal

import pytest

from annotate.exports import packages
from tests.support.caps import file_size_cap


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_when_the_disk_fills(study, keylore, out):
    (out / "labels.csv").write_bytes(b"An earlier export")
    assert keylore("backup", out / "backup.zip").exit_code == 0
    before = contents(out)
    for *words, name in [
        ("export", study.pk, "--out", "labels.csv"),
        ("export", study.pk, "--out", "labels.parquet"),
        ("export", study.pk, "--format=archive", "--out", "study.zip"),
        ("export", study.pk, "--format=huggingface", "--out", "dataset"),
        ("export", "--job", study.run_id, "--out", "run.jsonl.gz"),
        ("backup", "backup.zip"),
    ]:
        with file_size_cap(1000):
            result = keylore(*words, out / name)
        assert result.exit_code == 1 and "File too large" in result.stderr, name
        assert contents(out) == before, name


def test_when_it_is_terminated(study, keylore, out, monkeypatch):
    add = packages.PackageWriter.add

    def add_and_be_terminated(*given):
        add(*given)
        assert contents(out)
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(packages.PackageWriter, "add", add_and_be_terminated)
    assert keylore("backup", out / "backup.zip").exit_code == 128 + signal.SIGTERM
    assert not contents(out)


def test_a_pipe_is_not_replaced_by_a_file(study, keylore, out):
    os.mkfifo(out / "pipe")
    result = keylore("export", study.pk, "--format=csv", "--out", out / "pipe")
    assert "not an ordinary file" in result.stderr and (out / "pipe").is_fifo()
