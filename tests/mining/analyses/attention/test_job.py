import math
from collections import Counter

import numpy as np
import pytest
import torch

from mining.analyses.attention import job, measure, totals
from mining.errors import UserError
from tests.mining.analyses.plain import Plain
from tests.support.steps import run_steps
from tests.support.tiny import tiny_model
from tests.support.treebank import random_parses, write_treebank

PARSES = random_parses(24)
FIGURES = ("null_share", "distance", "entropy", "variability", "dependency_alignment")
BY_TAG = ("to_pos", "from_pos", "to_label", "from_label")


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def treebank(tmp_path):
    return write_treebank(tmp_path / "sample.conllu", PARSES)


def text_of(words):
    return " ".join(word[0] for word in words)


def read(plain, words):
    """All attention weights, and each token's word counted from 1."""
    encoded = plain.tokenizer(text_of(words), add_special_tokens=False, return_offsets_mapping=True)
    owner = [n for number, word in enumerate(words, 1) for n in [number] * len(word[0]) + [None]]
    owners = [next(filter(None, owner[a:b]), None) for a, b in encoded.offset_mapping]
    layers = plain.model(torch.tensor([encoded.input_ids]), output_attentions=True).attentions
    return torch.cat(layers).double().numpy(), owners


def add_pair(sums, weight, words, i, j):
    """`i` and `j` are the words of the attending and the attended token."""
    for direction, word in (("from", i), ("to", j)):
        if word:
            sums[f"{direction}_pos", words[word - 1][1]] += weight
            sums[f"{direction}_label", words[word - 1][3]] += weight
    if i and j:
        sums["to_parent"] += weight * (words[i - 1][2] == j)
        sums["to_child"] += weight * (words[j - 1][2] == i)


def plain_head(readings, parses, layer, head):
    """The definitions, a pair of tokens at a time."""
    sums, nulls, entropies, openings, peaks = Counter(), [], [], [], []
    for (weights, owners), words in zip(readings, parses, strict=True):
        a = weights[layer, head]
        for i in range(1, len(a)):
            nulls.append(a[i, 0])
            if a[i, 0] <= 0.9:
                row = a[i, 1:] / a[i, 1:].sum()
                entropies.append(-sum(p * math.log(p) for p in row if p))
            for j in range(1, i + 1):
                sums["all"] += a[i, j]
                sums["distance"] += a[i, j] * (i - j)
                add_pair(sums, a[i, j], words, owners[i], owners[j])
        if len(a) >= 10:
            openings.append(a[:10, 1:10])
        peaks.append((a[:, 1:].max(), text_of(words)))
    openings = np.array(openings)
    shares = {name: total / sums["all"] for name, total in sums.items()}
    return {
        **shares,
        "null_share": np.mean(nulls),
        "entropy": np.mean(entropies),
        "variability": np.abs(openings - openings.mean(0)).sum() / (2 * openings.sum()),
        "dependency_alignment": shares["to_parent"] + shares["to_child"],
        "peaks": sorted(peaks, reverse=True)[:5],
    }


def flat(head):
    return {
        **{name: head[name] for name in (*FIGURES, "to_parent", "to_child")},
        **{(group, tag): share for group in BY_TAG for tag, share in head[group].items()},
    }


def check_against_plain(model, treebank, parses, heads=slice(None)):
    result, plain = run_steps("attention", model, [treebank]), Plain(model)
    readings = [read(plain, words) for words in parses]
    assert len(result["heads"]) == np.prod(readings[0][0].shape[:2])
    for head in result["heads"][heads]:
        expected = plain_head(readings, parses, head["layer"], head["head"])
        found = flat(head)
        assert set(expected) - set(found) == {"all", "peaks"}
        assert found == pytest.approx({name: expected[name] for name in found}, abs=2e-4)
        peaks = [weight for weight, _ in expected["peaks"]]
        assert [each["weight"] for each in head["exemplars"]] == pytest.approx(peaks, abs=1e-3)
        for each in head["exemplars"]:
            weights, _ = readings[each["sentence_index"]]
            row = weights[head["layer"], head["head"], len(each["weights"]) - 1]
            assert each["text"] == text_of(parses[each["sentence_index"]])
            assert each["weights"] == pytest.approx(row[: len(each["offsets"])], abs=1e-3)
            assert row[each["target"]] == pytest.approx(each["weight"], abs=1e-3)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama", "gemma2"])
def test_every_statistic_equals_its_definition(family, tmp_path, treebank):
    check_against_plain(tiny_model(tmp_path / "model", family), treebank, PARSES)


