import json

import pytest

from annotate.paths import FIXTURES
from mining.analyses.recall.facts import Fact, Relation, read_facts
from mining.errors import UserError

TEMPLATE = "The capital of {} is"
CAPITALS = [
    Relation("capitals", [Fact("Brazil", "Brasília", TEMPLATE), Fact("Peru", "Lima", TEMPLATE)])
]
TABLE = f"subject,answer,template\nBrazil,Brasília,{TEMPLATE}\nPeru,Lima,{TEMPLATE}\n"
SAMPLES = [{"subject": "Brazil", "object": "Bras\\u00edlia"}, {"subject": "Peru", "object": "Lima"}]
LINES = [{**sample, "Template": TEMPLATE + " "} for sample in SAMPLES]


def read(folder, name, content, template=""):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_facts([folder / name], template)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("capitals.csv", TABLE),
        ("capitals.csv", TABLE.replace(" ", "\xa0")),
        ("capitals.csv", TABLE.replace(",", ";").replace("\n", "\r\n").encode("cp1252")),
        ("capitals.csv", "My facts\n\n" + TABLE.replace("subject,answer", "Subject,Object")),
        ("capitals.txt", TABLE.replace(",", "\t").encode("utf-16")),
        ("capitals.jsonl", "\n\n".join(map(json.dumps, LINES)).encode("utf-8-sig")),
        ("capitals.json", json.dumps(LINES, indent=1).encode("utf-16")),
        (
            "other.json",
            json.dumps(
                {
                    "name": "capitals",
                    "prompt_templates": ["For use after examples: {}"],
                    "prompt_templates_zs": [TEMPLATE, "Another {}"],
                    "samples": SAMPLES,
                }
            ),
        ),
    ],
)
def test_every_format_gives_the_same_facts(tmp_path, name, content):
    assert read(tmp_path, name, content) == CAPITALS


def test_the_template_option_replaces_the_files_own_or_supplies_one(tmp_path):
    for content in (TABLE, "subject,answer\nBrazil,Brasília\n"):
        fact = read(tmp_path, "a.csv", content, "{subject} {x} is {}")[0].facts[0]
        assert fact.prompt() == ("Brazil {x} is Brazil", [(0, 6), (14, 20)])


def test_a_relation_column_groups_facts_in_the_order_written(tmp_path):
    relations = read(tmp_path, "a.csv", "relation,subject,answer\nb,x,1\na,y,2\nB,z,3\n", "{} is")
    assert [(each.name, len(each.facts)) for each in relations] == [("b", 2), ("a", 1)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Bogot\\u00e1", "Bogotá"),
        ("\\ud83d\\ude42 a\\ud83d", "🙂 a"),
        ("Game &amp; Watch", "Game & Watch"),
        ("AT&T &copy C:\\users {}", "AT&T &copy C:\\users {}"),
        (1914, "1914"),
    ],
)
def test_names_escaped_twice_are_mended_and_others_left_alone(tmp_path, written, meant):
    line = json.dumps({"subject": written, "answer": "x"})
    assert read(tmp_path, "a.jsonl", line, "{} is")[0].facts[0].prompt()[0] == f"{meant} is"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "subject,answer,template\nPeru,Lima,The capital is\n", "line 2: .* has no slot"),
        ("a.csv", "subject,answer\nPeru,Lima\n", "line 2: There is no template"),
        ("a.csv", TABLE + "Chile,,{} has\n", "line 4: The fact has no answer"),
        ("a.csv", TABLE + "Korea, South,Seoul,{} has\n", "line 4: it has 4 cells"),
        ("a.csv", "country,capital\nPeru,Lima\n", "“subject” and “answer”"),
        ("a.csv", "", "No facts were found in a.csv"),
        ("a.jsonl", json.dumps(LINES[0]) + '\n{"subject": "Peru"}', "line 2: .* no answer"),
        ("a.jsonl", json.dumps(LINES[0]) + '\n{"subject": ', "not valid JSON.*line 2"),
        ("a.json", '[["Peru", "Lima"]]', "must be an object"),
        ("a.json", '{"subject": {"a": 1}, "answer": "x"}', "subject must be text"),
        ("a.json", "[" * 100_000, "more than 64 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, content)


def test_the_shipped_facts_cover_six_relations_with_no_repeats():
    relations = read_facts([FIXTURES / "facts"])
    assert len(relations) == 6
    assert len({fact for each in relations for fact in each.facts}) == 180
    for each in relations:
        assert len({fact.subject for fact in each.facts}) == len(each.facts)


def test_a_folder_of_published_relations_is_read_whole(reference):
    relations = read_facts([reference("facts")])
    assert [len(each.facts) for each in relations] == [24, 24, 836, 318, 522]
    assert "Brasília" in [fact.answer for fact in relations[0].facts]


def test_text_that_looks_the_same_gives_the_same_fact_and_relation(tmp_path):
    rows = "caf\u00e9,Br\u00e9sil,La Paz\ncafe\u0301,Bre\u0301sil,La\u00a0Paz\n"
    (tmp_path / "facts.csv").write_text(f"relation,subject,answer\n{rows}", encoding="utf-8")
    [relation] = read_facts([tmp_path / "facts.csv"], "{} is")
    assert [(fact.subject, fact.answer) for fact in relation.facts] == [("Brésil", "La Paz")] * 2
