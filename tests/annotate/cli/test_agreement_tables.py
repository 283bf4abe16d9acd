"""Tables as other tools write them. Each α is the `krippendorff` package's."""

import json
import random

import krippendorff
import numpy as np
import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from tests.annotate.cli.test_agreement import LONG, OBSERVERS, WIDE, saved
from tests.needs import ROOT

CASES = ROOT / "tests" / "cases" / "agreement"
MTURK = "--item HITId --annotator WorkerId --label Answer.sentiment.label"
ALPHA = 0.743421
COUNTS = [[row[0], *(str(row[1:].count(label)) for label in "12345")] for row in WIDE]


def invoke(path, options=""):
    return CliRunner().invoke(main, ["agreement", str(path), "--json", *options.split()])


@pytest.fixture
def run(tmp_path):
    def written(content, options="", name="ratings.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return invoke(tmp_path / name, options)

    return written


def alpha(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["krippendorff_alpha"]["value"]


def refusal(result):
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize(
    ("name", "options", "value", "said"),
    [
        ("label_studio.csv", "", 0.5804, "Items: id. Annotators: annotator. Labels: sentiment."),
        ("mturk_batch_results.csv", MTURK, 0.5319, "Layout: long"),
        ("mturk_batch_results.csv", "", 0.5319, "Labels: Answer.sentiment.label"),
        ("counts.csv", "--layout counts", 0.5092, "Categories: shallow, semantic, both"),
        ("confusion.csv", "--layout confusion", 0.6505, "Ratings: 130"),
        ("raters_in_rows.csv", "--layout transposed", 0.5986, "Ratings: 48"),
        ("coder_item_label.txt", "--annotator 1 --item 2", 0.3965, "Labels: column 3"),
        ("none_for_missing.csv", "", 0.8512, "“None” was read as no rating"),
        ("trailing_zeros.csv", "", 0.4355, "“2.50” was read as “2.5”"),
        ("multi_label.csv", "", 0.8930, "“place|time” was read as “time|place”"),
        ("likert.csv", "", 0.3425, "--level ordinal"),
        ("likert.csv", "--level ordinal", 0.7844, "Layout: wide"),
        ("likert.csv", "--level interval", 0.7749, "Layout: wide"),
        ("mean_column.tsv", "", 0.5645, "Column mean was taken for a summary"),
        ("prodigy.jsonl", "", 0.7619, "Labels: answer"),
    ],
)
def test_cases_give_their_alpha_and_say_how_they_were_read(name, options, value, said):
    result = invoke(CASES / name, options)
    assert alpha(result) == pytest.approx(value, abs=5e-5)
    assert said in result.stderr


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("counts.csv", "--layout counts"),
        ("confusion.csv", "--layout confusion"),
        ("raters_in_rows.csv", "--layout transposed"),
        ("coder_item_label.txt", "--annotator 1 --item 2"),
    ],
)
def test_cases_that_could_be_two_things_are_asked_about(name, option):
    assert option in refusal(invoke(CASES / name))


def test_counts_have_no_pairs_and_a_confusion_matrix_has_one():
    counts = json.loads(invoke(CASES / "counts.csv", "--layout counts").stdout)
    assert (round(counts["fleiss_kappa"]["value"], 4), counts["pairs"]) == (0.5009, [])
    matrix = json.loads(invoke(CASES / "confusion.csv", "--layout confusion").stdout)
    assert (matrix["items"], round(matrix["pairs"][0]["cohen_kappa"]["value"], 4)) == (65, 0.6485)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def studio_tasks():
    def annotation(who, label):
        value = {"from_name": "tone", "type": "choices", "value": {"choices": [label]}}
        return {"completed_by": who, "result": [value]}

    skipped = {"completed_by": "E", "was_cancelled": True, "result": []}
    return [
        {
            "id": int(row[0]),
            "data": {"text": "…"},
            "annotations": [skipped, *(annotation(w, x) for i, w, x in LONG if i == row[0])],
        }
        for row in WIDE
    ]


def mean(row):
    return f"{np.mean([int(cell) for cell in row[1:] if cell != '.']):.2f}"


def as_set(label, rng):
    parts = rng.sample([f"x{label}", "y"], 2)
    return rng.choice(["|".join(parts), "; ".join(parts), f'"{parts}"', f'"{",".join(parts)}"'])


