import pytest

from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.mining.triggers.plain import DEVICE, Plain
from tests.mining.triggers.runs import mine
from tests.support.tiny import FAMILIES, tiny_model, tiny_sentences

OWN_ATTENTION = {"gptj", "gpt_neo", "falcon", "bloom"}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_architecture_equals_a_plain_pass(tmp_path, family):
    model, texts = tiny_model(tmp_path / "model", family), tiny_sentences(12)
    plain = Plain(model)
    lengths = [len(plain.ids(text)) for text in texts]
    assert min(lengths) < 7 < 12 < max(lengths), "sentences lie on both sides of the windows"

    store = mine(tmp_path, model, texts, keys_per_layer="6", shard=90, batch=70)

    plain.check(store, texts)
    assert store.header["prefixes"] == sum(lengths)
    if family not in OWN_ATTENTION:
        assert load_model(ModelSpec(str(model), device=DEVICE)).packs
