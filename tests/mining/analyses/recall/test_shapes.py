"""Facts as the published sets write them."""

import json

import pytest

from mining.analyses.recall.facts import Fact, read_facts
from mining.analyses.recall.prompts import END, RELATION, encode_fact
from mining.errors import UserError
from mining.models.loading import LoadedTokenizer
from tests.needs import ROOT
from tests.support.tiny import tiny_tokenizer

CASES = ROOT / "tests" / "cases" / "facts"


def prompts(path, template=""):
    relations = read_facts([path], template)
    return [(each.name, fact.prompt()[0], fact.answer) for each in relations for fact in each.facts]


@pytest.mark.parametrize(
    ("name", "template", "first"),
    [
        ("known_1000_shape.json", "", ("P276", "The Louvre can be found in the heart of", "Paris")),
        ("known_1000_shape.json", "{} is in", ("P276", "The Louvre is in", "Paris")),
        ("counterfact_shape.json", "", ("P17", "Lyon is a city in", "France")),
        ("lama_shape.jsonl", "", ("P36", "Spain is governed from", "Madrid")),
        ("lama_shape.jsonl", "[X] is run from [Y].", ("P36", "Spain is run from", "Madrid")),
        ("leftover_y.csv", "", ("capital", "The seat of government of France is", "Paris")),
    ],
)
def test_cases(name, template, first):
    found = prompts(CASES / name, template)
    assert (found[0], len(found)) == (first, 3)


def write(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    return path


def test_templates_may_be_in_files_of_their_own(tmp_path):
    write(tmp_path / "a" / "P36.jsonl", {"sub_label": "Peru", "obj_label": "Lima"})
    write(tmp_path / "a" / "P37.jsonl", {"sub_label": "Peru", "obj_label": "Spanish"})
    patterns = ("[Y] is the capital of [X].", "[X]'s capital is [Y].", "[X] is run from [Y].")
    write(tmp_path / "b" / "P36.jsonl", *({"pattern": each} for each in patterns))
    write(tmp_path / "relations.jsonl", {"relation": "P37", "template": "[X] speaks [Y] ."})
    assert prompts(tmp_path) == [
        ("P36", "Peru's capital is", "Lima"),
        ("P37", "Peru speaks", "Spanish"),
    ]


def test_a_written_prompt_keeps_its_spelling_and_marks_the_whole_word(tmp_path):
    record = {"subject": "Oman", "answer": "x", "prompt": "A woman in oman speaks"}
    fact = read_facts([write(tmp_path / "a.json", record)])[0].facts[0]
    assert fact.prompt() == ("A woman in oman speaks", [(11, 15)])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"template": "[Y] is the capital of [X] ."}, "answer before the subject.*--template"),
        ({"template": "{} is", "prompt": "Chile is"}, "does not hold its subject.*--template"),
        ({"template": "{} " * 30_000}, "limit of 100,000 characters"),
    ],
)
def test_a_prompt_that_cannot_be_run_is_refused(tmp_path, fields, message):
    with pytest.raises(UserError, match=message):
        prompts(write(tmp_path / "a.json", {"subject": "Peru", "answer": "Lima", **fields}))


def test_a_space_that_stands_apart_joins_the_prompt():
    words = LoadedTokenizer(None, tiny_tokenizer(), 0, 128)
    decode = words.tokenizer.decode
    for fact in read_facts([CASES / "numeric_answers.json"])[0].facts:
        prompt = encode_fact(words, fact)
        assert (prompt.text, decode(prompt.target)) == (f"{fact.prompt()[0]} ", fact.answer)
        assert (decode(prompt.ids[1:]), prompt.groups[-2:]) == (prompt.text, [RELATION, END])
    prompt = encode_fact(words, Fact("ship", "the", "The {} is"))
    assert (prompt.text, decode(prompt.target)) == ("The ship is", " the")
