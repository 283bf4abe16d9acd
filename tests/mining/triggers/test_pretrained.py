import json

import numpy as np
import pytest
import torch

from mining.forward.kernels import fast_kernels
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes.trails import token_coefficients
from tests.mining.triggers.plain import DEVICE, Plain
from tests.mining.triggers.runs import mine
from tests.needs import reference

pytestmark = pytest.mark.weights
GPT2 = "openai-community/gpt2"
PYTHIA = "EleutherAI/pythia-70m"
NOISY = [(PYTHIA, 4), (PYTHIA, 5)]
"""Layers in which two plain float32 passes differ by more than 1e-4."""
TEXTS = ["The river froze in 1914.", "The river is long.", "Seán 🙂 中文", "The river is long."]


def test_gpt2_gives_the_published_activations(tmp_path):
    published = json.loads(reference("published/gpt2_L9N652_activations.json").read_text())
    text, wanted = published["text"], published["activations"][1:]
    peak = wanted.index(max(wanted)) + 1

    (trigger,) = mine(tmp_path, GPT2, [text], keys="9:652").key(9, 652).triggers

    assert trigger.coefficients == pytest.approx(wanted[:peak], abs=1e-4)
    assert trigger.prefix == "".join(published["tokens"][1 : peak + 1])
    model = load_model(ModelSpec(GPT2, device=DEVICE))
    whole = token_coefficients(model, layer=9, index=652, sequences=[model.encode(text)[0]])
    assert whole["coefficients"] == [pytest.approx(wanted, abs=1e-4)]


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="this torch has no MKL")
def test_gpt2_is_mined_with_the_fast_kernels():
    model = load_model(ModelSpec(GPT2, device="cpu"))
    with fast_kernels(model):
        assert all("forward" in vars(block.down) for block in model.blocks)


@pytest.mark.parametrize("name", [GPT2, PYTHIA, "HuggingFaceTB/SmolLM2-135M"])
def test_real_weights_equal_a_plain_pass(tmp_path, name):
    store, plain = mine(tmp_path, name, TEXTS, keys_per_layer="4"), Plain(name)

    plain.check(store, TEXTS, keys=[k for k in store.keys() if (name, k.layer) not in NOISY])
    assert load_model(ModelSpec(name, device=DEVICE)).packs
    assert len(store.header["revision"]) == 40
    for trigger in (trigger for key in store.keys() for trigger in key.triggers):
        assert "\ufffd" not in trigger.prefix + (trigger.next_token or "")
        if trigger.sentence.isascii():
            assert trigger.prefix == plain.tokenizer.decode(trigger.token_ids)
            if trigger.next_token is not None:
                assert trigger.next_token == plain.tokenizer.decode([trigger.next_token_id])


def test_noisy_layers_are_as_near_to_float64_as_a_plain_float32_pass_is(tmp_path):
    keys = list(mine(tmp_path, PYTHIA, TEXTS, keys_per_layer="100").keys())
    # Eager attention takes its softmax in float32, whatever the model's dtype.
    plain, exact = Plain(PYTHIA), Plain(PYTHIA, torch.float64, "sdpa")

    for _, layer in NOISY:
        errors = []
        for key in (key for key in keys if key.layer == layer):
            for trigger in key.triggers:
                ids = tuple(trigger.token_ids)
                usual, true = (each.at_last(ids)[layer][key.index] for each in (plain, exact))
                errors.append([trigger.coefficient - true, usual - true])
        ours, theirs = np.linalg.norm(errors, axis=0)
        assert ours < 3 * theirs
