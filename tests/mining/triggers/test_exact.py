"""These need only `mining`, torch and transformers, and run on CUDA where there is one."""

from collections import Counter
from functools import cache, partial

import numpy as np
import pytest
import torch

from mining.triggers import topk
from mining.triggers.keys import random_directions
from tests.mining.triggers.plain import Plain, assert_ranked
from tests.mining.triggers.runs import mine
from tests.support.tiny import END, tiny_model, tiny_sentences, tiny_tokenizer

TEXTS = tiny_sentences(110) + tiny_sentences(25)


def facts(record):
    triggers = record.triggers + record.reserve + record.lower
    return [(t.token_ids, t.count, t.sentence_index, t.next_token) for t in triggers]


def biased(key, bias):
    """An edit after which a GPT-2 key of layer 1 has about this input, whatever the text."""

    def edit(model):
        up = model.transformer.h[1].mlp.c_fc
        up.weight[:, key] *= 0.1
        up.bias[key] = bias

    return edit


@pytest.fixture(scope="module")
def whole(tmp_path_factory, model):
    return mine(tmp_path_factory.mktemp("whole"), model, TEXTS)


@pytest.mark.parametrize("sign", ["positive", "negative"])
def test_every_key_equals_a_plain_pass(tmp_path, model, plain, sign):
    store = mine(tmp_path, model, TEXTS, keys_per_layer="all", sign=sign, shard=700)
    assert store.header["key_count"] == 96
    plain.check(store, TEXTS)


def test_thousands_of_keys_are_ranked_a_layer_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(topk, "_MOST_WAITING", 60 * 4200)
    monkeypatch.setattr(topk, "_FEWEST_TO_PRUNE", 0)
    wide = tiny_model(tmp_path / "wide", n_inner=2100)
    texts = [" ".join(text.split()[-3:]) for text in TEXTS[:110]] + TEXTS[:20]
    store = mine(tmp_path, wide, texts, keys_per_layer="all", shard=600, batch=100)
    assert store.header["key_count"] == 4200
    some = [store.key(layer, index) for layer in (0, 1) for index in range(0, 2100, 99)]
    Plain(wide).check(store, texts, keys=some)


@pytest.mark.parametrize(
    ("shard", "batch", "shuffle"), [(0, 1, None), (0, 5000, None), (90, 40, 1), (400, 0, 2)]
)
def test_batch_size_shard_size_and_shard_order_change_nothing(
    tmp_path, model, plain, whole, shard, batch, shuffle
):
    store = mine(tmp_path, model, TEXTS, shard=shard, batch=batch, shuffle=shuffle)
    plain.check(store, TEXTS)
    assert store.header == whole.header
    for found, wanted in zip(store.decoys(), whole.decoys(), strict=True):
        assert sorted(facts(found)) == sorted(facts(wanted))
    for found, wanted in zip(store.keys(), whole.keys(), strict=True):
        assert sorted(facts(found)) == sorted(facts(wanted))
        assert found.activity.active_share == wanted.activity.active_share


@pytest.mark.parametrize("shard", [0, 60])
def test_thirty_sentences_with_one_opening_give_that_prefix_once(tmp_path, model, plain, shard):
    texts = [f"Paris capital {end}" for end in tiny_sentences(30, seed=3)]
    opening = plain.ids("Paris capital ")
    store = mine(tmp_path, model, texts, keys_per_layer="all", shard=shard, shuffle=4)

    plain.check(store, texts)
    shared = [t for key in store.keys() for t in key.triggers if t.count == 30]
    assert shared, "some key must prefer the opening in every sentence"
    for trigger in shared:
        assert tuple(trigger.token_ids) == opening[: len(trigger.token_ids)]
        assert trigger.sentence_index == 0
    assert all(sum(t.count for t in key.triggers + key.reserve) == 30 for key in store.keys())


@pytest.mark.parametrize("shuffle", [None, 0, 1])
def test_ties_go_by_corpus_order_and_keep_their_counts_across_shards(tmp_path, shuffle):
    """A silent key ties everywhere. The later shards meet the winners last, past rank 50."""
    letters = [chr(code) for code in range(33, 123)]
    texts = [f"{letter} river" for letter in letters + letters[::-1] + letters[::-1]]
    silent = tiny_model(tmp_path / "silent", activation_function="relu", edit=biased(3, -100))
    size = len(Plain(silent).ids(texts[0])) * len(letters)

    key = mine(tmp_path, silent, texts, keys="1:3", shard=size, shuffle=shuffle).key(1, 3)

    found = [(t.prefix, t.sentence_index, t.count) for t in key.triggers + key.reserve]
    assert found == [(letter, n, 3) for n, letter in enumerate(letters[:50])]
    assert key.flags == ["dead"]


