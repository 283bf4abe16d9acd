import numpy as np
import pytest
import torch

from mining.forward.kernels import fast_kernels
from mining.models.hooks import hooked
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes.trails import token_coefficients
from tests.mining.triggers.plain import DEVICE, Plain
from tests.mining.triggers.runs import mine
from tests.support.published import GPT2_KEY_9_652, GPT2_TEXT

pytestmark = pytest.mark.weights
GPT2 = "openai-community/gpt2"
PYTHIA = "EleutherAI/pythia-70m"
NOISY = [(PYTHIA, 4), (PYTHIA, 5)]
"""Layers in which two plain float32 passes differ by more than 1e-4."""
TEXTS = ["The river froze in 1914.", "The river is long.", "Seán 🙂 中文", "The river is long."]


def test_gpt2_gives_the_published_activations(tmp_path):
    text, wanted = GPT2_TEXT, GPT2_KEY_9_652
    peak = wanted.index(max(wanted)) + 1

    (trigger,) = mine(tmp_path, GPT2, [text], keys="9:652").key(9, 652).triggers

    assert trigger.coefficients == pytest.approx(wanted[:peak], abs=1e-4)
    assert trigger.prefix == text[: text.index(", 100000")]
    model = load_model(ModelSpec(GPT2, device=DEVICE))
    whole = token_coefficients(model, layer=9, index=652, sequences=[model.encode(text)[0]])
    assert whole["coefficients"] == [pytest.approx(wanted, abs=1e-4)]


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


def rounded_at_random(model, seed):
    """Make a float64 model's products as inexact as float32's, the same on every processor.

    A sum of n terms, each step rounded by up to half an epsilon, drifts by about √n of those.
    """
    generator = torch.Generator().manual_seed(seed)

    def round_off(module, _args, output):
        noise = torch.randn(output.shape, generator=generator, dtype=output.dtype)
        return output * (1 + module.in_features**0.5 * torch.finfo(torch.float32).eps / 2 * noise)

    products = [each for each in model.modules() if isinstance(each, torch.nn.Linear)]
    return hooked(each.register_forward_hook(round_off) for each in products)


def test_noisy_layers_are_as_near_to_float64_as_float32_allows(tmp_path):
    """Attention logits reach 140,000 there, where float32's numbers lie 0.016 apart.

    How near one float32 pass comes is luck: on an AMD EPYC, padding a plain pass makes its error
    twenty times larger. So the yardstick is the usual error of many randomly rounded passes.
    """
    keys = list(mine(tmp_path, PYTHIA, TEXTS, keys_per_layer="100").keys())
    # Eager attention takes its softmax in float32, whatever the model's dtype.
    exact = Plain(PYTHIA, torch.float64, "sdpa")
    cells = [(k.layer, k.index, tuple(t.token_ids)) for k in keys for t in k.triggers]

    def coefficients():
        at_last = {ids: exact.inputs(exact.downs, ids) for ids in {ids for _, _, ids in cells}}
        return np.array([at_last[ids][layer][index] for layer, index, ids in cells])

    true, rounded = coefficients(), []
    for seed in range(6):
        with rounded_at_random(exact.model, seed):
            rounded.append(coefficients())
    for layer in exact.model.gpt_neox.layers:
        layer.mlp.act = torch.nn.GELU("tanh")
    slightly_wrong = coefficients()

    mined = np.array([trigger.coefficient for key in keys for trigger in key.triggers])
    for _, layer in NOISY:
        own = np.array([cell[0] == layer for cell in cells])
        usual = np.sqrt(np.mean([np.square(each - true)[own].sum() for each in rounded]))
        ours, fault = (np.linalg.norm((each - true)[own]) for each in (mined, slightly_wrong))
        assert ours < 3 * usual < fault
