"""sparsify and SAELens write dictionaries, and Keylore must give what their own code gives."""

import json
from importlib import import_module

import pytest
import torch

from mining.models.dictionaries import encoder
from tests.mining.dictionaries.plain import PlainModel
from tests.mining.triggers.runs import mine
from tests.support.dictionaries import weights, write
from tests.support.peers import saelens, sparsify
from tests.support.tiny import tiny_sentences


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(encoder, "BLOCK", 200)


def randomised(dictionary):
    generator = torch.Generator().manual_seed(0)
    for parameter in dictionary.requires_grad_(False).parameters():
        parameter.copy_(0.3 * torch.randn(parameter.shape, generator=generator))
    return dictionary


def dense(coder, x):
    values, indexes, _ = coder.encode(x)
    return torch.zeros(len(x), coder.num_latents).scatter_(1, indexes, values)


def assert_decodes(features, x, wanted):
    decoded, _ = features.encoder.reconstruct(x.to(features.device))
    torch.testing.assert_close(decoded, wanted, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    ("hookpoint", "settings"),
    [
        ("h.1", {}),
        ("h.1.mlp", {"k": 150}),
        ("h.1.attn", {"activation": "groupmax", "k": 8}),
        ("h.1.mlp.c_fc", {"activation": "groupmax", "k": 2}),
        ("h.1.mlp", {"transcode": True, "skip_connection": True}),
    ],
)
def test_sparsify(gpt2, tmp_path, hookpoint, settings):
    y = gpt2.passing(hookpoint)
    x = gpt2.passing(hookpoint, "input") if settings.get("transcode") else y
    config = sparsify().SparseCoderConfig(**{"k": 4, "num_latents": 512} | settings)
    coder = randomised(sparsify().SparseCoder(x.shape[1], config))
    coder.save_to_disk(tmp_path / hookpoint)

    features = gpt2.assert_encodes(tmp_path, dense(coder, x))
    assert_decodes(features, x, coder(x, y).sae_out)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("StandardSAE", {}),
        ("StandardSAE", {"apply_b_dec_to_input": False, "normalize_activations": "layer_norm"}),
        ("JumpReLUSAE", {"normalize_activations": "constant_norm_rescale"}),
        ("GatedSAE", {}),
        ("TopKSAE", {"k": 5}),
        ("TopKSAE", {"k": 5, "rescale_acts_by_decoder_norm": True}),
        ("JumpReLUSkipTranscoder", {"d_out": 32, "apply_b_dec_to_input": False}),
    ],
)
def test_saelens(gpt2, tmp_path, kind, settings):
    config = getattr(saelens(), f"{kind}Config")(d_in=32, d_sae=300, **settings)
    config.metadata.hook_name, x = "blocks.1.hook_resid_post", gpt2.passing("h.1")
    if "Transcoder" in kind:
        config.metadata.hook_name, x = "blocks.1.mlp.hook_in", gpt2.passing("h.1.ln_2")
        config.metadata.hook_name_out = "blocks.1.hook_mlp_out"
    sae = randomised(getattr(saelens(), kind)(config))
    sae.save_model(tmp_path)

    assert_decodes(gpt2.assert_encodes(tmp_path, sae.encode(x)), x, sae(x))


@pytest.mark.parametrize("kind", ["Standard", "Gated", "TopK", "JumpReLU", "BatchTopK"])
def test_what_saelens_saves_after_training(gpt2, tmp_path, kind):
    config = getattr(saelens(), f"{kind}TrainingSAEConfig")(d_in=32, d_sae=300)
    config.metadata.hook_name, config.metadata.num_dead_features = "transformer.h.1", 0
    trained, x = randomised(getattr(saelens(), f"{kind}TrainingSAE")(config)), gpt2.passing("h.1")
    trained.save_inference_model(tmp_path / "final")
    trained.save_model(tmp_path / "checkpoint")

    final = saelens().SAE.load_from_disk(tmp_path / "final").requires_grad_(False)
    gpt2.assert_encodes(tmp_path / "final", final.encode(x))
    # A checkpoint of BatchTopK has no activation for one token alone.
    if kind != "BatchTopK":
        # These thresholds are random. One below 0 passes negative numbers until training ends.
        gpt2.assert_encodes(tmp_path / "checkpoint", trained.encode(x).relu())


