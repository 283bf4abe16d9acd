import gc
import os
from collections import Counter

import pytest

from tests.needs import REFERENCE, ROOT

SLOW = set((ROOT / "tests/slow.txt").read_text(encoding="utf-8").split())
"""Files and tests that take about a second or more."""

# Set before torch loads. Its idle threads would spin, and on shared cores that takes minutes.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

_LONG = {"browser", "processes", "weights", "slow"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="what to run before a commit")


def pytest_configure():
    """Imports and requests make millions of objects, and few cycles."""
    gc.set_threshold(50_000)


def pytest_collection_finish():
    """Unloading a model collects garbage, which would walk every imported module each time."""
    gc.freeze()
    # In a command that a test starts, libraries' warnings would be mixed with its output.
    os.environ.pop("PYTHONWARNDEFAULTENCODING", None)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        _mark(item)
    result = yield
    wanted = [i for i in items if _wants_reference(config) or "reference" not in _marks(i)]
    if config.option.quick:
        wanted = list(_quick(wanted))
    config.hook.pytest_deselected(items=list(set(items) - set(wanted)))
    # Long files go first, so that the processes end together, on short ones.
    long = {item.path for item in wanted if _LONG & _marks(item)}
    items[:] = sorted(wanted, key=lambda item: (item.path not in long, item.path))
    return result


def _mark(item):
    """By the fixtures that it uses, so that nobody has to remember to."""
    uses = set(item.fixturenames)
    if uses & {"db", "transactional_db"} or item.get_closest_marker("django_db"):
        item.add_marker("database")
    if "browsers" in uses:
        item.add_marker("browser")
    if "reference" in uses:
        item.add_marker("reference")
    file, _, test = item.nodeid.partition("::")
    if file in SLOW or f"{file}::{test.partition('[')[0]}" in SLOW:
        item.add_marker("slow")


def _marks(item):
    return {mark.name for mark in item.iter_markers()}


def _quick(items):
    """Nothing long, and only the first case of a test that sets up a database or a model."""
    seen = set()
    for item in items:
        test = item.nodeid.partition("[")[0]
        has_model = test.startswith("tests/mining/") and not test.startswith("tests/mining/corpus/")
        repeated = test in seen and (has_model or "database" in _marks(item))
        seen.add(test)
        if not repeated and not _marks(item) & {*_LONG, "reference"}:
            yield item


def _wants_reference(config):
    return bool(os.environ.get("KEYLORE_REFERENCE_DATA")) or config.option.markexpr == "reference"


@pytest.fixture(scope="session")
def reference():
    """`reference(name)` is a file of outside data. Once such tests are asked for, it must exist."""

    def find(name):
        if not (REFERENCE / name).exists():
            pytest.fail(f"{REFERENCE} lacks {name}. KEYLORE_REFERENCE_DATA names the folder.")
        return REFERENCE / name

    return find


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter, config):
    """End with a line for each reason that tests did not run."""
    result = yield
    skips = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in skips.most_common():
        terminalreporter.line(f"{count} skipped. {reason.removeprefix('Skipped: ')}", yellow=True)
    if not _wants_reference(config):
        terminalreporter.line(
            "Tests on outside data were not selected: name its folder in KEYLORE_REFERENCE_DATA "
            "(docs/architecture.md)."
        )
    return result
