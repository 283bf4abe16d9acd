"""Corpora in the shapes that people have, and others of each kind."""

import gzip
import json

import pyarrow
import pyarrow.feather
import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.corpus import limits
from mining.errors import UserError
from tests.mining.corpus.test_sources import zipped
from tests.needs import ROOT

CASES = ROOT / "tests" / "cases" / "corpus"
SAID = ["The tide is out.", "We can walk & talk if we leave now.", "Yes."]


@pytest.mark.parametrize(
    ("name", "language", "sentences", "documents", "among"),
    [
        ("saved_dataset", "en", 4, None, ""),
        ("stories_endoftext.txt", "en", 8, 3, "The fox was happy all day."),
        ("wikiextractor.txt", "en", 5, 2, "Moss grows in damp places."),
        ("subtitles.srt", "en", 4, 1, "We can walk to the island if we leave now."),
        ("id_tab_sentence.txt", "en", 5, 5, "The road bends at the mill."),
        ("numbered_list.txt", "en", 6, 1, "1. Water the plant the day before."),
        ("english_ms.txt", "en", 2, 1, "Thank you, Ms. Speaker, for the floor."),
        ("polish_abbreviations.txt", "pl", 3, 1, "Ma ok. 40 m długości."),
        ("german_ordinals.txt", "de", 2, 1, "Am 3. Tag regnete es."),
        ("nested.tar.xz", "en", 4, None, ""),
        ("double_space.conllu", "en", 2, 1, "The tank holds 26  000 litres."),
    ],
)
def test_cases(read, name, language, sentences, documents, among):
    found = read.sources([CASES / name], language=language)
    assert len(found) == sentences
    assert documents in (None, read.summary.documents)
    assert among in ["", *found]
    assert not any("<" in text or "arrow" in text for text in found)


@pytest.mark.parametrize("name", ["polish_cp1250", "turkish_cp1254", "russian_cp866"])
def test_code_pages(read, name):
    path = CASES / f"{name}.txt"
    text = path.read_text(encoding=name.partition("_")[2])
    assert read.sources([path]) == read("a.txt", text)


def test_the_first_splitter_reads_as_release_1_did(read):
    counts = {"stories_endoftext.txt": 11, "subtitles.srt": 9, "numbered_list.txt": 10}
    assert {name: len(read.sources([CASES / name], splitter="1")) for name in counts} == counts


def test_only_tabs_divide_conllu(read):
    read.sources([CASES / "double_space.conllu"])
    assert [[s.text[w.start : w.end] for w in s.words][2:4] for s in read.sentences] == [
        ["  ", "boiled"],
        ["holds", "26  000"],
    ]


def test_a_pointer_is_refused_alone_and_in_a_folder(read, tmp_path):
    (tmp_path / "a.parquet").write_bytes((CASES / "lfs_pointer.txt").read_bytes())
    for source in (CASES / "lfs_pointer.txt", tmp_path):
        with pytest.raises(UserError, match=r"is a Git LFS pointer.*git lfs pull"):
            read.sources([source])


def test_a_saved_data_set_with_splits_shards_and_a_cache(read, tmp_path):
    from datasets import Dataset, DatasetDict

    train, test = (Dataset.from_dict({"n": [1, 2], "text": SAID[n : n + 2]}) for n in (0, 1))
    folder = tmp_path / "set"
    DatasetDict(train=train, test=test).save_to_disk(folder, num_shards={"train": 2, "test": 1})
    shard = next(folder.glob("test/*.arrow"))
    shard.with_name(f"cache-{'a' * 16}.arrow").write_bytes(shard.read_bytes())
    assert read.sources([folder]) == SAID[1:] + SAID[:2]
    assert read.summary.account() == "Read 3 files as Arrow."
    assert read.sources(sorted(folder.glob("train/*"))) == SAID[:2]


def test_feather_is_read(read, tmp_path):
    pyarrow.feather.write_feather(pyarrow.table({"text": SAID * 200}), tmp_path / "a")
    assert read.sources([tmp_path / "a"]) == SAID * 200


@pytest.mark.parametrize(
    "content",
    [
        "WEBVTT - A walk\n\nNOTE Checked.\n\nstart\n00:01.000 --> 00:02.000 line:0\n<v Ann>{0}\n\n"
        "00:02.000 --> 00:03.000\nWe can walk &amp; talk\n\n"
        "00:03.000 --> 00:04.000\nWe can walk &amp; talk\nif we <00:03.500>leave now.\n- {2}\n",
        "1\n0:00:01,000 --> 0:00:02,000\n{{\\an8}}{0}\n2\n0:00:02,000 --> 0:00:03,000\n{1} {2}\n",
        "{0}\n</s>\n{1}\n  <|end_of_text|>\n\n{2}",
        '<DOC id="1">\n{0}\n{1}\n</DOC>\n<doc>\n{2}\n</doc>',
        "s1\t{0}\ns2\t{1}\ns3\t{2}\n",
        "LJ001-0001|{0}\nLJ001-0002|{1} {2}\n",
        "103-1240-0000 {0}\n103-1240-0001 {1} {2}\n",
        "7\teng\t{0}\n19\teng\t{1}\n23\teng\t{2}\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_marks_cues_and_ids_are_not_text(read, content, encoding):
    assert read("a", content.format(*SAID).replace("\n", "\r\n").encode(encoding)) == SAID


def test_documents_take_their_titles(read):
    read.sources([CASES / "wikiextractor.txt"])
    assert list(dict.fromkeys(s.document for s in read.sentences)) == ["Heron", "Moss"]


def test_archives_within_an_archive_share_one_allowance(read, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    monkeypatch.setattr(limits, "MAX_PACKING_RATIO", 1)
    inner = gzip.compress(json.dumps({"text": "x" * 30_000}).encode())
    assert len(read("a.zip", zipped({f"{n}.json.gz": inner for n in range(3)}), split="lines")) == 3
    with pytest.raises(UserError, match=r"^a\.zip unpacks to more than"):
        read("a.zip", zipped({f"{n}.json.gz": inner for n in range(4)}), split="lines")


def test_the_command_says_how_it_read():
    result = CliRunner().invoke(main, ["corpus", str(CASES / "id_tab_sentence.txt")])
    assert result.stderr.splitlines() == [
        "Read 1 file as numbered lines, in utf-8.",
        "Sentences: 5. Documents: 5.",
        "Ids before lines left out: 5 (id_tab_sentence.txt).",
    ]
