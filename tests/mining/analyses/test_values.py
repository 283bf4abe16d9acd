from statistics import fmean, median

import pytest
from scipy import stats

from mining.analyses import values
from mining.analyses.promoted import PromotedTokens
from mining.errors import UserError
from mining.models import readout
from mining.triggers.store import TriggerStore
from tests.mining.analyses.plain import NAMES, Plain
from tests.support.steps import analyse, mine
from tests.support.tiny import tiny_model, tiny_sentences


def slow_values(plain, store, how="normed", sign=1):
    rows = []
    for key in TriggerStore(store).keys():
        p = plain.read(sign * plain.values(key.layer)[key.index], how).softmax(0)
        order = p.argsort(descending=True).tolist()
        after = [trigger.next_token_id for trigger in [*key.triggers, *key.reserve]]
        rows.append({"key": (key.layer, key.index), "order": order, "p": p.max(), "after": after})
    return rows


def assert_same(result, slow):
    assert [layer["layer"] for layer in result["layers"]] == sorted({r["key"][0] for r in slow})
    for found in result["layers"]:
        rows = [row for row in slow if row["key"][0] == found["layer"]]
        scored = [row for row in rows if row["after"][0] is not None]
        assert (found["keys"], found["scored"]) == (len(rows), len(scored))
        agrees = [row["order"][0] == row["after"][0] for row in scored]
        crossed = [b["order"][0] == a["after"][0] for a in scored for b in rows if a is not b]
        ranks = [row["order"].index(row["after"][0]) + 1 for row in scored]
        assert found["agreement"] == pytest.approx(fmean(agrees))
        assert found["shuffled_agreement"] == pytest.approx(fmean(crossed))
        # Among 50,000 scores, rounding can swap a token with its neighbour.
        assert found["median_rank"] == pytest.approx(median(ranks), rel=1e-3)
        wilson = stats.binomtest(sum(agrees), len(agrees)).proportion_ci(method="wilson")
        assert found["intervals"]["agreement"] == pytest.approx(list(wilson))
    surest = sorted(slow, key=lambda row: -row["p"])[:100]
    for found, row in zip(result["confident"], surest, strict=True):
        assert (found["layer"], found["index"]) == row["key"]
        assert found["probability"] == pytest.approx(float(row["p"]), rel=1e-3)
        assert found["triggers"] == sum(token is not None for token in row["after"])
        assert found["hits"] == row["after"].count(row["order"][0])


def point_values_at_next_tokens(plain, store):
    """Random values almost never agree. The last layer's can change without moving a trigger."""
    weight = plain.part(1, "down").weight
    for key in TriggerStore(store).keys():
        after = key.triggers[0].next_token_id
        if key.layer == 1 and key.index % 2 and after is not None:
            value = plain.head.weight[after] * (1 + key.index / 10)
            (weight if plain.family == "gpt2" else weight.T)[key.index] = value


@pytest.mark.parametrize(
    ("family", "how", "sign"),
    [
        *[(f, "normed", "positive") for f in NAMES],
        ("gpt2", "raw", "positive"),
        ("llama", "raw", "negative"),
    ],
)
def test_equals_reading_one_value_at_a_time(tmp_path, monkeypatch, family, how, sign):
    monkeypatch.setattr(values, "SHARD_KEYS", 20)
    monkeypatch.setattr(readout, "_CHUNK_SCORES", 3000)
    model = tiny_model(tmp_path / "model", family)
    store = mine(tmp_path, model, tiny_sentences(70), keys_per_layer="all", sign=sign)
    result = analyse("values", tmp_path, model, triggers=store, readout=how)
    assert (result["readout"], result["sign"]) == (how, sign)
    assert_same(result, slow_values(Plain(model), store, how, 1 if sign == "positive" else -1))


@pytest.fixture(scope="module")
def agreeing(tmp_path_factory):
    """A model in which half of the last layer's values predict their next token."""
    folder = tmp_path_factory.mktemp("agreeing")
    plain = Plain(tiny_model(folder / "random"))
    sentences = tiny_sentences(70)
    point_values_at_next_tokens(
        plain, mine(folder, folder / "random", sentences, keys_per_layer="all")
    )
    plain.model.save_pretrained(folder / "model")
    plain.tokenizer.save_pretrained(folder / "model")
    store = mine(folder, folder / "model", sentences, keys_per_layer="all")
    result = analyse("values", folder, folder / "model", triggers=store)
    return plain, result, slow_values(plain, store)


def test_values_that_predict_their_next_token_are_found(agreeing):
    _, result, slow = agreeing
    assert_same(result, slow)
    assert result["layers"][1]["agreement"] > 0.3 > result["layers"][1]["shuffled_agreement"] > 0
    surest = result["confident"][0]
    assert surest["precision"] == surest["hits"] / surest["triggers"] > 0


def test_agreement_is_binned_by_confidence(agreeing):
    _, result, slow = agreeing
    scored = [row for row in slow if row["after"][0] is not None]
    assert sum(found["keys"] for found in result["confidence"]) == len(scored)
    for found in result["confidence"]:
        rows = [r for r in scored if found["low"] * 0.9999 <= r["p"] <= found["high"] * 1.0001]
        agrees = [row["order"][0] == row["after"][0] for row in rows]
        assert found["keys"] == len(rows)
        assert found["agreement"] == (pytest.approx(fmean(agrees)) if rows else None)


def test_keys_are_found_by_the_tokens_they_promote(agreeing):
    plain, result, slow = agreeing
    index = PromotedTokens(result)
    stored = {
        (layer["layer"], key): agrees
        for layer in result["promoted"]["layers"]
        for key, agrees in zip(layer["indices"], layer["agrees"], strict=True)
    }
    for row in slow:
        agrees = None if row["after"][0] is None else row["after"][0] == row["order"][0]
        assert stored[row["key"]] == agrees
    best = next(row for row in slow if stored[row["key"]])
    word = plain.tokenizer.decode(best["order"][0])
    assert index.of(*best["key"])[0] == word
    wanted = {
        row["key"]
        for row in slow
        for token in row["order"][:5]
        if plain.tokenizer.decode(token).strip().lower() == word.strip().lower()
    }
    assert set(index.search(f"  {word.upper()}")) == wanted
    assert (index.search("no such token"), index.of(9, 9)) == ([], [])


def test_keys_with_no_next_token_are_left_out_and_still_promote(tmp_path):
    model = tiny_model(tmp_path / "model")
    store = mine(tmp_path, model, ["A", "The"], keys="0:1")
    result = analyse("values", tmp_path, model, triggers=store)
    (layer,) = result["layers"]
    assert (layer["keys"], layer["scored"]) == (1, 0)
    assert layer["agreement"] is layer["shuffled_agreement"] is layer["median_rank"] is None
    assert (result["confidence"], result["confident"][0]["precision"]) == ([], None)
    assert len(PromotedTokens(result).of(0, 1)) == 5


def test_a_model_that_norms_the_sum_is_refused(tmp_path):
    model = tiny_model(tmp_path / "model", "opt", do_layer_norm_before=False)
    store = mine(tmp_path, model, tiny_sentences(3))
    with pytest.raises(UserError, match="not simply added"):
        analyse("values", tmp_path, model, triggers=store)
