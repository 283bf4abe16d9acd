import json
from functools import cache, partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from mining.analyses.states import layer_states
from mining.errors import UserError
from mining.experts import LayerExperts, expert_name, expert_of
from mining.models import mixture
from mining.models.discovery import find_blocks
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes import keys as probes
from mining.probes.attention import attention_grid
from mining.probes.recall import fact_waterfall
from mining.provenance import Provenance
from mining.triggers.keys import random_directions
from mining.triggers.store import TriggerStore
from tests.mining.models.plain import ByName
from tests.mining.triggers.plain import assert_ranked
from tests.mining.triggers.runs import mine
from tests.support import steps
from tests.support.architectures import tiny_architecture
from tests.support.tiny import tiny_sentences

TEXTS = tiny_sentences(8)
PROMPT = "The old king sailed north during the first war"
TWO_LAYERS = {"num_hidden_layers": 2}
FAMILIES = {
    "mixtral": ({}, [192, 192]),
    "qwen2_moe": ({}, [48, 88]),
    "qwen3_moe": ({"norm_topk_prob": True}, [64, 48]),
    "olmoe": ({}, [192, 192]),
    "gpt_oss": ({"swiglu_limit": 1.0, "intermediate_size": 16}, [64, 64]),
    "deepseek_v3": ({"n_group": 2, "n_shared_experts": 2}, [48, 96]),
    "granitemoe": ({"residual_multiplier": 0.25}, [192, 192]),
    "granitemoehybrid": ({"layer_types": ["linear_attention", "full_attention"]}, [216, 216]),
}
"""Settings, and each layer's number of keys."""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @cache
    def save(kind):
        def with_biases(model):
            for name, parameter in model.named_parameters():
                if name.endswith("proj_bias"):
                    parameter.normal_(0, 0.3)

        folder, settings = tmp_path_factory.mktemp(kind), FAMILIES[kind][0] | TWO_LAYERS
        return folder, ByName(tiny_architecture(folder, kind, with_biases, **settings))

    return save


def loaded(folder, **spec):
    return load_model(ModelSpec(str(folder), **spec))


@pytest.mark.parametrize("kind", FAMILIES)
def test_sampled_keys_equal_a_plain_pass(tmp_path, saved, kind):
    folder, plain = saved(kind)
    plain.check(mine(tmp_path, folder, TEXTS, keys_per_layer="8", batch=40), TEXTS)
    assert [block.keys for block in loaded(folder).blocks] == FAMILIES[kind][1]
    assert loaded(folder).packs is (kind not in ("gpt_oss", "granitemoehybrid"))


@pytest.mark.parametrize(("kind", "sign"), [("qwen2_moe", "negative"), ("gpt_oss", "positive")])
def test_all_keys_equal_a_plain_pass_when_experts_run_whole(
    tmp_path, saved, monkeypatch, kind, sign
):
    monkeypatch.setattr(mixture, "_FEW_KEYS", 0)
    folder, plain = saved(kind)
    store = mine(tmp_path, folder, TEXTS, keys_per_layer="all", sign=sign)
    keys = list(store.keys())
    assert len(keys) == sum(FAMILIES[kind][1])
    plain.check(store, TEXTS, keys=keys[::5])


def test_an_index_names_the_expert_and_entry_of_the_published_weights(tmp_path, saved):
    """With no code of transformers' past the block's input. Key 37 is entry 5 of expert 2."""
    folder, plain = saved("qwen2_moe")
    weights, ids = load_file(folder / "model.safetensors"), plain.ids(PROMPT)
    mlp = plain.model.model.layers[1].mlp
    x = torch.tensor(np.array([plain.inputs([mlp], ids[: n + 1])[0] for n in range(len(ids))]))

    def weight(name):
        return weights[f"model.layers.1.mlp.{name}.weight"]

    def entry(expert, at):
        gate, up = (x @ weight(f"{expert}.{name}_proj")[at] for name in ("gate", "up"))
        return gate * gate.sigmoid() * up

    routing = (x @ weight("gate").T).softmax(1)
    routing[routing < routing.topk(2).values[:, 1:]] = 0
    assert 0 < routing[:, 2].count_nonzero() < len(ids)
    wanted = {
        37: ("experts.2", 5, routing[:, 2]),
        67: ("shared_expert", 3, (x @ weight("shared_expert_gate")[0]).sigmoid()),
    }
    for index, (expert, at, share) in wanted.items():
        found = probes.key_on_text(loaded(folder), layer=1, index=index, text=PROMPT)["tokens"]
        m = (entry(expert, at) * share).tolist()
        assert [token["coefficient"] for token in found] == pytest.approx(m, abs=1e-5)
        value = weight(f"{expert}.down_proj")[:, at]
        top = probes.value_tokens(loaded(folder), layer=1, index=index, readout="raw")["promotes"]
        assert top[0]["score"] == pytest.approx(float((weights["lm_head.weight"] @ value).max()))

    experts = Provenance.model_validate(mine(tmp_path, folder, TEXTS[:2]).header).experts
    assert experts == [LayerExperts(1, 4, 16, 24)]
    assert [expert_of(experts, 1, index) for index in (15, 37, 63, 64, 87, 88, None)] == [
        *(0, 2, 3, "shared", "shared", None, None)
    ]
    assert expert_of(experts, 0, 5) is None
    assert [expert_name(each) for each in (0, "shared", None)] == ["expert 0", "shared expert", ""]


