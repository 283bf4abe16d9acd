"""Long commands say how far they are, on standard error."""

import re

from annotate.exports import meter
from annotate.exports.meter import Meter
from tests.annotate.exports.conftest import exported
from tests.annotate.exports.made_up import write_run


def test_a_meter_counts_across_files():
    told = []
    counter = Meter(lambda *now: told.append(now), "packing", 3_600_000)
    for _ in range(2):
        assert sum(map(len, counter.megabytes([bytes(600_000)] * 3))) == 1_800_000
    assert told == [("packing", done, 3) for done in (1, 2, 3)]


def test_progress_stays_out_of_the_result(study, keylore, tmp_path, monkeypatch):
    assert keylore("export", study.pk, "--format", "csv").stderr == ""
    monkeypatch.setattr(meter, "ROWS_AT_ONCE", 100)
    monkeypatch.setattr(meter, "MEGABYTE", 1000)
    table = keylore("export", study.pk, "--format", "csv")
    assert (table.stderr, table.stdout_bytes) == ("Writing: 100 rows\n", exported(study, "csv"))
    archive, backup = tmp_path / "study.zip", tmp_path / "backup.zip"
    for words, shown in [
        (("export", study.pk, "--format=huggingface", "--out", tmp_path / "set"), "100 rows"),
        (("export", study.pk, "--format=archive", "--out", archive), r"Writing: \d+ MB"),
        (("export", "--job", study.run_id), "Writing: 1 of 8 lines"),
        (("import", archive), r"Checking: \d+ of \d+ MB\nReading: \d+ of \d+ MB"),
        (("import", write_run(tmp_path / "run.jsonl")), "Reading: 1 of 8 lines"),
        (("backup", backup), r"Writing: \d+ MB"),
    ]:
        result = keylore(*words)
        assert result.exit_code == 0 and re.search(shown, result.stderr), result.stderr
    monkeypatch.setattr("annotate.cli.commands.restore.setup", lambda: None)
    assert re.match(r"Checking: \d+ of \d+ MB\n.*is in use", keylore("restore", backup).stderr)
