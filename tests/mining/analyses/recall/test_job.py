import json
import re
from statistics import mean, median

import pytest
import torch

from annotate.paths import FIXTURES
from mining.analyses.recall import attribution, relation
from mining.errors import UserError
from tests.mining.analyses.recall.plain import GROUPS, PlainRecall
from tests.support.steps import run_steps
from tests.support.tiny import FAMILIES, WORDS, tiny_model

TEMPLATE = "After the war the old capital of {} was the city of"
FACTS = [
    ("France", "Paris"),
    ("the north", "river"),
    ("new Seán", "king"),
    ("the old south", "ship"),
]
ALL = {"top_rank": 0, "heads": 6, "threshold": 2.0}


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"))


def facts_file(folder, facts=FACTS, template=TEMPLATE, name="facts"):
    rows = ({"subject": s, "answer": a, "template": template} for s, a in facts)
    (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return folder / f"{name}.jsonl"


def recall(model, path, **options):
    return run_steps("recall", model, [path], **options)["relations"][0]


def members(found, kind):
    return {(head["layer"], head["head"]) for head in found["heads"] if head["kind"] == kind}


def check_sums(found, tolerance=1e-3):
    heads = sum(head[group] for head in found["heads"] for group in GROUPS)
    total = found["embeddings"] + found["biases"] + heads + sum(found["mlps"])
    assert total == pytest.approx(found["centred_logit"], abs=tolerance)
    for fact in found["facts"]:
        if steps := fact["waterfall"]:
            total = steps["embeddings"] + steps["biases"] + sum(steps["attention"] + steps["mlps"])
            assert total == pytest.approx(fact["centred_logit"], abs=tolerance)


@pytest.fixture(scope="module", params=["gpt2", "gpt_neox", "llama", "gemma2"])
def compared(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    model = tiny_model(folder / "model", request.param)
    plain = PlainRecall(model)
    prompts = [plain.prompt(TEMPLATE, *fact) for fact in FACTS]
    writes = [plain.writes(ids, groups) for ids, groups, _ in prompts]
    return recall(model, facts_file(folder), **ALL), plain, prompts, writes


def test_heads_blocks_and_keys_equal_the_plain_attribution(compared):
    found, _, prompts, writes = compared

    def expected(pick):
        return mean(float(w[4](pick(w))[p[2]]) for w, p in zip(writes, prompts, strict=True))

    for head in found["heads"]:
        for group in GROUPS:
            place = head["layer"], head["head"], group
            assert head[group] == pytest.approx(expected(lambda w, at=place: w[1][at]), abs=1e-4)
    blocks = [expected(lambda w, layer=layer: w[2][layer]) for layer in range(2)]
    assert found["mlps"] == pytest.approx(blocks, abs=1e-4)
    keys = {
        (layer, index): expected(lambda w, layer=layer, index=index: w[3][layer][index])
        for layer in range(2)
        for index in range(48)
    }
    largest = dict(sorted(keys.items(), key=lambda item: -abs(item[1]))[:20])
    shown = {(key["layer"], key["index"]): key["attribution"] for key in found["keys"]}
    assert shown == pytest.approx(largest, abs=1e-4)
    for fact, (logits, *_), (_, _, target) in zip(found["facts"], writes, prompts, strict=True):
        assert fact["centred_logit"] == pytest.approx(float(logits[target]), abs=1e-4)
        assert fact["rank"] == logits.argsort(descending=True).tolist().index(target) + 1


def test_mechanisms_equal_the_plain_reading_and_add_up(compared):
    found, plain, prompts, writes = compared
    answers = {target for *_, target in prompts}
    for fact, (_, heads, blocks, _, read), (*_, target) in zip(
        found["facts"], writes, prompts, strict=True
    ):
        parts = {
            kind: [write for at, write in heads.items() if at[:2] in members(found, kind)]
            for kind in ("subject", "relation", "mixed")
        }
        parts["mlps"] = blocks
        parts["sum"] = [write for each in parts.values() for write in each]
        for mechanism in fact["mechanisms"]:
            if not parts[mechanism["name"]]:
                assert (mechanism["rank"], mechanism["promoted"]) == (None, [])
                continue
            scores = read(sum(parts[mechanism["name"]]))
            others = float(scores[sorted(answers - {target})].mean())
            assert mechanism["attribution"] == pytest.approx(float(scores[target]), abs=1e-4)
            assert mechanism["other_answers"] == pytest.approx(others, abs=1e-4)
            assert mechanism["rank"] == 1 + (scores > scores[target]).sum()
            promoted = [each["logit"] for each in mechanism["promoted"]]
            assert promoted == pytest.approx(scores.topk(5).values.tolist(), abs=1e-4)
            if "\ufffd" not in (token := plain.tokenizer.decode(scores.argmax())):
                assert not token.isprintable() or mechanism["promoted"][0]["token"] == token
    *four, total = found["mechanisms"]
    assert sum(each["attribution"] for each in four) == pytest.approx(
        total["attribution"], abs=1e-5
    )
    assert total["rank"] == median(fact["mechanisms"][-1]["rank"] for fact in found["facts"])


def test_knockouts_equal_rerunning_the_whole_model(compared):
    found, plain, prompts, writes = compared
    assert len(found["knockouts"]) >= 4
    for knockout in found["knockouts"]:
        chosen = members(found, knockout["kind"])
        removed = GROUPS if knockout["removed"] == "output" else ["subject"]
        changes = [
            float((plain.without(ids, groups, chosen, removed) - logits)[target])
            for (ids, groups, target), (logits, *_) in zip(prompts, writes, strict=True)
        ]
        assert knockout["measured"] == pytest.approx(mean(changes), abs=1e-4)
        heads = [head for head in found["heads"] if head["kind"] == knockout["kind"]]
        assert knockout["attributed"] == pytest.approx(-sum(h[g] for h in heads for g in removed))


def test_knockouts_count_the_facts_whose_answer_stays_first(tmp_path):
    def prefer_words(model):
        model.transformer.wte.weight[:257] *= 0.1  # The single bytes, which begin no answer.

    gpt2 = tiny_model(tmp_path / "model", edit=prefer_words)
    plain = PlainRecall(gpt2)
    guesses = recall(gpt2, facts_file(tmp_path, [(word, "a") for word in WORDS.split()]), **ALL)
    facts = [
        (fact["subject"], fact["prediction"][1:])
        for fact in guesses["facts"]
        if re.fullmatch(" [a-z]+", fact["prediction"])
    ][:6] + FACTS[:1]
    found = recall(gpt2, facts_file(tmp_path, facts), **ALL)
    prompts = [plain.prompt(TEMPLATE, *fact) for fact in facts]
    for knockout in found["knockouts"]:
        removed = GROUPS if knockout["removed"] == "output" else ["subject"]
        for name, chosen in (
            ("top_before", set()),
            ("top_after", members(found, knockout["kind"])),
        ):
            first = [
                int(plain.without(ids, groups, chosen, removed).argmax()) == target
                for ids, groups, target in prompts
            ]
            assert knockout[name] == pytest.approx(sum(first) / len(facts))
    assert any(each["top_after"] < each["top_before"] for each in found["knockouts"])


@pytest.mark.parametrize("family", FAMILIES)
def test_attributions_sum_to_the_logit_in_every_family(family, tmp_path):
    found = recall(tiny_model(tmp_path / "model", family), facts_file(tmp_path), **ALL)
    check_sums(found, 1e-4)
    # The second pass runs from a cache, so this also proves the cache.
    classed = sum(head[group] for head in found["heads"] if head["kind"] for group in GROUPS)
    assert found["mechanisms"][-1]["attribution"] == pytest.approx(
        classed + sum(found["mlps"]), abs=1e-4
    )


def test_low_precision_is_not_mistaken_for_a_broken_sum(gpt2, tmp_path):
    check_sums(recall(gpt2, facts_file(tmp_path), dtype="bfloat16", **ALL), 0.1)


def test_a_model_whose_parts_miss_the_logit_is_refused(gpt2, tmp_path, monkeypatch):
    rows_of = attribution.rows_of
    monkeypatch.setattr(attribution, "rows_of", lambda module: 2 * rows_of(module))
    with pytest.raises(UserError, match="miss its logit"):
        recall(gpt2, facts_file(tmp_path), **ALL)


def test_a_post_norm_model_is_refused(tmp_path):
    model = tiny_model(tmp_path / "model", "opt", do_layer_norm_before=False)
    with pytest.raises(UserError, match="not simply added"):
        recall(model, facts_file(tmp_path), **ALL)


def test_batch_size_changes_nothing_and_relations_keep_their_order(gpt2, tmp_path, monkeypatch):
    same_length = [(word, "Paris") for word in ("France", "ship", "river", "king", "war")]
    files = [facts_file(tmp_path, same_length, name=name) for name in ("b", "a")]
    whole = run_steps("recall", gpt2, files, **ALL)["relations"]
    monkeypatch.setattr(relation, "BATCH_FACTS", 1)
    single = recall(gpt2, files[0], **ALL)
    assert [each["name"] for each in whole] == ["b", "a"]
    for one, other in zip(whole[0]["knockouts"], single["knockouts"], strict=True):
        assert one["measured"] == pytest.approx(other["measured"], abs=1e-5)
    assert whole[0]["mlps"] == pytest.approx(single["mlps"], abs=1e-5)
    assert single["mechanisms"][0]["other_answers"] is None


def test_a_subject_that_ends_the_prompt_keeps_the_last_token(gpt2, tmp_path):
    facts = [("France", "the"), ("the north", "ship")]
    found = recall(gpt2, facts_file(tmp_path, facts, "The capital of {} "), **ALL)
    assert found["facts"][0]["prompt"] == "The capital of France"
    assert {head["end"] for head in found["heads"]} == {0}
    assert all(head["subject"] for head in found["heads"])
    check_sums(found)


def test_answers_that_share_a_first_token_are_flagged_and_not_rivals(gpt2, tmp_path):
    facts = [("France", "new city"), ("the north", "new river"), ("the south", "Paris")]
    first, second, third = recall(gpt2, facts_file(tmp_path, facts), **ALL)["facts"]
    assert [fact["ambiguous"] for fact in (first, second, third)] == [True, True, False]
    alone = recall(gpt2, facts_file(tmp_path, [facts[0], ("France", "Paris")]), **ALL)["facts"]
    blocks = first["mechanisms"][3]["other_answers"]
    assert blocks == pytest.approx(alone[1]["mechanisms"][3]["attribution"], abs=1e-5)


def test_facts_below_the_top_rank_are_dropped_and_counted(gpt2, tmp_path):
    every = recall(gpt2, facts_file(tmp_path), **ALL)["facts"]
    best = min(every, key=lambda fact: fact["rank"])
    unknown = [(fact["subject"], fact["answer"]) for fact in every if fact is not best]
    files = [facts_file(tmp_path), facts_file(tmp_path, unknown, name="unknown")]
    some, none = run_steps("recall", gpt2, files, top_rank=best["rank"])["relations"]
    assert (some["kept"], some["dropped"], none["kept"], none["dropped"]) == (1, 3, 0, 3)
    assert some["centred_logit"] == pytest.approx(best["centred_logit"])
    assert some["mlps"] == pytest.approx(best["waterfall"]["mlps"], abs=1e-5)
    assert (none["centred_logit"], none["heads"]) == (None, [])
    with pytest.raises(UserError, match="knows none of these 3 facts"):
        recall(gpt2, files[1], top_rank=best["rank"])


def test_a_prompt_longer_than_the_context_is_refused(gpt2, tmp_path):
    with pytest.raises(UserError, match="reads at most 127"):
        recall(gpt2, facts_file(tmp_path, [("ship " * 200, "Paris")]))


@pytest.mark.weights
@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"]
)
def test_attributions_sum_to_a_real_models_own_logit(name, tmp_path):
    shipped = json.loads((FIXTURES / "facts" / "city_language.json").read_bytes())
    facts = [(each["subject"], each["object"]) for each in shipped["samples"][:3]]
    template = shipped["prompt_templates"][0]
    found = recall(name, facts_file(tmp_path, facts, template), top_rank=0)
    check_sums(found)
    plain = PlainRecall(name)
    ids, _, target = plain.prompt(template, *facts[0])
    logits = plain.model(torch.tensor([ids])).logits[0, -1].double()
    own = float(logits[target] - logits.mean())
    assert found["facts"][0]["centred_logit"] == pytest.approx(own, abs=1e-3)


@pytest.mark.weights
def test_gpt2s_subject_heads_are_found_on_other_capitals(tmp_path):
    """The three that lead in the reference below, none of whose countries is here."""
    capitals = [("Poland", "Warsaw"), ("Greece", "Athens"), ("Thailand", "Bangkok")]
    facts = facts_file(tmp_path, capitals, "The capital of {} is the city of")
    found = recall("openai-community/gpt2", facts)
    check_sums(found)
    assert found["kept"] == 3
    assert members(found, "subject") >= {(9, 8), (10, 0), (8, 11)}


@pytest.mark.weights
def test_gpt2_reproduces_the_reference(reference):
    found = recall("openai-community/gpt2", reference("facts/country_capital_city.json"))
    assert found["templates"] == ["The capital of {} is the city of"]
    assert (found["kept"], found["dropped"]) == (23, 1)
    heads = sum(head[group] for head in found["heads"] for group in GROUPS)
    totals = found["centred_logit"], heads, sum(found["mlps"])
    assert totals == pytest.approx((14.54, 8.50, 5.29), abs=0.02)
    drawn = [
        found["heads"][12 * layer + head]["subject"] for layer, head in ((9, 8), (10, 0), (8, 11))
    ]
    assert drawn == pytest.approx([2.78, 2.01, 1.11], abs=0.02)
    assert members(found, "subject") == {(9, 8), (10, 0), (8, 11), (10, 10), (6, 4)}
    assert members(found, "relation") == {(9, 3), (5, 7), (11, 8), (8, 7)}
    assert members(found, "mixed") == {(11, 3)}