@pytest.mark.parametrize("width", [0, "16", None, 1.5])
def test_experts_that_a_header_states_wrongly_are_not_stated(width):
    stated = {"layer": 1, "count": 4, "width": width, "shared_keys": 0}
    assert Provenance.model_validate({"experts": [stated]}).experts == []


def test_a_random_direction_reads_what_the_experts_read(tmp_path, saved):
    folder, plain = saved("deepseek_v3")
    store = mine(tmp_path, folder, TEXTS[:4], keys="1:70")
    (decoy,) = [each for each in store.decoys() if each.decoy == "random_direction"]
    read = partial(plain.inputs, [plain.model.model.layers[1].mlp])
    vector = random_directions(0, 1, 1, 32)[0]
    ranked = plain.ranked(list(map(plain.ids, TEXTS[:4])), lambda ids: read(ids)[0] @ vector)
    assert_ranked(decoy, ranked, TEXTS)


def test_low_precision_never_shows_a_prefix_that_float32_routes_elsewhere(tmp_path, saved):
    (folder, plain), texts = saved("deepseek_v3"), tiny_sentences(40)
    store = mine(tmp_path, folder, texts, dtype="bfloat16", top=5)
    sentences, shared = list(map(plain.ids, texts)), []
    for key in store.keys():

        def score(ids, key=key):
            return plain.at_last(tuple(ids))[key.layer][key.index]

        exact = [score(trigger.token_ids) for trigger in key.triggers]
        assert [each.coefficient for each in key.triggers] == pytest.approx(exact, abs=1e-4)
        assert min(exact) > 0
        best = {each.ids for each in plain.ranked(sentences, score)[:5]}
        shared += [tuple(trigger.token_ids) in best for trigger in key.triggers]
    assert np.mean(shared) > 0.9


