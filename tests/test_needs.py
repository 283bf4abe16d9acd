"""What a run says of the tests that it could not run."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.needs import ROOT

TESTS = """
import pytest
from tests.needs import missing

@pytest.mark.parametrize("program", ["Redis", "Redis", "Chromium"])
def test_program(program):
    missing(program)

def test_outside_data(reference):
    reference("absent.txt")
"""


@pytest.fixture
def closing_lines(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS, encoding="utf-8")
    usual = {name: value for name, value in os.environ.items() if not name.startswith("KEYLORE")}
    usual |= {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(**settings):
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line"]
        options = {"cwd": tmp_path, "env": usual | settings, "encoding": "utf-8"}
        return subprocess.run(command, capture_output=True, **options).stdout.splitlines()[-4:]

    return run


def test_each_reason_is_given_once_with_its_remedy(closing_lines):
    redis, chromium, data, totals = closing_lines()
    assert redis.startswith("2 skipped. Redis is not installed: apt install redis-server")
    assert chromium.startswith("1 skipped. Chromium is not installed: apt install chromium")
    assert "KEYLORE_REFERENCE_DATA" in data
    assert totals.startswith("3 skipped, 1 deselected")


def test_in_ci_a_missing_program_fails_and_so_does_missing_data(closing_lines, tmp_path):
    *_, totals = closing_lines(KEYLORE_REQUIRE_TOOLS="1", KEYLORE_REFERENCE_DATA=str(tmp_path))
    assert totals.startswith("4 failed")


def test_the_list_of_slow_tests_names_tests_that_exist():
    for line in (ROOT / "tests/slow.txt").read_text(encoding="utf-8").split():
        file, _, test = line.partition("::")
        assert f"def {test or 'test_'}" in (ROOT / file).read_text(encoding="utf-8"), line
