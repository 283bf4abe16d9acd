"""Settings as people save them, and damaged at random: read rightly, or refused in words."""

import json
import random

import pytest

from mining.errors import UserError
from mining.models.dictionaries.locating import pin_dictionaries
from mining.models.spec import DictionarySpec
from tests.support.dictionaries import saelens_dictionary, sparsify_dictionary, weights, write

ODD = [None, True, -1, 0, 3, 10**30, 0.5, float("nan"), "", "x", "h.1", "\0", "\ud800", [], [1], {}]
ODD += [{"k": "3"}, {"k": -1}, "blocks.99999.hook_resid_pre", "model.layers.1..output", "topk"]


@pytest.fixture(params=["sparsify", "SAELens", "Gemma Scope 2", "circuit-tracer"])
def settings_file(request, tmp_path):
    """JSON is YAML too."""
    tensors = weights()
    if request.param == "sparsify":
        return sparsify_dictionary(tmp_path / "h.1", activation="groupmax") / "cfg.json"
    if request.param == "SAELens":
        more = {"metadata": {}, "activation_fn_kwargs": {}, "model_from_pretrained_kwargs": {}}
        more |= {"normalize_activations": True, "norm_scaling_factor": 2, "d_in": 32, "d_sae": 96}
        return saelens_dictionary(tmp_path, hf_hook_name=None, **more) / "cfg.json"
    if request.param == "Gemma Scope 2":
        lower = {name.lower(): array for name, array in tensors.items()}
        config = {"hf_hook_point_in": "model.layers.1.output", "width": 96, "type": "sae"}
        return write(tmp_path, "params.safetensors", lower, config=config) / "config.json"
    del tensors["threshold"]
    config = {"model_kind": "transcoder_set", "feature_input_hook": "mlp.hook_in"}
    config |= {"activation": "topk", "k": 4}
    write(tmp_path, "layer_1.safetensors", tensors | {"W_enc": tensors["W_dec"]}, config=config)
    return (tmp_path / "config.json").rename(tmp_path / "config.yaml")


def pinned(file):
    return pin_dictionaries([DictionarySpec(str(file.parent))], layers=2, width=32)


def test_how_settings_were_saved_changes_nothing(settings_file):
    wanted, text = (
        pinned(settings_file),
        json.dumps(json.loads(settings_file.read_bytes()), indent=1),
    )
    for encoding in ("utf-8-sig", "utf-16"):
        settings_file.write_bytes(f"{text}\n\n".replace("\n", "\r\n").encode(encoding))
        assert pinned(settings_file) == wanted


def test_settings_that_change_nothing_are_taken(settings_file):
    wanted, given = pinned(settings_file), json.loads(settings_file.read_bytes())
    if "num_latents" in given:
        given |= {"expansion_factor": 3.0, "dtype": "float32"}
    if "hook_name" in given:
        given["model_from_pretrained_kwargs"] = {"fold_ln": True, "trust_remote_code": True}
        given["activation_fn_kwargs"] = {"signed": False}
    if "model_kind" in given:
        given["transcoders"] = ["layer_0.safetensors", "layer_1.safetensors"]
        settings_file.write_text(
            json.dumps(given | {"transcoders": given["transcoders"][1:]}), "utf-8"
        )
        with pytest.raises(UserError, match="as layer 0's"):
            pinned(settings_file)
    settings_file.write_text(json.dumps(given), "utf-8")
    assert pinned(settings_file) == wanted


def test_damaged_settings_are_refused_in_words(settings_file):
    rng, sound, refusals = random.Random(0), settings_file.read_bytes(), []
    given = json.loads(sound)
    damaged = [json.dumps(given | {name: odd}).encode() for name in given for odd in ODD]
    for at in rng.sample(range(len(sound)), 30):
        damaged += [sound[:at], sound[:at] + rng.randbytes(1) + sound[at + 1 :]]
    for content in damaged:
        settings_file.write_bytes(content)
        try:
            pinned(settings_file)
        except UserError as error:
            refusals.append(str(error).encode())
    assert len(refusals) > 0.7 * len(damaged)
    assert all(str(settings_file.parent).encode() in each for each in refusals)


def test_a_set_may_hold_links_and_a_dictionary_of_the_embeddings(tmp_path):
    for name in ("set/embed_tokens", "set/layers.0", "elsewhere"):
        sparsify_dictionary(tmp_path / name)
    (tmp_path / "set/layers.1").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "set")
    assert [one.layer for one in pinned(tmp_path / "set/layers.0")] == [0, 1]
    with pytest.raises(UserError, match="“embed_tokens” is not a place in a layer"):
        pinned(tmp_path / "set/embed_tokens/cfg.json")
