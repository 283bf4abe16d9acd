import pytest

from tests.mining.triggers.plain import Plain
from tests.support.tiny import tiny_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="session")
def plain(model):
    return Plain(model)
