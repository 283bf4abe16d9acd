import pytest

from tests.support import factories, studies

DICTIONARY = {
    "name": "tests/sae",
    "digest": "d1",
    "format": "sparsify",
    "layer": 1,
    "site": "h.1.mlp",
    "activation": "top-k",
    "features": 512,
    "explained_variance": 0.83,
    "mean_active": 16.0,
    "measured_on": 9000,
}


def records(seed, layers=(0, 1), keys=4):
    """Every run has the same layers and indexes, so that a mix-up of sources shows."""
    return [one for one in factories.key_records(2, keys, seed) if one.layer in layers]


def key_run(seed=0, **fields):
    return factories.run(2, records=fields.pop("records", None) or records(seed), **fields)


def feature_run(seed=1, layers=(0, 1), **fields):
    header = {"dictionaries": [DICTIONARY | {"layer": layer} for layer in layers]}
    fields = {"name": "Features", "header": header} | fields
    return key_run(records=fields.pop("records", None) or records(seed, layers), **fields)


def tasks_of(study, run):
    return [task for task in studies.key_tasks(study) if task.key.run_id == run.pk]


@pytest.fixture
def keys(db):
    return key_run()


@pytest.fixture
def features(db):
    return feature_run()


@pytest.fixture
def mixed(keys, features):
    """3 keys and 3 features in each of 2 layers, and 2 decoys of each source."""
    return studies.study(keys, other_runs=[features], keys_per_layer=3, decoy_share=0.25)
