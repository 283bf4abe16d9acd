"""Every benchmark still runs, at its smallest size. Nothing here is timed."""

import json
import subprocess
import sys

import pytest

from tests.needs import ROOT

NAMES = sorted(
    path.stem
    for path in (ROOT / "benchmarks").glob("*.py")
    if '__name__ == "__main__"' in path.read_text("utf-8")
)
FLAGS = {"gpu": ["--device", "cpu"]}


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_its_figures(name, reference, monkeypatch):
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE")
    command = [sys.executable, "-m", f"benchmarks.{name}", "--quick", "--json"]
    command += ["--data", reference(""), *FLAGS.get(name, ())]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout)
