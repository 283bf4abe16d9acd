"""A host that waits for its device in every batch leaves the device idle in between."""

import pytest

from mining.analyses.states import layer_states
from mining.models.hooks import hooked, on_input
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.triggers.job import Mining
from tests.support import pretend
from tests.support.devices import two_devices
from tests.support.steps import request_for
from tests.support.tiny import tiny_model, tiny_sentences

TEXTS = tiny_sentences(24)


@pytest.fixture(scope="module", params=[None, "auto"], ids=["whole", "split"])
def model(request, tmp_path_factory):
    folder = tiny_model(tmp_path_factory.mktemp("llama"), "llama")
    with two_devices(pretend.FIRST, pretend.SECOND):
        yield load_model(ModelSpec(str(folder), device=pretend.FIRST, device_map=request.param))


def measured(model, act):
    """The traffic, and the number of batches."""
    batches = []
    with hooked([on_input(model.blocks[0].up, batches.append)]), pretend.watching() as traffic:
        act()
    return traffic, len(batches)


@pytest.mark.parametrize("keys", ["3", "all"])
def test_mining_never_waits_in_a_batch(model, keys, tmp_path, monkeypatch):
    request = request_for("mine", tmp_path, model.spec, TEXTS, keys_per_layer=keys)
    (shard,) = Mining(request).plan(tmp_path, print)

    def scan(batch_tokens):
        monkeypatch.setenv("KEYLORE_BATCH_TOKENS", str(batch_tokens))
        return measured(model, lambda: Mining(request).run(shard.path, tmp_path / "p", None, print))

    scan(1000)  # The first scan also proves the packed pass.
    (whole, one), (cut, many) = scan(1000), scan(40)
    assert (one, many > 4) == (1, True)
    assert cut.syncs == whole.syncs
    assert cut.fetched == whole.fetched


def test_reading_the_layers_waits_once_a_layer_in_a_batch(model):
    prefixes = [model.encode(text)[0] for text in TEXTS]
    list(layer_states(model, prefixes[:1]))
    traffic, batches = measured(model, lambda: list(layer_states(model, prefixes)))
    assert traffic.syncs.total() == batches * len(model.blocks)
