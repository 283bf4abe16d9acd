"""The families that the manual names. `benchmarks/architectures.py` tries all the others."""

import pytest
import torch

from mining.errors import UserError
from mining.forward import passes
from mining.models.discovery import find_blocks
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes.attention import attention_grid
from mining.probes.keys import prompt_layers, value_tokens
from tests.mining.models.plain import ByName
from tests.mining.triggers.runs import mine
from tests.support.architectures import tiny_architecture
from tests.support.tiny import tiny_sentences

TEXTS = tiny_sentences(8)
DENSE_GRANITE = {"num_local_experts": 0, "residual_multiplier": 0.22}


def loaded(folder):
    return load_model(ModelSpec(str(folder)))


def damped(model):
    """Published Gemma 4 models scale each layer's output, some by nearly 1."""
    for layer, scalar in zip(model.get_decoder().layers, (0.02, 0.99, 0.5, 1), strict=True):
        layer.layer_scalar.fill_(scalar)


@pytest.mark.parametrize(
    ("kind", "settings", "packs"),
    [
        # The per-layer input is wider than the block here, so the widest candidate is wrong.
        ("gemma4", {"edit": damped, "hidden_size_per_layer_input": 64}, True),
        ("gemma4_text", {"edit": damped, "hidden_size_per_layer_input": 0}, True),
        ("gemma3n", {}, True),
        ("mistral3", {}, True),
        ("qwen3_vl", {}, True),
        ("granitemoehybrid", DENSE_GRANITE, False),
        ("lfm2", {}, False),
    ],
)
def test_a_current_model_equals_a_plain_pass(tmp_path, kind, settings, packs):
    plain = ByName(tiny_architecture(tmp_path / kind, kind, **settings))
    plain.check(mine(tmp_path, tmp_path / kind, TEXTS, keys_per_layer="4", batch=70), TEXTS)
    assert loaded(tmp_path / kind).packs is packs


def test_gemma_4s_values_can_be_read_and_gemma_3ns_cannot(tmp_path):
    model = tiny_architecture(tmp_path / "4", "gemma4_text", damped)
    layer, decoder = model.model.layers[1], model.model
    value = layer.mlp.down_proj.weight[:, 7] * layer.post_feedforward_layernorm.weight
    scores = (model.lm_head.weight @ (value * decoder.norm.weight)).topk(10).values
    found = value_tokens(loaded(tmp_path / "4"), layer=1, index=7)["promotes"]
    assert [token["score"] for token in found] == pytest.approx(scores.tolist(), abs=1e-4)
    with pytest.raises(UserError, match="goes on after its feed-forward block"):
        prompt_layers(loaded(tmp_path / "4"), text="The king")

    tiny_architecture(tmp_path / "3n", "gemma3n_text")
    with pytest.raises(UserError, match="not simply added to the residual"):
        value_tokens(loaded(tmp_path / "3n"), layer=1, index=7)


def test_a_faint_state_that_runs_on_between_sentences_forbids_packing(tmp_path):
    def faint(model):
        for layer in model.model.layers[::2]:
            layer.mamba.out_proj.weight *= 0.02

    tiny_architecture(tmp_path, "granitemoehybrid", faint, **DENSE_GRANITE)
    model = load_model(ModelSpec(str(tmp_path), dtype="bfloat16"))
    assert passes.agrees_with_plain(model, longest_own=100), "rounding's tolerance hides it"
    passes.coefficients(model, [[5, 6]], [(0, 0)])
    assert model.packs is False


def test_layers_with_no_block_keep_their_numbers_and_have_no_keys(tmp_path):
    folder = tmp_path / "model"
    kinds = ["linear_attention", "mlp", "moe", "full_attention"]
    plain = ByName(tiny_architecture(folder, "nemotron_h", layers_block_type=kinds))
    store = mine(tmp_path, folder, TEXTS, keys_per_layer="4")

    plain.check(store, TEXTS)
    assert {key.layer for key in store.keys()} == {1, 2}
    assert store.header["notes"] == ["Layers with no feed-forward block, and so no keys: 0, 3."]
    with pytest.raises(UserError, match="no key 0:1: the layers that can be mined are 1, 2"):
        mine(tmp_path, folder, TEXTS, keys="0:1")
    assert value_tokens(loaded(folder), layer=1, index=0)["promotes"]
    with pytest.raises(UserError, match=r"Layer 0 of .* has no feed-forward block"):
        prompt_layers(loaded(folder), text="The king")
    with pytest.raises(UserError, match="do not each hold one softmax attention"):
        attention_grid(loaded(folder), text="The king")


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("mamba", "it has no feed-forward block"),
        ("blt", "it does not run one stack of layers"),
        ("llama4_text", "layer 0 has experts that"),
    ],
)
def test_a_model_is_refused_for_its_own_reason(tmp_path, kind, reason):
    tiny_architecture(tmp_path / kind, kind)
    with pytest.raises(UserError, match=f"{kind}” cannot be mined: {reason}"):
        loaded(tmp_path / kind)


@pytest.mark.parametrize("bent", [False, True])
def test_a_second_block_in_a_layer_is_never_mined_in_place_of_the_first(tmp_path, bent):
    """Bent, the first cannot be proved, and the second is the only one that could."""
    decoder = tiny_architecture(tmp_path, "llama").model
    layer = decoder.layers[1]
    layer.adapter = torch.nn.Sequential(
        torch.nn.Linear(32, 8), torch.nn.GELU(), torch.nn.Linear(8, 32)
    )
    layer.register_forward_hook(lambda own, _, output: output + own.adapter(output))
    if bent:
        layer.mlp.register_forward_hook(lambda _, __, y: y.tanh())
    with pytest.raises(UserError, match="layer 1 has more than one feed-forward block"):
        find_blocks(decoder, "adapted")
