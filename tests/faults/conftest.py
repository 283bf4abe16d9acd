import pytest

from mining.triggers.runfile import read_run_file
from tests.faults.lab import Lab, contents
from tests.support.tiny import tiny_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session", autouse=True)
def clean_mining(tmp_path_factory, tiny):
    """One process with no database, broker or fault. It works while the servers start."""
    with Lab(tmp_path_factory.mktemp("clean"), tiny) as lab:
        yield lab.start(*lab.mining())


@pytest.fixture
def clean_file(clean_mining):
    assert clean_mining.wait() == 0, clean_mining.output
    return clean_mining.log.with_name("run.jsonl")


@pytest.fixture
def clean(clean_file):
    read_run_file(clean_file, clean_file.with_name("run.store"))
    prefixes, keys, decoys = contents(clean_file.with_name("run.store"))
    assert len(keys) == 20 and all(len(key.triggers) == 25 for key in keys)
    return prefixes, keys, decoys
