import hashlib
import random
import subprocess
import sys
import textwrap
import tracemalloc

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.corpus import limits, read_sentences
from mining.errors import UserError

SENTENCES = [
    "The café opened in May, and it was busy from the first morning until the light had gone.",
    "Seán paid £3.50 for tea.",
    "Dr. Smith has the naïve reader’s copy.",
    "Where is it now?",
]
PROSE = " ".join(SENTENCES[:2]) + "\n\n" + " ".join(SENTENCES[2:]) + "\n"
WIKITEXT = """
 = Glass Harbour =

 It sold 3 @.@ 87 million copies in the U.S. that year . He said , " It is over . " Nobody left .

 = = Reception = =

 " Tide " reached no . 4 ( a record . ) It fell . . . Then it rose !

 = Second Album =

 A well @-@ known song , 1 @,@ 000 bars long .
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_and_line_endings_change_nothing(read, encoding, ending):
    assert read("a.txt", PROSE.replace("\n", ending).encode(encoding)) == SENTENCES
    listing = "".join(f"{sentence}\n" for sentence in SENTENCES)
    assert read.summary.hash == hashlib.sha256(listing.encode()).hexdigest()


@pytest.mark.parametrize(
    ("encoding", "sentence"),
    [
        ("cp1251", "Вчера вечером мы долго гуляли по старому городу и пили чай."),
        ("shift_jis", "昨日の夜は古い町を長い間散歩して、お茶を飲みました。"),
        ("gb18030", "昨天晚上我们在老城区散步了很长时间，然后一起喝茶。"),
    ],
)
def test_other_scripts_encodings_are_detected(read, encoding, sentence):
    assert read("a.txt", f"{sentence}\n\n".encode(encoding) * 5) == [sentence] * 5


@pytest.mark.parametrize("word", ["Køge", "½", "Ångström", "São", "Zoë", "Straße", "€5", "’s"])
def test_a_lone_accent_is_read_as_windows_1252(read, word):
    sentence = f"The ship sailed north with {word} and all of its crew."
    assert read("a.txt", sentence.encode("cp1252")) == [sentence]


def test_an_encoding_can_be_named(read):
    assert read("a.txt", "Łódź jest duża.".encode("cp1250"), encoding="cp1250") == [
        "Łódź jest duża."
    ]
    with pytest.raises(UserError, match="no text encoding “hex”"):
        read("a.txt", "Text.", encoding="hex")


def test_a_windows_byte_far_into_a_file_is_read_and_counted(read):
    found = read("a.txt", b"Plain text.\n" * 30_000 + "A café.".encode("cp1252"), split="lines")
    assert found[-1] == "A café."
    assert read.summary.counts["undecodable_bytes"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_hard_wrapping_changes_nothing(read, seed):
    rng = random.Random(seed)
    words = ["the", "River", "of", "well-known", "London", "ships,", "a", "extraordinary", "went"]

    def sentence():
        return f"Then {' '.join(rng.choices(words, k=rng.randint(2, 30)))} home{rng.choice('.?!')}"

    paragraphs = [[sentence() for _ in range(rng.randint(1, 20))] for _ in range(10)]
    width = rng.randint(40, 120)
    wrapped = "\n\n".join(textwrap.fill(" ".join(p), width) for p in paragraphs)
    assert read("a.txt", wrapped) == [one for paragraph in paragraphs for one in paragraph]


@pytest.mark.parametrize(
    "lines",
    [
        ["Chapter One", "It was a dark night, and the ships lay at anchor in the bay."],
        ["where is my card", "how do i pay a bill", "what is my limit"],
        ["I live in the U.S.", "The cat sat down.", "A dog came in too.", "Both were hungry."],
        ["Bring these things:", "- a rope", "- a lamp."],
    ],
)
def test_titles_and_lists_are_not_joined(read, lines):
    assert read("a.txt", "\n".join(lines)) == lines


def test_lines_are_taken_as_written(read):
    text = " = Title = \n\nOne.  Two.\n\tand three\n"
    assert read("a.txt", text, split="lines") == ["= Title =", "One.  Two.", "and three"]


def test_wikitext_has_articles_for_documents_and_no_headings(read):
    assert read("wiki.raw", WIKITEXT) == [
        "It sold 3 @.@ 87 million copies in the U.S. that year .",
        'He said , " It is over . "',
        "Nobody left .",
        '" Tide " reached no . 4 ( a record . )',
        "It fell . . .",
        "Then it rose !",
        "A well @-@ known song , 1 @,@ 000 bars long .",
    ]
    assert [(s.index, s.document, s.document_index) for s in read.sentences[-2:]] == [
        (5, "Glass Harbour", 0),
        (6, "Second Album", 1),
    ]
    assert read.summary.counts["headings"] == 3


def test_a_wikitext_decimal_is_not_split_in_other_text(read):
    text = "First, this. Second, it sold 3 @.@ 87 million. Third, that."
    assert read("a.txt", text)[1] == "Second, it sold 3 @.@ 87 million."


@pytest.mark.parametrize(
    ("sentences", "gap"),
    [
        (["火星是一颗行星。", "它为什么是红色的？", "因为有铁！"], ""),
        (["今日は晴れです。", "明日は雨が降るでしょう。"], ""),
        (["วันนี้อากาศดีมาก ฉันจึงออกไปเดินเล่นที่สวนสาธารณะ", "พรุ่งนี้ฝนอาจจะตกหนักทั้งวัน"], " "),
    ],
)
def test_scripts_without_spaces_are_split(read, sentences, gap):
    assert read("a.txt", gap.join(sentences)) == sentences


def test_wrapped_chinese_is_joined_without_a_space(read):
    sentence = "火星是太阳系中距离太阳第四近的行星，也是一颗表面布满氧化铁的红色行星。"
    assert read("a.txt", f"{sentence[:20]}\n{sentence[20:]}") == [sentence]


def test_control_characters_are_removed_and_counted(read):
    assert read("a.txt", "A b\0ell\a rang\vtwice, \x1b[32mloudly\x1b[0m.") == [
        "A bell rang twice, loudly."
    ]
    assert read.summary.as_dict()["control_characters"] == 5
    assert read.summary.notes() == ["Control characters removed: 5 (a.txt, line 1)."]


def test_project_gutenbergs_header_and_licence_are_left_out(read):
    mark = "*** {} OF THE PROJECT GUTENBERG EBOOK A TALE ***\n"
    text = f"Title: A Tale\n{mark.format('START')}\n{PROSE}{mark.format('END')}Licence.\n"
    assert read("a.txt", text) == SENTENCES
    assert read.summary.counts["boilerplate_lines"] == 4


def test_a_very_long_paragraph_loses_nothing(read):
    sentences = [f"Ship number {n} came home." for n in range(3000)]
    assert read("a.txt", " ".join(sentences)) == sentences
    assert " ".join(read("a.txt", "word " * 20_000)).split() == ["word"] * 20_000


def test_an_overlong_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(UserError, match="line 2 is longer than the limit of 100"):
        read("a.txt", "Short.\n" + "x" * 200)


@pytest.mark.parametrize(("name", "text"), [("a.txt", ""), ("a.txt", " \n\n"), ("a.csv", "text\n")])
def test_an_empty_corpus_is_refused(read, name, text):
    with pytest.raises(UserError, match=f"empty: no sentences were found in {name}"):
        read(name, text)


@pytest.mark.parametrize("content", [b"%PDF-1.7 stream", random.Random(0).randbytes(5000)])
def test_a_file_that_is_not_text_is_refused(read, content):
    with pytest.raises(UserError, match="is not a text file"):
        read("a.txt", content)


def test_reading_can_stop_early(read):
    assert read("a.txt", PROSE, max_sentences=2) == SENTENCES[:2]
    assert read.summary.stopped_early
    assert read("a.txt", PROSE, max_sentences=4) == SENTENCES
    assert not read.summary.stopped_early


def test_memory_does_not_grow_with_the_corpus(tmp_path):
    def peak(paragraphs):
        (tmp_path / "a.txt").write_text(PROSE * paragraphs, encoding="utf-8")
        tracemalloc.start()
        assert sum(1 for _ in read_sentences([tmp_path / "a.txt"])) == 4 * paragraphs
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    small = peak(1600)
    assert peak(8000) < small * 1.1


def test_importing_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import mining.corpus"], check=True)


def test_the_command_prints_sentences_and_keeps_its_summary_apart(tmp_path):
    (tmp_path / "a.txt").write_text(PROSE, encoding="utf-16")
    result = CliRunner().invoke(main, ["corpus", str(tmp_path / "a.txt")])
    assert result.stdout.splitlines() == SENTENCES
    assert "Sentences: 4." in result.stderr
    missing = CliRunner().invoke(main, ["corpus", str(tmp_path / "a.txt"), "nowhere.txt"])
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert "no file or folder “nowhere.txt”" in missing.stderr
