import pytest

from annotate.neuronpedia import neuronpedia_page
from mining.provenance import Provenance

JB = "jbloom/GPT2-Small-SAEs-Reformatted/blocks.{}/sae_weights.safetensors"
SCOPE = "google/gemma-scope-2b-pt-res/layer_20/width_16k/average_l0_{}/params.npz"


def page(model, layer, dictionary=None, revision="a" * 40, index=7):
    used = [{"name": dictionary, "layer": layer, "revision": revision}] if dictionary else []
    stated = Provenance.model_validate({"model": model, "dictionaries": used})
    return neuronpedia_page(stated, layer, index).removeprefix("https://www.neuronpedia.org/")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("openai-community/gpt2", 6), "gpt2-small/6/7"),
        (("gpt2", 0), "gpt2-small/0/7"),
        (("distilbert/distilgpt2", 3), ""),
        (("openai-community/gpt2-medium", 3), ""),
        (("/models/gpt2", 3), ""),
        (("gpt2", 8, JB.format("8.hook_resid_pre")), "gpt2-small/8-res-jb/7"),
        (("gpt2", 11, JB.format("11.hook_resid_post")), "gpt2-small/12-res-jb/7"),
        (("gpt2", 8, JB.format("8.hook_resid_pre"), ""), ""),
        (("gpt2", 8, "someone/own/layers.8.mlp/sae.safetensors"), ""),
        (("google/gemma-2-2b", 20, SCOPE.format(71)), "gemma-2-2b/20-gemmascope-res-16k/7"),
        (("google/gemma-2-2b", 20, SCOPE.format(38)), ""),
        (
            ("Qwen/Qwen3-4B", 2, "mwhanna/qwen3-4b-transcoders/layer_2.safetensors"),
            "qwen3-4b/2-transcoder-hp/7",
        ),
    ],
)
def test_only_a_known_model_or_dictionary_has_a_page(given, expected):
    assert page(*given) == expected


def test_a_decoy_has_no_page():
    assert page("gpt2", 6, index=None) == ""