RNG = random.Random(0)
HEADER = ["item", "annotator", "label"]
SPELLINGS = ["{}", "{}.000", "+{}", "0{}", "{}e0", '"[{{""rating"": {}}}]"']
SHAPES = {
    "named columns": (
        saved([["row", "what", "who", "post"], *[[str(n), *r[::-1]] for n, r in enumerate(LONG)]]),
        "--item post --annotator WHO --label 2",
    ),
    "an item in two columns": (
        saved([["layer", "key", *HEADER[1:]], *[[*f"{int(i):02}", w, x] for i, w, x in LONG]]),
        "--item layer,key",
    ),
    "NLTK, with spaces": (saved([[w, i, x] for i, w, x in LONG], " "), "--annotator 1 --item 2"),
    "NLTK, named": (saved([["coder", "item", "label"], *[[w, i, x] for i, w, x in LONG]], " "), ""),
    "numbers": (
        saved([HEADER, *[[i, w, RNG.choice(SPELLINGS).format(x)] for i, w, x in LONG]]),
        "",
    ),
    "decimal commas": (
        saved([HEADER, *[[i, w, x + RNG.choice([",7", ",70", ".7"])] for i, w, x in LONG]], ";"),
        "",
    ),
    "sets": (saved([HEADER, *[[i, w, as_set(x, RNG)] for i, w, x in LONG]]), ""),
    "None": (saved([["item", *OBSERVERS], *WIDE]).replace(".", "None"), ""),
    "an unnamed mean": (saved([["item", *OBSERVERS, "M"], *[[*r, mean(r)] for r in WIDE]]), ""),
    "a gold label": (saved([["item", *OBSERVERS, "gold_label"], *[[*r, "1"] for r in WIDE]]), ""),
    "one named Max": (saved([["item", "Ann", "Bo", "Max", "Min"], *WIDE]), ""),
    "chosen annotators": (
        saved([["item", *OBSERVERS, "model"], *[[*r, "1"] for r in WIDE]]),
        "--annotator A,B,C,D",
    ),
    "counts": (saved([["item", *"abcde"], *COUNTS]), "--layout counts"),
    "counts alone": (saved([row[1:] for row in COUNTS]), "--layout counts"),
    "counts, numbered": (saved(COUNTS), "--layout counts"),
    "counts of a scale": (saved([list("12345"), *[row[1:] for row in COUNTS]]), "--layout counts"),
    "counts, with gaps and totals": (
        saved(
            [["", *"12345", "N"]]
            + [[r[0], *(c.strip("0") for c in r[1:]), str(sum(map(int, r[1:])))] for r in COUNTS]
        ),
        "--layout counts",
    ),
    "transposed, named": (saved([[n, *v] for n, v in OBSERVERS.items()]), "--layout transposed"),
    "JSON records": (json.dumps([dict(zip(HEADER, row, strict=True)) for row in LONG]), ""),
    "Label Studio's JSON": (json.dumps(studio_tasks(), indent=1), ""),
    "Prodigy's choices": (
        lines(
            {"_task_hash": i, "_session_id": w, "accept": [x], "answer": answer}
            for rows, answer in ((LONG, "accept"), ([["1", "E", "5"]], "ignore"))
            for i, w, x in rows
        ),
        "",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_published_alpha(run, shape):
    assert alpha(run(*SHAPES[shape])) == pytest.approx(ALPHA, abs=1e-6)


@pytest.mark.parametrize("shape", [name for name in SHAPES if "--layout" in SHAPES[name][1]])
def test_no_layout_is_guessed_wrongly(run, shape):
    content, options = SHAPES[shape]
    assert options in refusal(run(content))


@pytest.mark.parametrize(
    "content",
    [
        "a\\b\tunsure\tyes\tno\nYes\t1\t21\t4\nno\t2\t3\t17\nunsure\t12\t\t5\n",
        "rater1,yes,no,unsure,All\nyes,21,4,1,26\nno,3,17,2,22\nunsure,0,5,12,17\nAll,24,26,15,65\n",
        ",1,2,3,Total\n1,21,4,1,26\n2,3,17,2,22\n3,0,5,12,17\nTotal,24,26,15,65\n",
        "A/B,1,2,3\n1,21,4,1\n2,3,17,2\n3,0,5,12\n",
        "yes,no,unsure\n21,4,1\n3,17,2\n0,5,12\n",
        "21,4,1\n3,17,2\n0,5,12\n",
    ],
)
def test_confusion_matrices_as_they_are_written(run, content):
    assert "--layout confusion" in refusal(run(content))
    assert alpha(run(content, "--layout confusion")) == pytest.approx(0.6505, abs=5e-5)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,annotator,tone,topic\n1,a,x,p\n1,b,y,p\n", "", "--label: tone, topic"),
        (
            "id,annotator,label,tone\n1,a,g,x\n1,b,g,y\n2,a,h,y\n2,b,h,y\n",
            "",
            "--label: label, tone",
        ),
        ("id,text,annotator,label\n1,p,a,x\n2,p,b,x\n3,q,a,y\n4,q,b,x\n", "", "--item: id, text"),
        ("item,a,b\n1,x,y\n", "--label c", "no column “c”. Its columns are: item, a, b"),
        ("item;a;b\n1;1,2;2,1\n2;1;1\n", "", "--no-sets"),
        ("item,a,b\n1,low,high\n", "--level ordinal", "lowest to highest with --categories"),
        ("item,a,b\n1,1.5,2\n", "--layout counts", "line 2: “1.5” is not a count"),
        ("item,a,b\n1,9999999999,2\n", "--layout counts", "more than 2,000,000 ratings"),
        (",a,b\nx,1,2\ny,3,4\n", "--layout confusion", "must name the same labels"),
        ("1,2,1,2\n2,2,1,1\n", "--layout transposed", "--annotator 0"),
        ('{"_task_hash": 1, "answer": "accept", "spans": []}', "", "Prodigy's spans"),
    ],
)
def test_doubts_name_the_option(run, content, options, message):
    assert message in refusal(run(content, options))


