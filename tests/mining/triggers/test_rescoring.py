"""Low precision picks candidates, and float32 scores those that matter."""

import numpy as np
import pytest
import torch

from mining.models import loading
from mining.runner import run_locally
from mining.triggers import job, keys
from mining.triggers.job import Mining
from mining.triggers.store import TriggerStore
from tests.mining.triggers.runs import mine, request_for
from tests.support.tiny import tiny_sentences

TEXTS = tiny_sentences(110)


def errors(plain, key, triggers):
    exact = [plain.at_last(tuple(t.token_ids))[key.layer][key.index] for t in triggers]
    return np.abs(np.array([t.coefficient for t in triggers]) - exact)


def precisions(triggers):
    return {trigger.scored_in for trigger in triggers}


def test_triggers_are_rescored_and_each_says_its_precision(tmp_path, model, plain):
    store = mine(tmp_path, model, TEXTS, dtype="bfloat16", shard=600)

    assert (store.header["scored_in"], store.header["notes"]) == ("float32", [])
    assert all(precisions(decoy.triggers) == {"float32"} for decoy in store.decoys())
    sentences, shared, left = list(map(plain.ids, TEXTS)), [], []
    for key in store.keys():
        assert precisions(key.triggers) == {"float32"}
        for trigger in key.triggers + key.reserve + key.lower:
            (error,) = errors(plain, key, [trigger])
            assert trigger in key.lower or trigger.coefficient == trigger.coefficients[-1]
            if trigger.scored_in == "float32":
                assert error < 1e-4
            else:
                rounded = torch.tensor(trigger.coefficient).bfloat16().item()
                assert trigger.coefficient == pytest.approx(rounded, rel=1e-6)
                left.append(trigger)
        for triggers in key.triggers, key.reserve:
            shown = [trigger.coefficient for trigger in triggers]
            assert shown == sorted(shown, reverse=True)

        def score(ids, key=key):
            return plain.at_last(tuple(ids))[key.layer][key.index]

        wanted = {each.ids for each in plain.ranked(sentences, score)[:25]}
        shared += [tuple(trigger.token_ids) in wanted for trigger in key.triggers]
    assert np.mean(shared) > 0.95
    assert len(left) > 20 * 20, "most of the reserve cannot overtake a trigger"


@pytest.mark.parametrize(("rescore", "exact"), [("sample", 20), ("triggers", 96), ("none", 0)])
def test_a_large_run_rescores_the_sample_that_studies_draw(
    tmp_path, model, plain, monkeypatch, rescore, exact
):
    monkeypatch.setattr(keys, "STUDIED_A_LAYER", 10)
    texts = TEXTS[:40]
    store = mine(tmp_path, model, texts, dtype="bfloat16", keys_per_layer="all", rescore=rescore)

    rescored = [key for key in store.keys() if precisions(key.triggers) == {"float32"}]
    summaries = [(k.layer, k.index) for k in store.summaries() if k.scored_in == "float32"]
    assert summaries == [(key.layer, key.index) for key in rescored]
    assert len(rescored) == exact
    assert all(errors(plain, key, key.triggers).max() < 1e-4 for key in rescored)
    assert store.header["scored_in"] == ("float32" if exact == 96 else "bfloat16")
    assert len(store.header["notes"]) == (exact < 96)
    if rescore == "sample":
        assert summaries == [(k.layer, k.index) for k in mine(tmp_path, model, texts).summaries()]
        assert all(t.coefficients[-1] == t.coefficient for key in rescored for t in key.triggers)
        assert "triggers of 20 keys" in store.header["notes"][0]


def test_rescoring_shows_progress_resumes_and_loads_each_precision_once(
    tmp_path, model, monkeypatch
):
    monkeypatch.setenv("KEYLORE_SHARD_TOKENS", "400")
    request, begun, loads, told = request_for(tmp_path, model, TEXTS, "bfloat16"), [], [], []
    rescore, load = Mining.rescore, loading._load

    def interrupted(self, shard, *others):
        begun.append(shard.name)
        if len(begun) == 2:
            raise KeyboardInterrupt
        rescore(self, shard, *others)

    monkeypatch.setattr(Mining, "rescore", interrupted)
    monkeypatch.setattr(loading, "_load", lambda info: loads.append(info.spec.dtype) or load(info))
    loading.unload_model()
    with pytest.raises(KeyboardInterrupt):
        run_locally(request, tmp_path / "store")
    run_locally(request, tmp_path / "store", lambda *progress: told.append(progress))

    assert begun[:4] == [f"rescoring-{n}" for n in (0, 1, 1, 2)]
    assert loads == ["bfloat16", "float32"]
    done, totals = zip(*(each[1:] for each in told if each[0] == "rescoring"), strict=True)
    assert 0 < done[0] < done[-1] == totals[0]
    whole = mine(tmp_path, model, TEXTS, dtype="bfloat16", shard=400)
    assert list(TriggerStore(tmp_path / "store").keys()) == list(whole.keys())


def test_a_key_is_never_ranked_on_two_precisions(tmp_path, model, monkeypatch):
    """One worker has no room for the model in float32."""
    fits = iter([False] + [True] * 100)
    real = loading.load_in_float32
    monkeypatch.setattr(job, "load_in_float32", lambda spec: real(spec) if next(fits) else None)
    store = mine(tmp_path, model, TEXTS, dtype="bfloat16", shard=150)

    found = {frozenset(precisions(key.triggers)) for key in store.keys()}
    assert found == {frozenset(["float32"]), frozenset(["bfloat16"])}
    assert store.header["scored_in"] == "bfloat16"
    assert "some keys' coefficients are in bfloat16" in store.header["notes"][0]
