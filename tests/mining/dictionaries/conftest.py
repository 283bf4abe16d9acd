import pytest

from tests.mining.dictionaries.plain import PlainModel
from tests.support.tiny import tiny_model


@pytest.fixture(scope="package")
def gpt2(tmp_path_factory):
    return PlainModel(tiny_model(tmp_path_factory.mktemp("gpt2")))


@pytest.fixture(scope="package")
def gemma(tmp_path_factory):
    return PlainModel(tiny_model(tmp_path_factory.mktemp("gemma"), "gemma2"))
