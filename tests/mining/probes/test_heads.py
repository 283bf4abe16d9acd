import base64

import pytest
import torch
from transformers import AutoModelForCausalLM

from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes.attention import attention_grid, attention_head
from mining.probes.recall import fact_waterfall
from tests.support.steps import run_steps
from tests.support.tiny import FAMILIES, tiny_model

TEXT = "The old king sailed north after the war with Seán"


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_heads_products_explain_the_models_own_weights(family, tmp_path):
    model = load_model(ModelSpec(str(tiny_model(tmp_path, family))))
    found = attention_head(model, TEXT, 0, 3)
    plain = AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager")
    ids = torch.tensor([[token["id"] for token in found["tokens"]]])
    own = torch.cat(plain(ids, output_attentions=True).attentions).detach()
    assert "".join(token["text"] for token in found["tokens"]) == TEXT

    products = torch.tensor(found["queries"]) @ torch.tensor(found["keys"]).T
    scale = {"gpt_neo": 1, "opt": 1, "granite": 1, "gemma2": 1 / 16, "gemma3_text": 1 / 16}
    expected = products * scale.get(family, 8**-0.5)
    if family == "gemma2":
        expected = 2 * torch.tanh(expected / 2)
    if family == "bloom":
        expected += torch.arange(ids.shape[1]) * 2.0**-8
    for i, (weights, scores) in enumerate(zip(found["weights"], found["scores"], strict=True)):
        assert weights == pytest.approx(own[0, 3, i, : i + 1].tolist(), abs=1e-5)
        assert [score is None for score in scores] == [weight == 0 for weight in weights]
        seen = [j for j, score in enumerate(scores) if score is not None]
        assert expected[i, seen].tolist() == pytest.approx([scores[j] for j in seen], abs=1e-4)

    levels = list(base64.b64decode(attention_grid(model, TEXT)["layers"][1][2]))
    triangle = [255 * float(own[1, 2, i, j]) for i in range(ids.shape[1]) for j in range(i + 1)]
    assert levels == pytest.approx(triangle, abs=0.51)


@pytest.mark.parametrize(
    ("text", "layer", "head", "message"),
    [
        (" ", 0, 0, "empty"),
        ("The" + " ship" * 64, 0, 0, "at most 64"),
        (TEXT, 2, 0, "“layer” must be .* 0 to 1"),
        (TEXT, 0, 4, "“head” must be .* 0 to 3"),
    ],
)
def test_a_bad_question_about_a_head_gets_a_message(gpt2, text, layer, head, message):
    with pytest.raises(UserError, match=message):
        attention_head(load_model(ModelSpec(str(gpt2))), text, layer, head)


def test_a_typed_fact_has_the_waterfall_that_the_analysis_gives(gpt2, tmp_path):
    (tmp_path / "a.csv").write_text(
        "subject,answer,template\nFrance,Paris,The capital of {} is\n", encoding="utf-8"
    )
    (stored,) = run_steps("recall", gpt2, [tmp_path / "a.csv"], top_rank=0)["relations"][0]["facts"]
    typed = fact_waterfall(
        load_model(ModelSpec(str(gpt2))), "France", "Paris", "The capital of {} is"
    )
    assert (typed["rank"], typed["target"]) == (stored["rank"], " Paris")
    for name in ("attention", "mlps", "biases"):
        assert typed["waterfall"][name] == pytest.approx(stored["waterfall"][name])
    assert typed["waterfall"]["keys"] == stored["waterfall"]["keys"]


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        (("France", "Paris", "The capital is"), "has no slot"),
        (("", "Paris", "{} has"), "no subject"),
        (("France", 3, "{} has"), "must each be text"),
        (("France", "\ud800", "{} has"), "half a character"),
    ],
)
def test_a_bad_fact_gets_a_message(gpt2, fact, message):
    with pytest.raises(UserError, match=message):
        fact_waterfall(load_model(ModelSpec(str(gpt2))), *fact)
