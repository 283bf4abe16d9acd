import csv
import io
import json
import random

import pyarrow
import pyarrow.parquet
import pytest

from mining.corpus import CorpusSummary
from mining.corpus.sources import find_sources
from mining.corpus.tables import parse_table
from mining.errors import UserError

TEXTS = [
    "The café opened in May, and it was busy.",
    'She said "no" twice; then she left.',
    "Where is the naïve reader’s copy?",
]
ROWS = [[n, text, "good"] for n, text in enumerate(TEXTS)]
RECORDS = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "above",
    [
        [["id", "text", "label"]],
        [[" ID", "TEXT ", "Label"]],
        [["", "text", "label"]],
        [["number", "review", "verdict"]],
        [["Reviews, May 2024"], [], ["id", "text", "label"], ["", "", ""]],
        [["Reviews", "", ""], ["number", "review", "verdict"]],
        [["Text"], ["id", "text", "label"]],
        [["Reviews"]],
        [],
    ],
)
def test_tables_as_people_save_them(read, above, separator):
    assert read("a.csv", table([*above, *ROWS], separator)) == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "sep=;\n" + table([["id", "text", "label"], *ROWS], ";")),
        ("a.csv", "text\n" + "\n".join(TEXTS)),
        ("a.csv", "\n".join(TEXTS)),
        ("a.csv", table([["text"], [TEXTS[0]], ["text"], [TEXTS[1]], [TEXTS[2]]])),
        ("a.txt", table([["id", "text", "label"], *ROWS], "\t").encode("utf-16")),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        ("a.jsonl", "\n".join(map(json.dumps, TEXTS))),
        ("a.jsonl", json.dumps(RECORDS, indent=2)),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps(RECORDS, ensure_ascii=False).encode("utf-16")),
        ("a.json", json.dumps(TEXTS)),
        ("a.json", json.dumps({"name": "x", "tags": ["a"], "data": RECORDS})),
        ("a.json", json.dumps({"id": [1, 2, 3], "text": TEXTS})),
        ("a.json", json.dumps({"id": 1, "text": " ".join(TEXTS)})),
        ("a.json", json.dumps([{"row": {"n": 1, "review": text}} for text in TEXTS])),
        ("a.json", json.dumps([{"id": "x", "sentences": TEXTS}])),
        ("a.json", json.dumps({"id": dict(enumerate("abc")), "text": dict(enumerate(TEXTS))})),
        ("nameless", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_every_shape_gives_the_same_sentences(read, name, content):
    assert read(name, content) == TEXTS


def test_parquet_is_read_across_row_groups(read, tmp_path):
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS * 500), path, row_group_size=400)
    assert read.sources([path]) == TEXTS * 500
    assert read.sentences[-1].document == "a.parquet, row 1500"
    with pytest.raises(UserError, match="not a sound Parquet file"):
        read("cut.parquet", path.read_bytes()[:-20])


def test_an_unclear_column_is_asked_for_with_the_choices(read):
    content = table([["question", "reply"], *[[text, f"Yes, I think {text}"] for text in TEXTS]])
    with pytest.raises(UserError, match=r"--column\): question \(“The café.*reply \(“Yes"):
        read("a.csv", content)
    assert read("a.csv", content, column="Question") == TEXTS
    assert read("a.csv", content, column="1") == TEXTS
    with pytest.raises(UserError, match=r"no column “body”\. Its columns are: question"):
        read("a.csv", content, column="body")


def test_labels_are_not_taken_for_text(read):
    with pytest.raises(UserError, match="not plain which column"):
        read("a.csv", "id,text,label\n1,,good\n2,,bad\n")


def test_malformed_rows_cost_only_themselves(read):
    content = 'id,text\n1,One.\n2,"Never closed\n3,Three.\n4,Too,many\n5\n6,\n7,"Two\nlines."\n'
    assert read("a.csv", content) == ["One.", "Three.", "Two lines."]
    assert read.summary.counts == {"malformed_rows": 3, "empty_rows": 1}
    assert "a.csv, line 3: a quotation mark is never closed" in read.summary.notes()[1]


def test_quotes_in_an_unquoted_tsv_are_text(read):
    lines = ['"come to the shore, she said', "and he came at once", 'to the shore at last"']
    content = "".join(f"{n}\t{line}\t0\n" for n, line in enumerate(lines))
    assert read("a.tsv", content, split="lines") == lines


def test_malformed_json_lines_are_counted(read):
    content = '{"text": "One\\u0000 \\ud83d."}\n{"text": "cut\n{"other": 1}\n{"Text": "Four."}\n'
    assert read("a.jsonl", content) == ["One .", "Four."]
    assert read.summary.counts == {"malformed_rows": 2, "control_characters": 2}


def test_broken_json_is_refused(read):
    with pytest.raises(UserError, match=r"a\.json is not valid JSON"):
        read("a.json", json.dumps(RECORDS)[:-9])


def test_conllu_keeps_its_sentences_words_and_documents(read):
    def word(number, form, misc="_"):
        return f"{number}\t{form}\t_\tX\t_\t_\t0\troot\t_\t{misc}\n"

    first = f"# newdoc id = one\n# text = Go. Now\n{word(1, 'Go.')}{word(2, 'Now')}"
    second = f"# newdoc id = two\n{word(1, 'Stop', 'SpaceAfter=No')}{word(2, '!')}"
    assert read("a.conllu", f"{first}\n1\tbroken\n\n{second}") == ["Go. Now", "Stop!"]
    assert [(s.document, len(s.words)) for s in read.sentences] == [("one", 2), ("two", 2)]
    assert read.summary.counts["malformed_rows"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_any_table_that_the_csv_module_writes_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "b c", ",", ";", '"', "\n", "|", "\t", "7"]
    rows = [
        [f"x{''.join(rng.choices(pieces, k=rng.randint(0, 6)))}x" for _ in range(3)]
        for _ in range(rng.randint(1, 300))
    ]
    content = table([["one", "two", "three"], *rows], rng.choice(",;\t|"))
    (tmp_path / "a.csv").write_bytes(content.encode())
    source = next(find_sources([tmp_path / "a.csv"], CorpusSummary()))
    found = parse_table(source, CorpusSummary(), ["one", "three"])
    assert (found.header, found.column("Three")) == (["one", "two", "three"], 2)
    starts = [2 + n + sum("".join(row).count("\n") for row in rows[:n]) for n in range(len(rows))]
    assert [(row.line, row.cells) for row in found.rows] == list(zip(starts, rows, strict=True))


@pytest.mark.parametrize("header", [[], [["text", "id"]]])
def test_a_code_fence_round_a_table_is_not_text(read, header):
    rows = table([*header, *([text, n] for n, text in enumerate(TEXTS))])
    assert read("a.csv", f"```csv\n{rows}```\n") == TEXTS


def test_a_code_fence_inside_a_cell_stays(read):
    rows = table([["text", "id"], ["Run this:\n```\nls\n```", 1]])
    assert read("a.csv", rows, split="lines") == ["Run this:", "```", "ls", "```"]
