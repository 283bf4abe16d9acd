import sys

import pytest

from mining.corpus import CorpusSummary
from mining.corpus.conllu import parse_conllu
from mining.corpus.parses import read_parsed
from mining.errors import UserError

ROWS = """\
1-2 It's _ _ _ _ _ _ _ _
1 It _ PRON _ _ 3 nsubj _ _
2 's _ AUX _ _ 3 cop _ _
3 tea _ NOUN _ _ 0 root _ SpaceAfter=No
3.1 is _ AUX _ _ _ _ 3:cop _
4 , _ PUNCT _ _ 3 punct _ _
5-6 du _ _ _ _ _ _ _ SpaceAfter=No
5 de _ ADP _ _ 6 case _ _
6 le _ DET _ _ 3 nmod _ _
7 # _ SYM _ _ 3 punct _ _
""".replace(" ", "\t")


def words(sentence):
    return [(sentence.text[w.start : w.end], w.tag, w.head, w.label) for w in sentence.words]


@pytest.mark.parametrize(
    ("comment", "text"),
    [
        ("", "It's tea, du#"),
        ("# text = It's  tea , du #\n", "It's  tea , du #"),
        ("# text = Something else.\n", "It's tea, du#"),
    ],
)
def test_multiword_tokens_empty_nodes_and_spacing(tmp_path, comment, text):
    (tmp_path / "a.conllu").write_bytes((comment + ROWS).replace("\n", "\r\n").encode("utf-16"))
    (sentence,) = read_parsed([tmp_path / "a.conllu"])
    assert sentence.text == text
    assert words(sentence) == [
        ("It", "PRON", 2, "nsubj"),
        ("'s", "AUX", 2, "cop"),
        ("tea", "NOUN", None, "root"),
        (",", "PUNCT", 2, "punct"),
        ("du", "ADP", 5, "case"),
        ("du", "DET", 2, "nmod"),
        ("#", "SYM", 2, "punct"),
    ]


def test_tags_with_no_tree_are_not_a_parse():
    (sentence,) = parse_conllu(["1\tTea\t_\tNOUN\t_\t_\t_\t_\t_\t_"], "a.conllu")
    assert words(sentence) == [("Tea", "NOUN", None, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + ROWS, "line 12: expected word 8 and found word 1"),
        (ROWS.replace("6\tcase", "60\tcase"), "line 8: the head is word 60"),
        (ROWS.replace("6\tcase", "six\tcase"), "line 8: this is not CoNLL-U"),
        (ROWS.replace("\tcase\t_\t_", ""), "line 8: .* has 7"),
    ],
    ids=["no blank line", "head out of range", "head not a number", "too few columns"],
)
def test_a_malformed_sentence_names_its_line(text, message):
    with pytest.raises(UserError, match=message):
        list(parse_conllu(text.splitlines(), "a.conllu"))


def test_a_real_treebank_is_read_whole_with_every_word_on_its_characters(reference):
    path, summary = reference("treebank/en_pud-ud-test.conllu"), CorpusSummary()
    sentences = list(read_parsed([path], summary=summary))
    lines = path.read_text(encoding="utf-8").splitlines()
    forms = [line.split("\t")[1] for line in lines if line.split("\t")[0].isdecimal()]
    assert [each.text for each in sentences] == [x[9:] for x in lines if x.startswith("# text = ")]
    assert [word[0] for each in sentences for word in words(each)] == forms
    assert (len(sentences), summary.counts["malformed_rows"]) == (1000, 0)


def test_without_spacy_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    (tmp_path / "a.txt").write_text("The ship sailed.", encoding="utf-8")
    assert next(read_parsed([tmp_path / "a.txt"])).words is None
    with pytest.raises(UserError, match="needs spaCy"):
        list(read_parsed([tmp_path / "a.txt"], pipeline="en_core_web_sm"))


def test_spacy_parses_plain_text_and_leaves_a_treebank_alone(tmp_path):
    pytest.importorskip(
        "en_core_web_sm",
        reason="spaCy is optional: pip install spacy; spacy download en_core_web_sm",
    )
    (tmp_path / "a.csv").write_text("id,text\n1,The old  ship sailed.\n", encoding="utf-8")
    (tmp_path / "b.conllu").write_text(ROWS, encoding="utf-8")
    parsed, given = read_parsed([tmp_path], pipeline="en_core_web_sm")
    assert words(parsed) == [
        ("The", "DET", 2, "det"),
        ("old", "ADJ", 2, "amod"),
        ("ship", "NOUN", 3, "nsubj"),
        ("sailed", "VERB", None, "root"),
        (".", "PUNCT", 3, "punct"),
    ]
    assert len(given.words) == 7
    with pytest.raises(UserError, match=r"is not installed.*en_core_web_sm"):
        list(read_parsed([tmp_path], pipeline=str(tmp_path)))