@pytest.mark.parametrize(
    ("kind", "index"), [("qwen2_moe", None), ("qwen2_moe", 70), ("deepseek_v3", 70)]
)
def test_scaling_a_key_is_scaling_its_value(saved, kind, index):
    folder, plain = saved(kind)
    ids = plain.ids(PROMPT)
    m = plain.at_last(ids)[1]
    index = index or int(np.abs(m[:64]).argmax())
    found = probes.scale_key(loaded(folder), layer=1, index=index, text=PROMPT, scale=4)

    parts = plain.parts[1]
    weight = parts["experts"].down_proj[index // 16] if index < 64 else parts["down"].weight
    value = weight.data[:, index % 16]
    value *= 4
    after = plain.model(torch.tensor([[0, *ids]])).logits[0, -1].softmax(0)
    value /= 4
    assert found["coefficient"] == pytest.approx(m[index], abs=1e-5)
    assert found["moved"] > 0.001
    assert [each["after"] for each in found["after"]] == pytest.approx(
        after.topk(10).values.tolist(), abs=1e-5
    )


def test_a_layers_state_holds_both_kinds_of_expert(saved):
    folder, plain = saved("qwen2_moe")
    ids, mlp, seen = plain.ids(PROMPT), plain.model.model.layers[1].mlp, []
    with mlp.register_forward_hook(lambda _, args, y: seen.extend([args[0][0, -1], y[0, -1]])):
        plain.inputs([], ids)
    (x, y), m = seen, torch.tensor(plain.at_last(ids)[1])
    gates = torch.cat(
        [mlp.experts.gate_up_proj[:, :16].flatten(0, 1), mlp.shared_expert.gate_proj.weight]
    )
    values = torch.cat(
        [mlp.experts.down_proj.mT.flatten(0, 1), mlp.shared_expert.down_proj.weight.T]
    )

    [(_, states)] = layer_states(loaded(folder), [list(ids)])
    assert torch.allclose(states[1].write[0].cpu(), y, atol=1e-4)
    assert states[1].active[0].tolist() == ((gates @ x > 0) & (m != 0)).tolist()
    largest = probes.prompt_layers(loaded(folder), text=PROMPT)["layers"][1]["largest"]
    sizes = m.abs() * values.norm(dim=1)
    assert [key["index"] for key in largest] == sizes.topk(5).indices.tolist()
    # It refuses a model whose parts do not add up to the logit.
    assert fact_waterfall(loaded(folder), "France", "Paris", "The capital of {} is")


def test_the_analyses_read_experts_keys(tmp_path, saved):
    folder, plain = saved("qwen2_moe")
    texts, mlp = TEXTS[:4], plain.model.model.layers[1].mlp
    # Routed keys of two experts, and a shared one.
    store = steps.mine(tmp_path, folder, texts, keys="1:5,1:37,1:70", top=3)
    keys = {key.index: [*key.triggers, *key.reserve] for key in TriggerStore(store).keys()}

    def change(index, ids):
        m, *after = (plain.at_last(tuple(each))[1][index] for each in (ids, ids[1:], ids[:-1]))
        return [(other - m) / m for other in after] if m >= 0.01 else None

    ablated = steps.analyse("ablation", tmp_path, folder, triggers=store)["keys"]
    assert [key["index"] for key in ablated] == list(keys)
    for key in ablated:
        long = [each.token_ids for each in keys[key["index"]] if len(each.token_ids) > 2]
        changes = np.mean([one for ids in long if (one := change(key["index"], ids))], axis=0)
        assert [key["first"], key["last"]] == pytest.approx(changes, abs=2e-3)

    values = [*mlp.experts.down_proj[[0, 2], :, 5], mlp.shared_expert.down_proj.weight[:, 6]]
    best = plain.model.lm_head(torch.stack(values)).softmax(1).amax(1)
    read = steps.analyse("values", tmp_path, folder, triggers=store, readout="raw")["confident"]
    assert {one["index"]: one["probability"] for one in read} == pytest.approx(
        dict(zip(keys, best.tolist(), strict=True)), rel=1e-4
    )

    # A token meets 2 of the 4 routed experts and the shared one: 56 of the 88 keys.
    composed = steps.analyse("composition", tmp_path, folder, texts[:2], prefixes=2)["layers"]
    assert 0 < composed[1]["active"] <= 56 / 88


def test_attention_with_sinks_is_refused(saved):
    with pytest.raises(UserError, match="give part of their attention to a sink"):
        attention_grid(loaded(saved("gpt_oss")[0]), text=PROMPT)


@pytest.mark.parametrize("part", ["experts", "shared_expert"])
def test_an_expert_whose_write_is_not_as_predicted_is_refused(tmp_path, part):
    decoder = tiny_architecture(tmp_path, "qwen2_moe", **TWO_LAYERS).model
    decoder.layers[1].mlp.get_submodule(part).register_forward_hook(lambda _, __, y: y * 1.05)
    with pytest.raises(UserError, match="layer 1 has no feed-forward block that adds"):
        find_blocks(decoder, "bent")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_gpt_oss_is_read_from_the_four_bit_weights_that_it_is_published_in(tmp_path, dtype):
    tiny_architecture(tmp_path, "gpt_oss", intermediate_size=64, **TWO_LAYERS)
    weights, rng = load_file(tmp_path / "model.safetensors"), torch.Generator().manual_seed(0)
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        shape = experts, outputs, inputs // 32
        weights[f"{name}_blocks"] = torch.randint(256, (*shape, 16), generator=rng).byte()
        weights[f"{name}_scales"] = torch.full(shape, 127 - 4).byte()
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    config = json.loads((tmp_path / "config.json").read_bytes())
    config["quantization_config"] = {"quant_method": "mxfp4", "modules_to_not_convert": ["lm_head"]}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")

    # Entry 0 of expert 1 is the low four bits of each row's first byte: a sign and a size.
    codes = weights["model.layers.0.mlp.experts.down_proj_blocks"][1, :, 0, 0].tolist()
    sizes = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    value = [sizes[code & 7] * (-1 if code & 8 else 1) / 16 for code in codes]
    assert loaded(tmp_path, dtype=dtype).blocks[0].values(torch.tensor([64])).tolist() == [value]