def test_a_start_token_that_is_also_the_left_padding_is_never_ranked(tmp_path, model, plain):
    words = plain.tokenizer
    assert words.pad_token_id == words.bos_token_id == words.eos_token_id == 0
    assert words.padding_side == "left"
    texts = [f"The ship {END} sailed", END, "A", *TEXTS[:8]]

    store = mine(tmp_path, model, texts, keys_per_layer="all")

    plain.check(store, texts)
    triggers = [trigger for key in store.keys() for trigger in key.triggers]
    assert not any(0 in trigger.token_ids for trigger in triggers)
    assert any(END in trigger.prefix for trigger in triggers)


@pytest.mark.parametrize(("family", "eos"), [("gpt2", END), ("gpt2", None), ("bloom", None)])
def test_the_start_token_falls_back_to_eos_and_then_to_none(tmp_path, family, eos):
    words = tiny_tokenizer(bos_token=None, eos_token=eos, pad_token=None)
    model = tiny_model(tmp_path / "model", family, tokenizer=words)
    plain = Plain(model)
    assert plain.start == ([0] if eos else [])
    store = mine(tmp_path, model, TEXTS[:15], batch=80)
    plain.check(store, TEXTS[:15])
    stated = [store.header[name] for name in ("start_token", "start_token_id")]
    assert stated == ([END, 0] if eos else [None, None])


def test_a_trigger_inside_a_character_shows_it_whole(tmp_path, model, plain):
    text = "Seán 🙂 中文"
    store = mine(tmp_path, model, [text], keys_per_layer="all")

    plain.check(store, [text])
    assert len(plain.ids(text)) == len(text.encode()), "every byte is a token"
    triggers = [key.triggers[0] for key in store.keys()]
    for trigger in triggers:
        held = text.encode()[: len(trigger.token_ids)].decode(errors="replace")
        assert trigger.partial == held.endswith("\ufffd")
        assert trigger.prefix == text[: len(held)]
        assert "\ufffd" not in trigger.prefix + (trigger.next_token or "")
    assert {t.prefix[-1] for t in triggers if t.partial} == set("á🙂中文")


def test_a_key_whose_coefficients_are_all_negative(tmp_path):
    model = tiny_model(tmp_path / "model", edit=biased(5, -1.5))
    store = mine(tmp_path, model, TEXTS[:40], keys="1:5", shard=200, batch=90)

    Plain(model).check(store, TEXTS[:40])
    key = store.key(1, 5)
    assert len(key.triggers) == 25
    assert key.triggers[0].coefficient < 0
    assert (key.flags, key.activity.active_share, key.lower) == (["dead"], 0, [])


def test_keys_with_few_triggers_or_only_first_tokens_are_flagged(tmp_path):
    def edit(model):
        model.transformer.wpe.weight[:, 0] = 0
        model.transformer.wpe.weight[1, 0] = 1000
        block = model.transformer.h[0]
        block.ln_2.weight[0], block.ln_2.bias[0] = 1, 0
        block.mlp.c_fc.weight[:, 7] = torch.eye(32)[0]
        block.mlp.c_fc.bias[7] = -5

    model = tiny_model(tmp_path / "model", edit=edit)
    store = mine(tmp_path, model, TEXTS, keys_per_layer="all")

    assert store.key(0, 7).flags == ["few_triggers", "first_token_only"]
    assert {t.prefix for t in store.key(0, 7).triggers} == {text.split()[0] for text in TEXTS}
    for key in store.keys():
        assert ("few_triggers" in key.flags) == (len(key.triggers) < 25)
    assert sum(not key.flags for key in store.keys()) > 48


def test_a_sentence_longer_than_the_context_is_cut_and_counted(tmp_path):
    model = tiny_model(tmp_path / "model", n_positions=12)
    plain, texts = Plain(model), TEXTS[:20]
    lengths = [len(plain.ids(text)) for text in texts]

    store = mine(tmp_path, model, texts, keys_per_layer="all", shard=50)

    plain.check(store, texts, longest=11)
    cut = [length - 11 for length in lengths if length > 11]
    assert store.header["prefixes"] == sum(lengths) - sum(cut)
    assert store.header["notes"] == [
        f"Sentences cut to the model's first 11 tokens: {len(cut)} ({sum(cut)} tokens left out)."
    ]


def test_long_sentences_run_beside_packed_ones(tmp_path):
    model = tiny_model(tmp_path / "model", "llama", max_position_embeddings=512)
    texts = [" ".join(TEXTS[:24]), " ".join(TEXTS[:8]), *TEXTS[:6]]
    plain = Plain(model)
    assert len(plain.ids(texts[0])) > 256 > len(plain.ids(texts[1])) > 64
    plain.check(mine(tmp_path, model, texts), texts)


def test_a_random_direction_is_scored_on_the_blocks_normalised_input(whole, plain):
    directions = [decoy for decoy in whole.decoys() if decoy.decoy == "random_direction"]
    assert [decoy.layer for decoy in directions] == [0, 0, 1, 1]
    sentences = [plain.ids(text) for text in TEXTS]
    block_inputs = cache(partial(plain.inputs, [layer.mlp for layer in plain.model.transformer.h]))
    for number, decoy in enumerate(directions):
        vector = random_directions(0, decoy.layer, 16, 32)[number % 2]
        assert np.linalg.norm(vector) == pytest.approx(1)

        def score(ids, vector=vector, layer=decoy.layer):
            return block_inputs(ids)[layer] @ vector

        assert_ranked(decoy, plain.ranked(sentences, score), TEXTS)