@pytest.mark.weights
@pytest.mark.parametrize(
    ("name", "heads"),
    [
        # From layer 3 on, the plain figures themselves move by 0.001 or more with float64.
        ("EleutherAI/pythia-70m", slice(0, 24, 3)),
        ("HuggingFaceTB/SmolLM2-135M", slice(0, None, 23)),
    ],
)
def test_real_rotary_and_grouped_query_attention_equal_the_definitions(name, heads, tmp_path):
    treebank = write_treebank(tmp_path / "few.conllu", PARSES[:6])
    check_against_plain(name, treebank, PARSES[:6], heads)


@pytest.mark.parametrize("room", [0, 10_000, 2**26])
def test_shards_batches_and_a_second_pass_change_nothing(gpt2, treebank, monkeypatch, room):
    whole = run_steps("attention", gpt2, [treebank])
    monkeypatch.setattr(job, "SHARD_TOKENS", 60)
    monkeypatch.setitem(measure.BATCH_TOKENS, "cpu", 25)
    monkeypatch.setattr(totals, "OPENINGS_KEPT_BYTES", room)
    pieces = run_steps("attention", gpt2, [treebank])
    for name in ("counts", "source", "baseline"):
        assert pieces[name] == whole[name]
    for one, other in zip(whole["heads"], pieces["heads"], strict=True):
        assert flat(one) == pytest.approx(flat(other), abs=1e-5)
        assert [e["text"] for e in one["exemplars"]] == [e["text"] for e in other["exemplars"]]


def test_the_baseline_counts_pairs_and_pieces_of_a_word_are_unrelated(gpt2, tmp_path):
    # The tokens are "The", " ship", " sailed", " ", "z", "z": 15 pairs after the first.
    words = [
        ("The", "DET", 2, "det"),
        ("ship", "NOUN", 3, "nsubj"),
        ("sailed", "VERB", 0, "root"),
        ("zz", "ADV", 3, "advmod"),
    ]
    result = run_steps("attention", gpt2, [write_treebank(tmp_path / "one.conllu", [words])])
    assert result["counts"]["tokens"] == 6
    assert result["baseline"]["to_child"] == pytest.approx(1 / 15)
    assert result["baseline"]["to_parent"] == pytest.approx(2 / 15)
    assert result["baseline"]["to_pos"] == pytest.approx(
        {"NOUN": 5 / 15, "VERB": 4 / 15, "ADV": 3 / 15, "DET": 0}
    )
    assert {head["variability"] for head in result["heads"]} == {None}


def test_text_with_no_parse_gives_the_statistics_that_need_none(gpt2, treebank, tmp_path):
    text = tmp_path / "plain.txt"
    text.write_text("\n\n".join(map(text_of, PARSES)), encoding="utf-8")
    parsed, bare = (run_steps("attention", gpt2, [path]) for path in (treebank, text))
    assert (bare["counts"]["parsed"], bare["counts"]["sentences"]) == (0, len(PARSES))
    assert bare["correlations"]["dependency_alignment"] is None
    for one, other in zip(parsed["heads"], bare["heads"], strict=True):
        assert (other["dependency_alignment"], other["to_pos"]) == (None, {})
        assert [other[n] for n in FIGURES[:4]] == pytest.approx([one[n] for n in FIGURES[:4]])


def test_unparsed_sentences_do_not_dilute_the_shares_of_parsed_ones(gpt2, treebank, tmp_path):
    text = tmp_path / "plain.txt"
    text.write_text("The old king sailed north after the war. " * 20, encoding="utf-8")
    alone, mixed = (run_steps("attention", gpt2, files) for files in ([treebank], [treebank, text]))
    for one, other in zip(alone["heads"], mixed["heads"], strict=True):
        assert other["to_pos"] == pytest.approx(one["to_pos"], abs=1e-5)
        assert other["to_parent"] == pytest.approx(one["to_parent"], abs=1e-5)
        assert len({each["text"] for each in other["exemplars"]}) == 5


def test_a_sentence_longer_than_the_context_is_cut_and_counted(gpt2, tmp_path):
    (tmp_path / "long.txt").write_text("The" + " ship" * 300 + "\n\nA\n", encoding="utf-8")
    counts = run_steps("attention", gpt2, [tmp_path / "long.txt"])["counts"]
    assert (counts["cut"], counts["sentences"], counts["tokens"]) == (1, 2, 129)


def test_a_corpus_of_single_tokens_is_refused(gpt2, tmp_path):
    (tmp_path / "words.txt").write_text("The\n\nA\n", encoding="utf-8")
    with pytest.raises(UserError, match="single token"):
        run_steps("attention", gpt2, [tmp_path / "words.txt"])
