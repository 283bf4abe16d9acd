import json

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from tests.support.published import rating_rows

FIGURES = ("observed", "krippendorff_alpha", "fleiss_kappa", "gwet_ac1")
# Krippendorff (2011): four observers, twelve units, seven ratings missing.
OBSERVERS = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
LONG = [
    [str(unit), name, label]
    for unit in range(1, 13)
    for name, labels in OBSERVERS.items()
    if (label := labels[unit - 1]) != "."
]
WIDE = [[str(n), *labels] for n, labels in enumerate(zip(*OBSERVERS.values(), strict=True), 1)]


def saved(rows, separator=","):
    return "".join(separator.join(row) + "\r\n" for row in rows)


@pytest.fixture
def run(tmp_path):
    def invoke(content, *arguments):
        path = tmp_path / "ratings.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["agreement", str(path), *arguments])

    return invoke


def figures(result):
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    return [found[name]["value"] for name in FIGURES]


HEADER = ["item", "annotator", "label"]
SHAPES = {
    "long": saved([HEADER, *LONG]),
    "no header": saved(LONG),
    "unknown names": saved([["thing", "who", "what"], *LONG]),
    "reordered": saved([["Rating", "Coder ID", "Unit", "note"], *[[*r[::-1], "x"] for r in LONG]]),
    "title": saved([["Round 1", "", ""], [], ["ITEM", "Annotator", "Label"], [], *LONG], ";"),
    "utf-16": saved([HEADER, *LONG], "\t").encode("utf-16"),
    "cp1252": saved([["Première série"], HEADER, *LONG], ";").encode("cp1252"),
    "exact repeat": saved([HEADER, *LONG, LONG[0]]),
    "wide": saved([["item", *OBSERVERS], *WIDE]),
    "wide, NA": saved([["", *OBSERVERS], *WIDE]).replace(".", "NA"),
    "wide, numbered": saved([["unit", *"1234"], *WIDE]).replace(".", ""),
    "wide, no header": saved(WIDE),
    "wide, no items": saved([list(OBSERVERS), *[row[1:] for row in WIDE]]),
    "wide, floats": saved([["item", *OBSERVERS], *WIDE]).replace(".", "").replace("3\r", "3.0\r"),
    "wide, text": saved([["item", *OBSERVERS, "post"], *[[*r, f"post {r[0]}"] for r in WIDE]]),
    "transposed": saved(
        [["coder", *map(str, range(12))], *[[n, *v] for n, v in OBSERVERS.items()]]
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_published_figures(run, shape):
    published = [0.818182, 0.743421, 0.76117, 0.77544]
    assert figures(run(SHAPES[shape], "--json")) == pytest.approx(published, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "figure", "value", "tolerance"),
    [
        ("krippendorff_4x12", "krippendorff_alpha", 0.743421, 1e-6),
        ("fleiss1971_diagnoses", "fleiss_kappa", 0.430245, 1e-6),
        ("fleiss1971_diagnoses", "krippendorff_alpha", 0.433410, 1e-6),
        ("fleiss_wikipedia", "fleiss_kappa", 0.210, 5e-4),
        ("artstein_poesio", "fleiss_kappa", 0.7995, 5e-5),
    ],
)
def test_published_tables(run, name, figure, value, tolerance):
    found = figures(run(saved([("item", "annotator", "label"), *rating_rows(name)]), "--json"))
    assert found[FIGURES.index(figure)] == pytest.approx(value, abs=tolerance)


def test_three_columns_can_be_two_annotators(run):
    result = run("item,first,second\n1,a,a\n2,b,b\n3,a,b\n4,b,b\n", "--json")
    assert figures(result)[0] == 0.75
    assert json.loads(result.stdout)["pairs"][0]["cohen_kappa"]["value"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\nitem,annotator,label\n1,a,x\n\n1,b,x\n1,a,y\n",
            "line 7: a rates item 1 as “y”, but rated it “x” on line 4",
        ),
        ("item,a,b\n1,x,x\n2,x,y\n3,y,y\n1,x,y\n", "line 5: b rates item 1"),
        ("item,annotator,label\n1,a,x\n,b,x\n", "line 3: a rating has no item"),
        ("item,annotator,label\n1,a,x\n1,b,x,y\n", "line 3: it has 4 cells, not 3"),
        ("item,annotator\n1,a\n", "needs columns named item, annotator and label"),
        ("item,annotator,label\n", "holds no ratings"),
        ("", "holds no ratings"),
        ("just some words\nand more\n", "no column of ratings"),
        ("item,a,b,batch\n1,x,x,p\n2,y,y,p\n3,x,y,q\n4,x,x,q\n", "batch shares no label"),
    ],
)
def test_mistakes_are_named(run, content, message):
    result = run(content)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_no_overlap_and_one_category_read_as_words(run):
    apart, alike = (saved([HEADER, ["1", "a", "x"], [item, "b", "x"]]) for item in "21")
    assert figures(run(apart, "--json")) == [None] * 4
    assert "no overlap" in run(apart).stdout
    assert figures(run(alike, "--json"))[:3] == [1, None, None]
    assert "undefined" in run(alike).stdout


def test_categories_change_ac1_and_are_counted(run):
    content = "item,a,b\n1,x,x\n2,y,y\n3,x,y\n4,y,x\n"
    assert figures(run(content, "--json"))[3] == 0
    for categories in ("x,y,z", "3"):
        result = run(content, "--json", "--categories", categories)
        assert figures(result)[3] == pytest.approx((0.5 - 0.25) / (1 - 0.25))
    assert "Categories: 3 (x, y, z)" in run(content, "--categories", "x,y,z").stdout
    assert "not one of the categories" in run(content, "--categories", "x,z").stderr


def test_liberties_are_reported_and_can_be_refused(run):
    content = "item,a,b\n1,yes,Yes\n2,no,NA\n3,no,no\n"
    result = run(content, "--json")
    assert figures(result)[0] == 1
    assert result.stderr.splitlines() == [
        "Layout: wide. Items: item. Annotators: a, b. Encoding: utf-8. Ratings: 5.",
        "“NA” was read as no rating (1).",
        "“Yes” was read as “yes”.",
    ]
    exact = run(content, "--json", "--categories", "yes,Yes,no,NA")
    assert figures(exact)[0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["#N/A", "A", "1"], "line 3: a rating has no item"),
        (["NaN", "A", "1"], "line 3: a rating has no item"),
        (["#REF!", "A", "1"], "line 3: a cell holds the spreadsheet error #REF!"),
        (["13", "A", "#DIV/0!"], "line 3: a cell holds the spreadsheet error #DIV/0!"),
    ],
)
def test_a_broken_cell_is_no_new_item_or_label(run, row, message):
    assert message in run(saved([HEADER, LONG[0], row, *LONG[1:]])).stderr


def test_a_column_of_remarks_is_no_annotator(run):
    result = run("item,a,b,Remarks\n1,x,x,\n2,y,y,hard\n3,x,y,\n4,y,x,ask\n", "--json")
    assert figures(result)[0] == 0.5
    assert "Column Remarks was not taken for ratings" in result.stderr