@pytest.mark.parametrize("generation", [2, 3])
def test_saelens_reads_gemma_scope_as_we_do(gemma, tmp_path, monkeypatch, generation):
    saelens()
    loaders, tensors = import_module("sae_lens.loading.pretrained_sae_loaders"), weights()
    if generation == 2:
        repository, folder, module = "gemma-scope-2b-pt-res", "layer_1/width_16k", "layers.1"
        at = write(tmp_path / repository / folder, "params.npz", tensors)
    else:
        repository, folder = "gemma-scope-2-1b-pt", "transcoder/layer_1_width_16k_affine"
        module = "layers.1.pre_feedforward_layernorm"
        tensors = {name.lower(): array for name, array in tensors.items()}
        tensors["affine_skip_connection"] = tensors["w_dec"][:32]
        config = loaders._infer_gemma_3_raw_cfg_dict(repository, folder)
        at = write(tmp_path / repository / folder, "params.safetensors", tensors, config=config)
    shapes = {name: array.shape for name, array in tensors.items()}
    monkeypatch.setattr(loaders, "get_safetensors_tensor_shapes", lambda *_: shapes)
    monkeypatch.setattr(
        loaders, "hf_hub_download", lambda repo_id, filename, **_: at / filename.split("/")[-1]
    )
    load = getattr(loaders, f"gemma_{generation}_sae_huggingface_loader")
    config, state, _ = load(repository, folder, cfg_overrides={"d_in": 32, "d_sae": 96})
    sae, x = (
        saelens().SAE.from_dict(loaders.handle_config_defaulting(config)),
        gemma.passing(module),
    )
    sae.requires_grad_(False).load_state_dict(state)
    sae.save_model(tmp_path / "converted")

    for given in (at, tmp_path / "converted"):
        assert_decodes(gemma.assert_encodes(given, sae.encode(x)), x, sae(x))


def test_saelens_reads_old_settings_as_we_do(gpt2, tmp_path):
    randomised(saelens().StandardSAE(saelens().StandardSAEConfig(32, 300))).save_model(tmp_path)
    old = {"d_in": 32, "d_sae": 300, "dtype": "float32", "hook_point": "blocks.1.hook_mlp_out"}
    old |= {"activation_fn_str": "topk", "activation_fn_kwargs": {"k": 3}, "lr": 1e-4}
    old |= {"normalize_activations": "expected_average_only_in", "norm_scaling_factor": 0.4}
    (tmp_path / "cfg.json").write_text(json.dumps(old), encoding="utf-8")
    sae, x = saelens().SAE.load_from_disk(tmp_path).requires_grad_(False), gpt2.passing("h.1.mlp")
    sae.fold_activation_norm_scaling_factor(0.4)

    features = gpt2.assert_encodes(tmp_path, sae.encode(x))
    assert_decodes(features, x, sae(x))
    torch.testing.assert_close(features.values(torch.arange(300)).cpu(), sae.W_dec.data)


@pytest.mark.weights
def test_one_trained_on_distilgpt2_fits_its_own_site_and_no_other(tmp_path):
    plain, texts = PlainModel("distilbert/distilgpt2"), tiny_sentences(16)
    del plain.model.transformer.h[1:]
    x = torch.cat([plain.passing("h.0.mlp", ids=plain.ids(text)) for text in texts])
    torch.manual_seed(0)
    coder = sparsify().SparseCoder(768, sparsify().SparseCoderConfig(num_latents=128, k=8))
    coder.b_dec.data, optimiser = x.mean(0), torch.optim.Adam(coder.parameters(), 0.01)
    for _ in range(25):
        optimiser.zero_grad()
        coder(x).fvu.backward()
        optimiser.step()
    coder.requires_grad_(False)
    for hookpoint in ("h.0.mlp", "h.1.attn"):
        coder.save_to_disk(tmp_path / "trained" / hookpoint)

    header = mine(tmp_path, plain.spec(tmp_path / "trained"), texts).header

    plain.assert_encodes(tmp_path / "trained", dense(coder, plain.passing("h.0.mlp")), layer=0)
    own = header["dictionaries"][0]
    assert own["measured_on"] == len(x)
    assert own["explained_variance"] == pytest.approx(1 - float(coder(x).fvu), abs=1e-4)
    assert own["mean_active"] == pytest.approx(int(dense(coder, x).count_nonzero()) / len(x))
    (warning,) = header["notes"]
    assert "layer 1 has an explained variance of only" in warning
