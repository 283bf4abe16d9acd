import pytest

from tests.support import factories, studies


@pytest.fixture
def people(db):
    return [factories.user(f"annotator{n}") for n in range(1, 5)]


@pytest.fixture
def study(db):
    return studies.study()