@pytest.mark.parametrize(
    "pair", [("A > B", "B > A"), ("none", "some"), ("A", "A+"), ("very very good", "very good")]
)
def test_labels_that_only_look_alike_stay_apart(run, pair):
    found = json.loads(run(saved([["item", "a", "b"], ["1", *pair], ["2", "good", "good"]])).stdout)
    assert found["category_count"] == 3


@pytest.mark.parametrize(("level", "value"), [("ordinal", 0.815388), ("interval", 0.849107)])
def test_levels_give_the_published_alphas(run, level, value):
    assert alpha(run(saved([HEADER, *LONG]), f"--level {level}")) == pytest.approx(value, abs=1e-6)


def test_words_are_ranked_as_they_are_listed(run):
    words = ["never", "rarely", "sometimes", "often", "always"]
    content = saved([HEADER, *[[i, w, words[int(x) - 1]] for i, w, x in LONG]])
    found = alpha(run(content, f"--level ordinal --categories {','.join(words)}"))
    assert found == pytest.approx(0.815388, abs=1e-6)


@pytest.mark.parametrize("level", ["ordinal", "interval"])
@pytest.mark.parametrize("seed", range(4))
def test_levels_match_the_krippendorff_package(run, level, seed):
    rng = np.random.default_rng(seed)
    table = (rng.integers(-3, 12, 30) + rng.integers(0, 4, (4, 30))) / 2 + 1e6 * (seed == 0)
    table[rng.random(table.shape) < 0.3] = np.nan
    rows = [[str(i), str(w), str(x)] for (w, i), x in np.ndenumerate(table)]
    expected = krippendorff.alpha(table, level_of_measurement=level)
    assert alpha(run(saved([HEADER, *rows]), f"--level {level}")) == pytest.approx(expected)


def test_a_first_column_of_whole_scores_is_never_taken_for_names_in_silence(run):
    rng = np.random.default_rng(0)
    table = 5 * rng.permutation(18)[:, None] + rng.integers(0, 5, (18, 3))
    expected = pytest.approx(krippendorff.alpha(table.T, level_of_measurement="interval"))
    rows = table.astype(str).tolist()
    assert (
        alpha(run(saved([["rater1", "rater2", "rater3"], *rows]), "--level interval")) == expected
    )
    unnamed = saved([["first", "second", "third"], *rows])
    assert "--item 0" in refusal(run(unnamed, "--level interval"))
    assert alpha(run(unnamed, "--level interval --item 0")) == expected


def test_measurements_need_no_categories(run):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 1)) + rng.normal(size=(600, 2))
    content = saved([["a", "b"], *[[f"{x:.6f}" for x in row] for row in table]])
    assert "--level interval" in refusal(run(content))
    expected = 1 - np.mean(np.diff(table) ** 2) / (2 * table.var(ddof=1))
    assert alpha(run(content, "--level interval")) == pytest.approx(expected, abs=1e-5)
