"""Real public corpora, each against a plain reading of the same file."""

import csv
import re

import pyarrow.parquet


def letters(texts):
    return "".join("".join(texts).split())


def test_wikitext_loses_only_its_headings(read, reference):
    path = reference("wikitext/wiki.valid.raw")
    found = read.sources([path])
    lines = path.read_text("utf-8").splitlines()
    assert letters(found) == letters(line for line in lines if not re.match(" = .* = $", line))
    assert read.summary.documents == 60
    assert not any(text.endswith("@.") or text.startswith("@") for text in found)


def test_a_gutenberg_book_is_unwrapped(read, reference):
    found = read.sources([reference("corpora/gutenberg_alice_11-0.txt")])
    assert found[3] == "CHAPTER I. Down the Rabbit-Hole"
    assert found[4].startswith("Alice was beginning") and found[4].endswith("or conversations?’")
    assert not any("License" in text for text in found)


def test_a_csv_with_a_text_column(read, reference):
    path = reference("corpora/banking77_test.csv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row["text"] for row in csv.DictReader(file)]
    assert letters(read.sources([path])) == letters(rows)
    assert read.summary.documents == len(rows)


def test_a_tsv_with_no_header(read, reference):
    path = reference("corpora/poem_sentiment_dev.tsv")
    verses = [line.split("\t")[1] for line in path.read_text("utf-8").splitlines()]
    assert read.sources([path], split="lines") == verses


def test_thai_parquet(read, reference):
    path = reference("corpora/wisesight_thai_validation.parquet")
    rows = pyarrow.parquet.read_table(path)["texts"].to_pylist()
    found = read.sources([path])
    assert letters(found) == letters(rows).replace("\ufeff", "")
    assert len(found) > 1.5 * len(rows)


def test_chinese_in_two_encodings(read, reference):
    path = reference("corpora/mars_chinese.utf8.txt")
    found = read.sources([path])
    assert letters(found) == letters(path.read_text("utf-8"))
    assert read.sources([reference("corpora/mars_chinese.utf16.txt")]) == found


def test_a_treebank(read, reference):
    path = reference("treebank/en_pud-ud-test.conllu")
    assert read.sources([path]) == re.findall("^# text = (.*)", path.read_text("utf-8"), re.M)
