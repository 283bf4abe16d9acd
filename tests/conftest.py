import gc
import os
from collections import Counter

import pytest

from tests.needs import REFERENCE


def pytest_collection_finish():
    """Unloading a model collects garbage, which would walk every imported module each time."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark tests by the fixtures that they use, so that nobody has to remember to."""
    for item in items:
        uses = set(item.fixturenames)
        if uses & {"db", "transactional_db"} or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if "chromium" in uses:
            item.add_marker("browser")
        if "reference" in uses:
            item.add_marker("reference")
    if not _wants_reference(config):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("reference")])
        items[:] = [item for item in items if not item.get_closest_marker("reference")]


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
