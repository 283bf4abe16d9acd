"""Formats and sites against their descriptions, and what is refused."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.preflight import check_model
from tests.mining.dictionaries.plain import PlainModel, jumprelu
from tests.support.architectures import tiny_architecture
from tests.support.dictionaries import saelens_dictionary, sparsify_dictionary, weights, write

W = weights()
CENTRED = {"model_from_pretrained_kwargs": {"center_writing_weights": True}}
SKIP = np.random.default_rng(1).standard_normal((32, 32)).astype(np.float32)


def before_gain(gemma):
    x = gemma.passing("layers.1.pre_feedforward_layernorm", "input")
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()


@pytest.mark.parametrize(
    ("hook", "module", "side"),
    [
        ("blocks.1.hook_resid_pre", "layers.0", "output"),
        ("blocks.1.hook_resid_mid", "layers.1.pre_feedforward_layernorm", "input"),
        ("blocks.1.mlp.hook_in", "layers.1.pre_feedforward_layernorm", "output"),
        ("blocks.1.hook_mlp_out", "layers.1.post_feedforward_layernorm", "output"),
        ("model.layers.1.mlp", "layers.1.mlp", "output"),
    ],
)
def test_sites_in_a_model_with_rms_norms_are_never_centred(gemma, tmp_path, hook, module, side):
    x = gemma.passing(module, side).numpy()
    gemma.assert_encodes(saelens_dictionary(tmp_path, hook, **CENTRED), jumprelu(x - W["b_dec"], W))


@pytest.mark.parametrize("repository", ["mine", "GPT2-Small-SAEs-Reformatted", "gpt2-small-res-jb"])
def test_centring_is_that_of_weights_that_write_with_no_mean(gpt2, tmp_path, repository):
    """As TransformerLens has it, and for the repositories that SAELens knows to need it."""
    folder = saelens_dictionary(
        tmp_path / repository / "one", **CENTRED if repository == "mine" else {}
    )
    centred = type(gpt2)(gpt2.name)
    for name, weight in centred.model.named_parameters():
        if re.search(r"wte|wpe|c_proj", name):
            weight.data -= weight.data.mean(-1, keepdim=True)

    gpt2.assert_encodes(folder, jumprelu(centred.passing("h.0").numpy() - W["b_dec"], W))


@pytest.mark.parametrize("kind", ["res", "mlp", "transcoders"])
def test_gemma_scope(gemma, tmp_path, kind):
    write(tmp_path / f"gemma-scope-2b-pt-{kind}/layer_1/width_16k/average_l0_9", "params.npz", W)
    modules = {"res": "layers.1", "mlp": "layers.1.post_feedforward_layernorm"}
    x = gemma.passing(modules[kind]) if kind in modules else before_gain(gemma)
    gemma.assert_encodes(tmp_path, jumprelu(x, W))


def test_gemma_scope_under_another_name_and_in_lower_case(gemma, tmp_path):
    tensors = {name.lower(): array for name, array in W.items()} | {"scaling_factor": np.ones(96)}
    write(tmp_path / "res/tiny-mlp/layer_1/width_16k", "params.npz", tensors)
    gemma.assert_encodes(
        tmp_path, jumprelu(gemma.passing("layers.1.post_feedforward_layernorm"), W)
    )


@pytest.mark.parametrize("has_config", [True, False])
def test_gemma_scope_2(gemma, tmp_path, has_config):
    tensors = {name.lower(): array for name, array in W.items()} | {"affine_skip_connection": SKIP}
    site = "layers.1.pre_feedforward_layernorm"
    config = {"hf_hook_point_in": f"model.{site}.output", "architecture": "jump_relu", "l0": 9}
    folder = tmp_path / ("anywhere" if has_config else "transcoder_all/layer_1_width_16k_affine")
    write(folder, "params.safetensors", tensors, **{"config": config} if has_config else {})
    x = gemma.passing(site)

    features = gemma.assert_encodes(folder, jumprelu(x, W))
    wanted = jumprelu(x, W) @ W["W_dec"] + W["b_dec"] + x.numpy() @ SKIP
    decoded, _ = features.encoder.reconstruct(x.to(features.device))
    np.testing.assert_allclose(decoded, wanted, atol=1e-3)


@pytest.mark.parametrize("activation", ["jumprelu", "relu", "relu with thresholds", "topk"])
def test_circuit_tracer(gemma, tmp_path, activation):
    tensors = W | {"W_enc": W["W_enc"].T, "activation_function.threshold": W["threshold"]}
    del tensors["threshold"]
    if activation == "relu":
        del tensors["activation_function.threshold"]
    for layer in (0, 1):
        write(tmp_path, f"layer_{layer}.safetensors", tensors)
    settings = "model_kind: transcoder_set\nfeature_input_hook: 'ln2.hook_normalized'\n"
    more = {"relu with thresholds": "activation: relu", "topk": "activation: topk\nk: 60"}
    (tmp_path / "config.yaml").write_text(settings + more.get(activation, ""), encoding="utf-8")
    x = before_gain(gemma).numpy()
    p = x @ W["W_enc"] + W["b_enc"]
    wanted = {"jumprelu": jumprelu(x, W), "topk": p * (p >= np.sort(p)[:, -60, None])}

    gemma.assert_encodes(tmp_path, wanted.get(activation, np.maximum(p, 0)))


def test_an_old_sparsify_transcoder_subtracts_its_bias(gpt2, tmp_path):
    sparsify_dictionary(tmp_path / "h.1.mlp", transcode=None, k=96, signed=False)
    (tmp_path / "config.json").write_text('{"transcode": true, "lr": null}', encoding="utf-8")
    p = (gpt2.passing("h.1.mlp", "input").numpy() - W["b_dec"]) @ W["W_enc"] + W["b_enc"]
    gpt2.assert_encodes(tmp_path, np.maximum(p, 0))


def spoil(file, content):
    return lambda at: (saelens_dictionary(at) / file).write_bytes(content)


REFUSED = {
    "“whiten”": lambda at: saelens_dictionary(at, whiten=True),
    "“tied”": lambda at: saelens_dictionary(at, metadata={"tied": 1}),
    "matching_pursuit": lambda at: saelens_dictionary(at, architecture="matching_pursuit"),
    "covariance_whitening": lambda at: saelens_dictionary(
        at, normalize_activations="covariance_whitening"
    ),
    "norm_scaling_factor": lambda at: saelens_dictionary(at, normalize_activations=True),
    "tanh-relu": lambda at: saelens_dictionary(at, activation_fn_str="tanh-relu"),
    "“hook_head_index”": lambda at: saelens_dictionary(at, hook_head_index=0),
    "attn.hook_z": lambda at: saelens_dictionary(at, "blocks.1.attn.hook_z"),
    "hook_embed": lambda at: saelens_dictionary(at, "hook_embed"),
    "layers are 0 to 1": lambda at: saelens_dictionary(at, "blocks.2.hook_resid_pre"),
    "width is 16.* is 32": lambda at: saelens_dictionary(at, tensors=weights(width=16)),
    "width is 32.* is 48": lambda at: sparsify_dictionary(at / "h.1.mlp.act"),
    "“W_mix”": lambda at: saelens_dictionary(at, tensors=W | {"W_mix": SKIP}),
    "“scaling_factor”": lambda at: saelens_dictionary(
        at, tensors=W | {"scaling_factor": W["b_enc"]}
    ),
    "“b_enc” has the shape": lambda at: saelens_dictionary(at, tensors=W | {"b_enc": W["b_dec"]}),
    "lacks the tensor “b_gate”": lambda at: saelens_dictionary(
        at, architecture="gated", tensors={n: W[n] for n in ("W_enc", "W_dec")}
    ),
    "“k” of 97": lambda at: sparsify_dictionary(at / "h.1", k=97),
    "“signed”": lambda at: sparsify_dictionary(at / "h.1", signed=True),
    "no “attention”": lambda at: sparsify_dictionary(at / "layers.1.attention"),
    "“best” is not a place": lambda at: sparsify_dictionary(at / "best"),
    "both dictionaries of layer 1": lambda at: [
        sparsify_dictionary(at / n) for n in ("h.1", "h.1.mlp")
    ],
    "folders' names": lambda at: write(at, "params.npz", W),
    "Keep those of the repository": lambda at: write(at / "scope-mlp-res/layer_1", "params.npz", W),
    "“fold_ln”": lambda at: saelens_dictionary(
        at, "blocks.1.mlp.hook_in", model_from_pretrained_kwargs={"fold_ln": True}
    ),
    "is a pickle": lambda at: write(
        at / "res/layer_1", "params.npz", W | {"b_enc": np.array([{}])}
    ),
    "Pickled weights": lambda at: torch.save({}, at / "ae.pt"),
    "not valid JSON": spoil("cfg.json", b"{"),
    "only a pointer": spoil("sae_weights.safetensors", b"version https://git-lfs"),
    "There is no folder": shutil.rmtree,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_not_understood_is_refused_by_name(gpt2, tmp_path, message):
    (folder := tmp_path / "given").mkdir()
    REFUSED[message](folder)
    with pytest.raises(UserError, match=message):
        load_model(gpt2.spec(folder))


def test_a_dictionary_is_its_content(gpt2, tmp_path):
    def digest(name, **settings):
        folder = saelens_dictionary(tmp_path / name, **settings)
        return check_model(gpt2.spec(folder)).spec.dictionaries[0].digest

    first, nudged = digest("first"), W | {"b_enc": np.nextafter(W["b_enc"], 9)}
    assert digest("copy", lr=0.1) == first
    assert first not in (digest("first", tensors=nudged), digest("b", apply_b_dec_to_input=False))

    pinned = check_model(gpt2.spec(tmp_path / "copy")).spec
    saelens_dictionary(tmp_path / "copy", tensors=nudged)
    with pytest.raises(UserError, match="has changed since its run began"):
        load_model(pinned)


def test_the_output_of_experts_is_that_of_the_routed_and_the_shared_together(tmp_path):
    tiny_architecture(tmp_path / "model", "deepseek_v3", num_hidden_layers=2)
    plain = PlainModel(tmp_path / "model")
    folder = saelens_dictionary(tmp_path / "given", "blocks.1.hook_mlp_out")
    plain.assert_encodes(folder, jumprelu(plain.passing("layers.1.mlp").numpy() - W["b_dec"], W))

    layers = {"num_hidden_layers": 2, "layer_types": ["full_attention"] * 2}
    tiny_architecture(tmp_path / "apart", "granitemoehybrid", **layers)
    with pytest.raises(UserError, match="no one module gives “hook_mlp_out”"):
        load_model(replace(plain.spec(folder), name=str(tmp_path / "apart")))
