import gc

import pytest


def pytest_collection_finish():
    """Unloading a model collects garbage, which would walk every imported module each time."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by the fixtures that they use, so that nobody has to remember to."""
    for item in items:
        uses = set(item.fixturenames)
        if uses & {"db", "transactional_db"} or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if "chromium" in uses:
            item.add_marker("browser")