def test_random_prefixes_are_real_and_as_long_as_a_keys(tmp_path, model, whole, plain):
    def lengths(record):
        return [len(trigger.token_ids) for trigger in record.triggers + record.reserve]

    decoys = [decoy for decoy in whole.decoys() if decoy.decoy == "random_prefixes"]
    assert Counter(decoy.layer for decoy in decoys) == {0: 2, 1: 2}
    for decoy in decoys:
        (key,) = [key for key in whole.keys() if lengths(key) == lengths(decoy)]
        assert key.layer == decoy.layer
        assert [t.coefficients for t in decoy.triggers] == [t.coefficients for t in key.triggers]
        prefixes = [tuple(trigger.token_ids) for trigger in decoy.triggers + decoy.reserve]
        assert len(set(prefixes)) == len(prefixes)
        assert len({tuple(t.token_ids) for t in key.triggers} & set(prefixes[:25])) < 12
        for trigger, ids in zip(decoy.triggers, prefixes, strict=False):
            assert plain.ids(TEXTS[trigger.sentence_index])[: len(ids)] == ids
    other = mine(tmp_path, model, TEXTS, seed=1)
    assert [key.index for key in other.keys()] != [key.index for key in whole.keys()]


def test_activity_and_lower_examples_are_the_keys_own(whole, plain):
    prefixes = [ids[: n + 1] for ids in map(plain.ids, TEXTS) for n in range(len(ids))]
    for key in whole.keys():
        values = np.array([plain.at_last(ids)[key.layer][key.index] for ids in prefixes])
        activity = key.activity
        assert activity.active_share == pytest.approx((values > 0).mean(), abs=1e-3)
        assert activity.sampled == sum(activity.counts) == len(prefixes)
        counts, edges = np.histogram(values, len(activity.counts))
        assert activity.edges == pytest.approx(edges, abs=1e-4)
        assert abs(counts - activity.counts).sum() <= 4
        shown = [trigger.coefficient for trigger in key.triggers + key.reserve + key.lower]
        assert shown == sorted(shown, reverse=True)
        for trigger in key.lower:
            wanted = plain.at_last(tuple(trigger.token_ids))[key.layer][key.index]
            assert trigger.coefficient == pytest.approx(wanted, abs=1e-4)
    assert sum(len(key.lower) for key in whole.keys()) > 60


def test_decoys_of_an_all_key_run_keep_their_per_token_coefficients(tmp_path, model):
    store = mine(tmp_path, model, TEXTS[:30], keys_per_layer="all")
    assert all(t.coefficients for decoy in store.decoys() for t in decoy.triggers)
    assert sum(key.triggers[0].coefficients is None for key in store.keys()) == 84


@pytest.mark.parametrize(("top", "reserve"), [(5, 45), (70, 0)])
def test_top_moves_the_line_between_triggers_and_reserve(tmp_path, model, whole, top, reserve):
    wanted = next(key for key in whole.keys() if key.layer == 1 and len(key.reserve) == 25)
    key = mine(tmp_path, model, TEXTS, keys=f"1:{wanted.index}", top=top).key(1, wanted.index)
    assert (len(key.triggers), len(key.reserve)) == (top, reserve)
    assert facts(key)[:50] == facts(wanted)[:50]


@pytest.mark.parametrize(("dtype", "sign"), [("bfloat16", "positive"), ("float16", "negative")])
def test_low_precision_picks_candidates_and_float32_scores_them(
    tmp_path, model, plain, dtype, sign
):
    texts = TEXTS[:110]
    store = mine(tmp_path, model, texts, dtype=dtype, sign=sign, shard=600, rescore="all")

    assert (store.header["dtype"], store.header["scored_in"]) == (dtype, "float32")
    sentences, direction, shared = list(map(plain.ids, texts)), 1 if sign == "positive" else -1, []
    for key in store.keys():

        def score(ids, key=key):
            return plain.at_last(tuple(ids))[key.layer][key.index]

        for trigger in key.triggers + key.reserve + key.lower:
            along = [score(trigger.token_ids[: n + 1]) for n in range(len(trigger.token_ids))]
            assert trigger.coefficients == pytest.approx(along, abs=1e-4)
            assert trigger.coefficient == trigger.coefficients[-1]
        shown = [direction * trigger.coefficient for trigger in key.triggers + key.reserve]
        assert shown == sorted(shown, reverse=True)
        wanted = {each.ids for each in plain.ranked(sentences, score, direction)[:25]}
        shared += [tuple(trigger.token_ids) in wanted for trigger in key.triggers]
    assert np.mean(shared) > 0.95
