from collections import defaultdict
from statistics import fmean

import pytest
from scipy import stats

from mining.analyses import ablation
from mining.errors import UserError
from mining.triggers.store import TriggerStore
from tests.mining.analyses.plain import NAMES, Plain
from tests.support.steps import analyse, mine
from tests.support.tiny import tiny_model, tiny_sentences


def slow_changes(plain, store, sign=1):
    """Layer → for each key, its mean change with the first, the last and an inner token gone."""
    layers = defaultdict(list)
    for key in TriggerStore(store).keys():
        rows = []
        for trigger in [*key.triggers, *key.reserve]:
            ids = trigger.token_ids
            if len(ids) < 3:
                continue
            inner = ablation.inner_token(0, key.layer, key.index, ids)
            assert 0 < inner < len(ids) - 1
            m, *after = (
                sign * float(plain.run(shown)[0][key.layer].m[key.index])
                for shown in (ids, ids[1:], ids[:-1], ids[:inner] + ids[inner + 1 :])
            )
            if abs(m) >= 0.01:
                rows.append([(changed - m) / abs(m) for changed in after])
        if rows:
            layers[key.layer].append([fmean(column) for column in zip(*rows, strict=True)])
    return layers


def assert_same(result, slow):
    found = {layer["layer"]: layer for layer in result["layers"] if layer["keys"]}
    assert slow
    assert found.keys() == slow.keys()
    for number, keys in slow.items():
        means = [fmean(column) for column in zip(*keys, strict=True)]
        assert [found[number][name] for name in ("first", "last", "random")] == pytest.approx(
            means, abs=2e-3, rel=2e-3
        )


@pytest.mark.parametrize(
    ("family", "sign"), [*[(f, "positive") for f in NAMES], ("llama", "negative")]
)
def test_equals_deleting_one_token_at_a_time(tmp_path, monkeypatch, family, sign):
    monkeypatch.setattr(ablation, "SHARD_TRIGGERS", 7)
    model = tiny_model(tmp_path / "model", family)
    store = mine(tmp_path, model, tiny_sentences(8), keys_per_layer="3", top=3, sign=sign)
    result = analyse("ablation", tmp_path, model, triggers=store)
    slow = slow_changes(Plain(model), store, 1 if sign == "positive" else -1)
    assert_same(result, slow)
    # A trigger is its sentence's best prefix, so a shorter one scores no better at either end.
    assert all(key["last"] <= 0 for key in result["keys"])
    lasts = [key[1] for key in slow[1]]
    interval = stats.ttest_1samp(lasts, 0).confidence_interval()
    assert result["layers"][1]["intervals"]["last"] == pytest.approx(list(interval), rel=5e-3)


def test_keys_and_triggers_are_capped_and_what_is_left_out_is_counted(tmp_path):
    model = tiny_model(tmp_path / "model")
    store = mine(tmp_path, model, tiny_sentences(30), keys_per_layer="all")
    result = analyse("ablation", tmp_path, model, triggers=store, max_keys=4, max_triggers=5)
    tested = sum(layer["triggers"] for layer in result["layers"])
    assert tested + result["too_short"] + result["too_weak"] == 2 * 4 * 5
    other = analyse("ablation", tmp_path, model, triggers=store, max_keys=4, seed=1)
    assert [key["index"] for key in other["keys"]] != [key["index"] for key in result["keys"]]


def test_a_layer_whose_keys_never_fire_has_no_figures(tmp_path):
    def silence(model):
        model.model.layers[0].mlp.up_proj.weight.mul_(1e-6)

    model = tiny_model(tmp_path / "model", "llama", edit=silence)
    store = mine(tmp_path, model, tiny_sentences(10), keys_per_layer="2")
    result = analyse("ablation", tmp_path, model, triggers=store)
    silent = result["layers"][0]
    assert (silent["keys"], silent["last"], silent["intervals"]["last"]) == (0, None, None)
    assert result["too_weak"] > 0


def test_a_corpus_of_very_short_sentences_is_explained(tmp_path):
    model = tiny_model(tmp_path / "model")
    store = mine(tmp_path, model, ["The ship", "A"])
    with pytest.raises(UserError, match="3 or more tokens"):
        analyse("ablation", tmp_path, model, triggers=store)


def test_triggers_of_other_weights_are_refused(tmp_path):
    store = mine(tmp_path, tiny_model(tmp_path / "one"), tiny_sentences(3))
    with pytest.raises(UserError, match="were mined from"):
        analyse("ablation", tmp_path, tiny_model(tmp_path / "other", seed=1), triggers=store)
