"""Features through mining, parts, rescoring, probes and analyses."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from annotate.cli.main import main
from mining.errors import UserError
from mining.models.dictionaries import encoder
from mining.models.hooks import hooked, on_input
from mining.models.loading import load_model
from mining.probes.keys import prompt_layers, scale_key, value_tokens
from mining.triggers import fit, scores
from mining.triggers.runfile import read_run_file
from mining.triggers.store import TriggerStore
from tests.mining.dictionaries.plain import TEXT, jumprelu
from tests.mining.triggers.plain import assert_ranked
from tests.mining.triggers.runs import mine
from tests.support.dictionaries import saelens_dictionary, sparsify_dictionary, weights
from tests.support.tiny import tiny_sentences

TEXTS = tiny_sentences(40)
W = weights()
W["b_enc"][:48] -= np.linspace(0, 30, 48, dtype=np.float32)


@pytest.fixture(scope="module")
def known(gpt2, tmp_path_factory):
    """A dictionary of which some features are common, some rare and some dead."""
    sentences = [gpt2.ids(text) for text in TEXTS]
    inputs = [gpt2.passing("h.0", ids=ids).numpy() for ids in sentences]
    x = np.concatenate(inputs)
    m = jumprelu(x - W["b_dec"], W)
    prefixes = [ids[: n + 1] for ids in sentences for n in range(len(ids))]
    error = np.square(m @ W["W_dec"] + W["b_dec"] - x).sum()
    return SimpleNamespace(
        folder=saelens_dictionary(tmp_path_factory.mktemp("dictionary"), tensors=W),
        sentences=sentences,
        m=m,
        at=dict(zip(prefixes, m, strict=True)),
        explained=1 - error / np.square(x - x.mean(0)).sum(),
    )


def assert_exact(gpt2, known, store):
    for key in store.keys():
        ranked = gpt2.ranked(known.sentences, lambda ids, key=key: known.at[ids][key.index])
        assert_ranked(
            key, [each for each in ranked if each.coefficient > 0], TEXTS, store.header["top"]
        )
        assert key.activity.active_share == pytest.approx((known.m[:, key.index] > 0).mean())
        assert ("dead" in key.flags) == (not key.triggers)


def test_all_features_in_pieces_and_shards(gpt2, known, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "BLOCK", 40)
    monkeypatch.setattr(scores, "_FEW_ROWS", 0)
    spec = gpt2.spec(known.folder)
    ran = []
    with hooked([on_input(load_model(spec).blocks[1].up, ran.append)]):
        store = mine(tmp_path, spec, TEXTS, keys_per_layer="all", shard=120, batch=50, shuffle=1)

    assert_exact(gpt2, known, store)
    assert {0, 25} < {key.triggers for key in store.summaries()}
    assert not ran
    (used,) = store.header["dictionaries"]
    assert (used["layer"], used["features"], used["measured_on"]) == (1, 96, len(known.m))
    assert used["explained_variance"] == pytest.approx(known.explained, rel=1e-4)
    assert used["mean_active"] == pytest.approx((known.m > 0).sum(1).mean())


def test_the_fit_of_a_large_corpus_is_a_sample_that_shards_do_not_change(
    gpt2, known, tmp_path, monkeypatch
):
    monkeypatch.setattr(fit, "ALWAYS_MEASURED", 64)
    spec = gpt2.spec(known.folder)
    whole, cut = (
        mine(tmp_path, spec, TEXTS, shard=size).header["dictionaries"][0] for size in (0, 150)
    )

    for figure in ("measured_on", "mean_active", "explained_variance"):
        assert cut[figure] == pytest.approx(whole[figure], rel=1e-5)
    assert 64 < whole["measured_on"] < 0.7 * len(known.m)
    assert whole["mean_active"] == pytest.approx((known.m > 0).sum(1).mean(), rel=0.05)


def test_decoys_copy_features_that_fill_their_rows(gpt2, known, tmp_path):
    keys = ",".join(f"1:{index}" for index in range(28, 60))
    store = mine(tmp_path, gpt2.spec(known.folder), TEXTS, keys=keys, top=5)

    assert sum(key.triggers < 5 for key in store.summaries()) > 16
    assert [len(decoy.triggers) for decoy in store.decoys()] == [5] * 8


@pytest.fixture
def keylore(gpt2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    reading = f"--model {gpt2.name} --corpus corpus.txt --split lines"
    return lambda line: CliRunner().invoke(main, line.replace("READING", reading).split())


def opened(path):
    read_run_file(path, path.with_suffix(".store"))
    return TriggerStore(path.with_suffix(".store"))


def test_parts_in_low_precision_merge_with_a_dictionary_that_has_moved(
    gpt2, known, keylore, tmp_path
):
    shutil.copytree(known.folder, "there")
    for n in (1, 2):
        mining = (
            f"--dtype bfloat16 --rescore all --keys-per-layer 24 --part {n}/2 --out {n}.keylore"
        )
        assert keylore(f"mine READING --dictionary there {mining}").exit_code == 0
    shutil.move("there", "here")
    merge = "merge 2.keylore 1.keylore --out run.keylore"
    assert "not on this machine" in keylore(merge).stderr
    saelens_dictionary(tmp_path / "other")
    assert "is not among those given" in keylore(f"{merge} --dictionary other").stderr

    said = keylore(f"{merge} --dictionary here").stderr

    store = opened(tmp_path / "run.keylore")
    assert "Layer 1: explained variance" in said
    assert "Warning: the dictionary of layer 1" in said
    assert store.header["scored_in"] == "float32"
    assert "fit" not in store.header
    assert store.header["dictionaries"][0]["explained_variance"] == pytest.approx(
        known.explained, rel=0.05
    )
    triggers = [(key.index, each) for key in store.keys() for each in key.triggers + key.reserve]
    wanted = [known.at[tuple(each.token_ids)][index] for index, each in triggers]
    assert [each.coefficient for _, each in triggers] == pytest.approx(wanted, abs=1e-4)
    assert min(wanted) > 0


def test_values_and_ablation_read_a_run_of_features(gpt2, known, keylore, tmp_path):
    sparsify_dictionary(tmp_path / "h.0.mlp")
    dictionaries = f"--dictionary {known.folder} --dictionary h.0.mlp"
    assert (
        keylore(f"mine READING {dictionaries} --keys 1:60,1:47,0:5 --out run.jsonl").exit_code == 0
    )
    for kind in ("values", "ablation"):
        done = keylore(f"analyze {kind} --model {gpt2.name} --triggers run.jsonl --out {kind}.json")
        assert done.exit_code == 0, done.stderr

    result = json.loads((tmp_path / "values.json").read_bytes())
    assert [one["layer"] for one in result["dictionaries"]] == [0, 1]
    value, norm = torch.tensor(W["W_dec"][60]), gpt2.model.transformer.ln_f
    logits = gpt2.model.lm_head((value - value.mean()) * norm.weight)
    confident = next(one for one in result["confident"] if one["index"] == 60)
    assert confident["probability"] == pytest.approx(logits.softmax(0).max().item(), rel=1e-4)
    assert 60 in [
        key["index"] for key in json.loads((tmp_path / "ablation.json").read_bytes())["keys"]
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze composition READING", "no meaning for a dictionary's features"),
        ("mine READING --sign negative", "no negative end"),
        ("mine READING --keys 0:3", "the layers with a dictionary are 1"),
        ("mine READING --keys 1:96", "0 to 95"),
    ],
)
def test_what_has_no_meaning_says_so(known, keylore, line, message):
    result = keylore(f"{line} --dictionary {known.folder} --out out.json")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_probes_follow_a_features_write(gpt2, known):
    model, ids = load_model(gpt2.spec(known.folder)), gpt2.ids(TEXT)
    m = jumprelu(gpt2.passing("h.0").numpy() - W["b_dec"], W)
    sizes = m[-1] * np.linalg.norm(W["W_dec"], axis=1)
    index = int(sizes.argmax())
    added = torch.tensor(np.append(0, 2 * m[:, index])[:, None] * W["W_dec"][index]).float()
    with hooked([on_input(gpt2.model.transformer.h[1], lambda x: x + added)]), torch.no_grad():
        after = gpt2.model(torch.tensor([[0, *ids]])).logits[0, -1].softmax(0)

    scaled = scale_key(model, layer=1, index=index, text=TEXT, scale=3)
    assert scaled["coefficient"] == pytest.approx(m[-1, index], abs=1e-4)
    assert scaled["after"][0]["after"] == pytest.approx(float(after.max()), rel=1e-3)
    none, own = prompt_layers(model, text=TEXT, count=2)["layers"]
    assert none["largest"] == none["supporting"] == []
    assert (own["largest"][0]["index"], own["largest"][0]["size"]) == (
        index,
        pytest.approx(sizes[index], rel=1e-3),
    )


def test_a_value_outside_the_residual_is_not_read(gpt2, tmp_path):
    model = load_model(gpt2.spec(saelens_dictionary(tmp_path, "blocks.1.mlp.hook_in")))
    with pytest.raises(UserError, match="cannot be read as predictions"):
        value_tokens(model, layer=1, index=0)
