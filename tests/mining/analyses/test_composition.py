from collections import Counter
from statistics import fmean, median

import pytest

from mining.analyses.composition import Composition
from mining.analyses.states import layer_states
from mining.corpus import CorpusSummary
from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.mining.analyses.plain import NAMES, Plain
from tests.support.steps import analyse, request_for
from tests.support.tiny import tiny_model, tiny_sentences


def sample(folder, model, sentences, **options):
    work = Composition(request_for("composition", folder, model, sentences, **options))
    return work.sample(CorpusSummary(), lambda _: None)


def slow_rows(plain, prefixes, how="normed", keys=None):
    """For each layer, a row of figures for each prefix."""
    layers = [[] for _ in plain.layers]
    tops = [plain.read(plain.values(n)[:keys], how).argmax(1) for n in range(len(layers))]
    for prefix in prefixes:
        states, logits = plain.run(prefix["ids"])
        for rows, state, value_tops in zip(layers, states, tops, strict=True):
            before = plain.logits(state.o - state.y).softmax(0)
            r, y, o = (
                before.argmax(),
                plain.read(state.y, how).argmax(),
                plain.logits(state.o).argmax(),
            )
            case = [["composition", "ffn"], ["residual", "agreement"]][int(o == r)][int(o == y)]
            rows.append(
                {
                    **{
                        name: name == case
                        for name in ("residual", "agreement", "ffn", "composition")
                    },
                    "active": float(state.active.float().mean()),
                    "zero_agreement": y not in value_tops,
                    "residual_matches_output": bool(r == logits.argmax()),
                    "output_probability": float(before[logits.argmax()]),
                }
            )
    return layers


def assert_same(result, slow):
    for found, rows in zip(result["layers"], slow, strict=True):
        means = {name: fmean(row[name] for row in rows) for name in rows[0]}
        assert {name: found[name] for name in means} == pytest.approx(means, abs=5e-4)
        middle = median(row["output_probability"] for row in rows)
        assert found["output_probability_quartiles"][1] == pytest.approx(middle, abs=5e-4)
        centres = found | {"median_probability": found["output_probability_quartiles"][1]}
        intervals = {name: ends for name, ends in found["intervals"].items() if ends}
        assert all(low <= centres[name] <= high for name, (low, high) in intervals.items())


@pytest.mark.parametrize(("family", "how"), [*[(f, "normed") for f in NAMES], ("gpt2", "raw")])
def test_equals_reading_one_prefix_at_a_time(tmp_path, family, how):
    model, sentences = tiny_model(tmp_path / "model", family), tiny_sentences(50)
    result = analyse("composition", tmp_path, model, sentences, prefixes=36, readout=how)
    plain, prefixes = Plain(model), sample(tmp_path, model, sentences, prefixes=36)
    slow = slow_rows(plain, prefixes, how)
    assert (result["prefixes"], result["readout"]) == (36, how)
    assert_same(result, slow)
    assert all(all(layer["intervals"].values()) for layer in result["layers"])
    changed = [
        prefix["text"]
        for prefix, row in zip(prefixes, slow[-1], strict=True)
        if not row["residual_matches_output"]
    ]
    assert changed
    assert [example["prefix"] for example in result["examples"]] == changed[:30]


def test_an_abandoned_reading_leaves_no_hook_on_the_model(tmp_path):
    model = load_model(ModelSpec(str(tiny_model(tmp_path))))
    reading = layer_states(model, [[40, 41]])
    next(reading)
    down = model.blocks[0].down
    assert not down._forward_hooks
    assert not down._forward_pre_hooks


def test_the_sample_is_even_over_sentences_and_over_positions(tmp_path):
    model = tiny_model(tmp_path / "model")
    sentences = ["The ship of the"] * 1000 + ["A king of the"] * 1000
    prefixes = sample(tmp_path, model, sentences, prefixes=1000)
    counts = Counter(prefix["text"] for prefix in prefixes)
    assert len(counts) == 10, "each sentence has five tokens"
    assert all(70 < count < 130 for count in counts.values())
    assert all((prefix["next"] is None) == (len(prefix["ids"]) == 5) for prefix in prefixes)
    assert prefixes != sample(tmp_path, model, sentences, prefixes=1000, seed=1)


@pytest.mark.parametrize("count", [1, 5])
def test_a_corpus_smaller_than_the_sample_gives_one_prefix_a_sentence(tmp_path, count):
    result = analyse("composition", tmp_path, tiny_model(tmp_path / "m"), tiny_sentences(count))
    assert (result["prefixes"], result["options"]["prefixes"]) == (count, 4000)


def test_a_sentence_longer_than_the_context_gives_a_prefix_that_fits(tmp_path):
    model, sentences = tiny_model(tmp_path / "model"), ["the " * 1000] * 20
    assert max(len(prefix["ids"]) for prefix in sample(tmp_path, model, sentences)) <= 127
    assert analyse("composition", tmp_path, model, sentences)["prefixes"] == 20


def test_numbers_that_are_not_finite_fail_and_name_the_dtype(tmp_path):
    def overflow(model):
        model.transformer.wpe.weight[40:] = 1e6

    spec = ModelSpec(str(tiny_model(tmp_path / "model", edit=overflow)), dtype="float16")
    with pytest.raises(UserError, match="NaN or infinite numbers in float16"):
        analyse("composition", tmp_path, spec, ["the " * 120] * 10)


def test_a_model_that_norms_the_sum_is_refused(tmp_path):
    model = tiny_model(tmp_path / "model", "opt", do_layer_norm_before=False)
    with pytest.raises(UserError, match="not simply added"):
        analyse("composition", tmp_path, model, tiny_sentences(3))
