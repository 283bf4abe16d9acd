"""Records and conversations, as `keylore corpus` reads them."""

import csv
import json

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.corpus import CorpusOptions, limits, read_sentences
from mining.errors import UserError
from tests.mining.corpus.test_cases import CASES

TURNS = [{"role": "user", "content": "Hi.\n  Who? "}, {"role": "assistant", "content": "Me."}]
TOOLS = [{"name": "look", "limit": 1.5}]
ROW = {"id": "a b c d", "system": "Be brief.", "tools": json.dumps(TOOLS), "messages": TURNS}
PLAIN = "system: Be brief.\nuser: Hi.\n  Who? \nassistant: Me."


def printed(*arguments):
    result = CliRunner().invoke(main, ["corpus", "--json", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("split", ["sentences", "lines", "records"])
@pytest.mark.parametrize(
    ("name", "start", "turns"),
    [
        ("chat_messages.jsonl", "system: Answer in one sentence.\nuser: How long", [3, 5]),
        ("sharegpt.json", "user: What is a delta?\nassistant: It is land", [2, 4]),
        ("chat_with_tools.json", "user: How many feet are in three metres?\nassistant:", [2, 2]),
    ],
)
def test_a_conversation_is_one_text_with_every_turn(name, start, turns, split):
    found = printed(CASES / name, "--split", split)
    assert found[0].startswith(start)
    assert [len(text.split("\n")) for text in found] == turns


def test_every_format_gives_the_same_conversation(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ROW]), tmp_path / "a.parquet")
    pyarrow.feather.write_feather(pyarrow.Table.from_pylist([ROW]), tmp_path / "a.arrow")
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([ROW, (ROW | {"messages": json.dumps(TURNS)}).values()])
    parts = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in TURNS]
    saved(tmp_path, "one.json", json.dumps(ROW, indent=1))
    saved(tmp_path, "list.json", json.dumps([ROW | {"tools": TOOLS}]))
    saved(tmp_path, "parts.jsonl", json.dumps(ROW | {"messages": parts}))

    found = [sentence.text for sentence in read_sentences([tmp_path])]

    assert found == [PLAIN] * 6
    assert [each.tools for each in found] == [TOOLS] * 6


def test_a_call_with_no_content_stays_and_a_broken_row_is_counted(tmp_path):
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]}
    rows = [{"messages": [TURNS[0], call]}, {"messages": [{"content": "Whose?"}]}]
    path = saved(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows)))

    (sentence,) = read_sentences([path])

    assert sentence.text.messages[1] == call | {"content": ""}
    assert "line 2: it has no text" in CliRunner().invoke(main, ["corpus", str(path)]).stderr


def test_two_columns_of_conversations_need_a_choice(tmp_path):
    path = saved(tmp_path, "a.jsonl", json.dumps({"chosen": TURNS, "rejected": TURNS[:1]}))
    with pytest.raises(UserError, match=r"--column\): chosen, rejected"):
        list(read_sentences([path]))
    assert printed(path, "--column", "rejected") == ["user: Hi.\n  Who? "]


def test_a_file_is_one_record_however_its_lines_end(tmp_path):
    text = (CASES / "source_code.py.txt").read_text(encoding="utf-8")
    windows = saved(tmp_path, "a.py", "\ufeff" + text.replace("\n", "\r\n"))
    assert printed(CASES / "source_code.py.txt", windows, "--split", "records") == [text, text]


def test_a_row_keeps_all_its_whitespace(tmp_path):
    texts = ["\n\tif x:\r\n\f  y\u2028 \n", " \n", "= Title =\n<|endoftext|>", "a\0b"]
    path = saved(tmp_path, "a.jsonl", "\n".join(json.dumps({"text": text}) for text in texts))
    assert printed(path, "--split", "records") == [texts[0], texts[2], "ab"]


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 10)
    with pytest.raises(UserError, match="a record's limit of 10"):
        list(read_sentences([saved(tmp_path, "a.txt", "a\n" * 6)], CorpusOptions(split="records")))


def test_a_repository_s_json_and_tables_are_kept_whole_when_asked(tmp_path):
    files = {
        "data.csv": "text,label\nOne row of it.,a\n",
        "index.js": "export default {\n  a: 1,\n};\n",
        "package.json": '{\n  "name": "a",\n  "description": "Does one thing well"\n}\n',
        "tsconfig.json": '{\n  // Comments are allowed here.\n  "strict": true\n}\n',
    }
    for name, text in files.items():
        saved(tmp_path, name, text)
    with pytest.raises(UserError, match=r"tsconfig\.json is not valid JSON.*\(--plain\)"):
        list(read_sentences([tmp_path], CorpusOptions(split="records")))
    assert printed(tmp_path, "--split", "records", "--plain") == list(files.values())
