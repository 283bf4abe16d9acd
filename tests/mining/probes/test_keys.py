import json
from pkgutil import resolve_name

import pytest
import torch

from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.models.vocabulary import token_text, top_tokens
from mining.probes import PROBES
from tests.mining.analyses.plain import NAMES, Plain
from tests.support.tiny import tiny_model

TEXT = "The old king crossed the river"
KEY = {"layer": 1, "index": 7}


def near(numbers):
    return pytest.approx(numbers, abs=1e-4, rel=1e-4)


def ask(folder, name, **arguments):
    answer = resolve_name(PROBES[name])(load_model(ModelSpec(str(folder))), **arguments)
    return json.loads(json.dumps(answer, allow_nan=False))


@pytest.fixture(scope="module", params=NAMES)
def folder(request, tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"))


def test_coefficients_equal_one_prefix_at_a_time(folder):
    plain = Plain(folder)
    ids = plain.encode(TEXT)
    tokens = ask(folder, "key_on_text", text=f"  {TEXT}\n", **KEY)["tokens"]
    slow = [float(plain.run(ids[: n + 1])[0][1].m[7]) for n in range(len(ids))]
    assert [token["coefficient"] for token in tokens] == near(slow)


def test_tokens_join_up_to_the_text_when_characters_are_split(gpt2):
    tokens = ask(gpt2, "key_on_text", text="Seán 🙂 中文 <|endoftext|>", **KEY)["tokens"]
    assert "".join(token["text"] for token in tokens) == "Seán 🙂 中文 <|endoftext|>"


def test_promoted_and_suppressed_tokens_swap_on_the_negative_end(folder):
    plain = Plain(folder)
    order = plain.read(plain.values(1)[7]).argsort(descending=True).tolist()
    positive = ask(folder, "value_tokens", **KEY)
    negative = ask(folder, "value_tokens", sign="negative", **KEY)
    assert [token["id"] for token in positive["promotes"]] == order[:10]
    assert [token["id"] for token in positive["suppresses"]] == order[::-1][:10]
    assert [token["id"] for token in negative["promotes"]] == order[::-1][:10]


def test_each_layers_prediction_and_largest_keys(folder):
    plain = Plain(folder)
    layers, logits = plain.run(plain.encode(TEXT))
    answer, model = ask(folder, "prompt_layers", text=TEXT), load_model(ModelSpec(str(folder)))
    assert answer["prediction"][0]["id"] == logits.argmax()
    assert answer["prediction"][0]["probability"] == near(float(logits.softmax(0).max()))
    assert answer["layers"][-1]["prediction_rank"] == 1
    for number, (found, slow) in enumerate(zip(answer["layers"], layers, strict=True)):
        assert found["before"][0]["id"] == plain.logits(slow.o - slow.y).argmax()
        assert found["after"][0]["id"] == plain.logits(slow.o).argmax()
        assert found["ffn"]["id"] == plain.read(slow.y).argmax()
        sizes = (slow.m[:, None] * plain.values(number)).norm(dim=1)
        assert [key["index"] for key in found["largest"]] == sizes.topk(5).indices.tolist()
        for key in found["largest"] + found["supporting"]:
            write = slow.m[key["index"]] * plain.values(number)[key["index"]]
            assert key["promotes"][0] == token_text(model, int(plain.read(write).argmax()))


def test_a_keys_effect_is_its_share_of_the_predicted_centred_logit(gpt2):
    plain = Plain(gpt2)
    layers, logits = plain.run(plain.encode(TEXT))
    scores = plain.read(layers[0].m[:, None] * plain.values(0))
    scores /= (layers[-1].o.var(correction=0) + plain.norm.eps).sqrt()
    best = (scores[:, logits.argmax()] - scores.mean(1)).topk(5)
    found = ask(gpt2, "prompt_layers", text=TEXT)["layers"][0]["supporting"]
    assert [key["index"] for key in found] == best.indices.tolist()
    assert [key["effect"] for key in found] == near(best.values.tolist())


def test_scaling_a_last_layer_key_equals_editing_its_value(folder):
    plain = Plain(folder)
    before = plain.run(plain.encode(TEXT))[1].softmax(0)
    weight = plain.part(1, "down").weight
    (weight if plain.family == "gpt2" else weight.T)[7] *= -30
    after = plain.run(plain.encode(TEXT))[1].softmax(0)
    answer = ask(folder, "scale_key", text=TEXT, scale=-30, **KEY)
    assert [token["before"] for token in answer["before"]] == near(before.topk(10)[0].tolist())
    assert [token["after"] for token in answer["after"]] == near(after.topk(10)[0].tolist())
    assert answer["gained"][0]["id"] == (after - before).argmax()
    assert answer["kl"] == near(float((before * (before / after).log()).sum()))


@pytest.mark.parametrize("family", ["opt", "falcon", "bloom"])
def test_a_scale_of_one_changes_nothing_and_no_hook_stays_behind(tmp_path, family):
    tiny_model(tmp_path, family)
    key = {"layer": 0, "index": 3, "text": TEXT}
    everywhere = ask(tmp_path, "scale_key", scale=50, **key)
    at_last = ask(tmp_path, "scale_key", scale=50, positions="last", **key)
    same = ask(tmp_path, "scale_key", scale=1, **key)
    assert everywhere["moved"] > 0
    assert everywhere["moved"] != at_last["moved"]
    assert (same["moved"], same["gained"], same["lost"]) == (0, [], [])
    assert same["before"][0]["before"] == everywhere["before"][0]["before"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": None}, "empty"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "the " * 200}, "the most is 127"),
        ({"layer": 2}, "from 0 to 1"),
        ({"index": -1}, "from 0 to 47"),
        ({"index": "7"}, "whole number"),
        ({"scale": float("nan")}, "must be a number"),
        ({"positions": "some"}, "one of all, last"),
    ],
)
def test_bad_arguments_are_named(gpt2, arguments, message):
    with pytest.raises(UserError, match=message):
        ask(gpt2, "scale_key", **{"text": TEXT, **KEY, **arguments})


@pytest.mark.parametrize("name", ["key_on_text", "prompt_layers"])
@pytest.mark.parametrize(("text", "message"), [("", "empty"), ("the " * 200, "the most is 127")])
def test_every_probe_refuses_an_empty_or_over_long_prompt(gpt2, name, text, message):
    with pytest.raises(UserError, match=message):
        ask(gpt2, name, text=text, **(KEY if name == "key_on_text" else {}))


def test_every_token_has_text_that_can_be_shown_and_stored(gpt2):
    model = load_model(ModelSpec(str(gpt2)))
    texts = [token_text(model, token) for token in range(len(model.tokenizer) + 1)]
    assert len(set(texts)) == len(texts)
    assert {" the", "\n", "\\x00", "\\xe4", "<|endoftext|>"} <= set(texts)
    assert texts[-1] == f"<unused {len(model.tokenizer)}>"
    assert not any("\ufffd" in text or "\0" in text for text in texts)


@pytest.mark.parametrize("size", [3, 128, 700, 1024, 5001])
@pytest.mark.parametrize("count", [1, 5])
def test_the_quick_top_tokens_are_the_plain_ones(size, count):
    scores = torch.randn(300, size, generator=torch.Generator().manual_seed(size))
    scores[0, -1] = scores[1, 0] = 9
    assert torch.equal(top_tokens(scores, count), scores.argsort(descending=True)[:, :count])
