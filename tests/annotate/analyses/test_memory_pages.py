"""What the pages of ablation, values and composition say about a result."""

import csv
import io
import json
from html import escape

import pytest

from annotate.analyses.reading import report_of
from annotate.figures import published
from tests.annotate.analyses import memory_results
from tests.annotate.analyses.memory_results import FORMULA, MARKUP, RESULTS, imported


@pytest.fixture
def read(tmp_path, pages, researcher):
    """`read(result)` is the result's page, and `read(result, figure=…)` one of its downloads."""

    def get(result, **query):
        response = pages(researcher).get(f"/analyses/{imported(tmp_path, result).pk}/", query)
        assert response.status_code == 200
        return response

    return get


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("ablation", ["by −80% when", "−20% for a random", "−1% for the first"]),
        ("values", ["45 of 3,000 keys", "layer 1: 3.50%", "0.04% with values shuffled"]),
        ("composition", ["7% of prefixes in the first", "71% in the last", "72% to 84%"]),
    ],
)
def test_one_sentence_gives_the_results_own_figures(read, name, phrases):
    finding = read(RESULTS[name]()).context["finding"]
    assert [phrase for phrase in phrases if phrase not in finding] == []


def test_a_figures_table_has_our_layers_and_the_papers_on_relative_depth(read):
    rows = rows_of(read(memory_results.ablation(), figure="ablation.csv"))
    ours, papers = rows[:3], rows[3:]
    assert [float(row["Relative depth"]) for row in ours] == [0, 0.5, 1]
    assert [float(row["Last token"]) for row in ours] == pytest.approx([-0.9, -0.8, -0.7])
    assert float(ours[0]["Last token (95% high)"]) == -0.5
    assert [papers[n]["Layer"] for n in (0, -1)] == ["Paper's layer 1", "Paper's layer 16"]
    assert [float(papers[n]["Relative depth"]) for n in (0, -1)] == [0, 1]
    assert [float(row["Last token"]) for row in papers] == published.curves()["ablation_last"]


@pytest.mark.parametrize(
    ("name", "figure", "column", "ours", "papers"),
    [
        ("ablation", "ablation", "First token", -0.02, -0.0792),
        ("ablation", "ablation", "Random inner token", -0.2, -0.1407),
        ("values", "agreement", "Agreement", 0.01, 0.03516),
        ("values", "rank", "Median rank", 900.5, 5139),
        ("composition", "refinement", "Matches", 0.71, 0.862),
        ("composition", "probability", "Median", 0.125, 0.295),
        ("composition", "active", "Active", 0.2, 0.1382),
        ("composition", "zero_agreement", "Zero agreement", 0.72, 0.6675),
        ("composition", "cases", "Residual", 0.6, 0.83325),
        ("composition", "cases", "Agreement", 0.1, 0.02875),
        ("composition", "cases", "Feed-forward", 0.05, 0.00425),
        ("composition", "cases", "Composition", 0.25, 0.1335),
    ],
)
def test_each_curve_stands_beside_its_own_published_one(read, name, figure, column, ours, papers):
    rows = rows_of(read(RESULTS[name](), figure=f"{figure}.csv"))
    assert [float(rows[n][column]) for n in (2, -1)] == pytest.approx([ours, papers])


def test_the_published_curves_span_the_papers_ranges():
    percents = {name: [100 * x for x in curve] for name, curve in published.curves().items()}
    for name, ends in {
        "ablation_last": (-72, -45),
        "ablation_first": (-18, -6),
        "residual_matches_output": (3, 86),
    }.items():
        assert (round(min(percents[name])), round(max(percents[name]))) == ends
    assert round(percents["value_agreement"][-1], 1) == 3.5


def test_the_published_curves_are_the_papers(reference):
    figures = json.loads(reference("published/geva2021_figures.json").read_text(encoding="utf-8"))[
        "figures"
    ]
    percents = {
        **{f"ablation_{name}": f"f3_{name}" for name in ("first", "last", "random")},
        **{f"case_{name}": f"f11_{name}" for name in ("residual", "agreement", "ffn")},
        "case_composition": "f11_composition",
        "value_agreement": "f4",
        "active": "f7_med",
        "zero_agreement": "f8",
        "residual_matches_output": "f9",
    }
    curves = published.curves()
    for ours, theirs in percents.items():
        assert [100 * x for x in curves[ours]] == pytest.approx(figures[theirs], abs=0.0051)
    assert curves["median_rank"] == pytest.approx(figures["f5_med"], abs=0.51)
    assert curves["output_probability"] == figures["f10_med"]


@pytest.mark.parametrize("name", RESULTS)
def test_every_chart_is_sound_vega_lite(db, tmp_path, name):
    result = RESULTS[name]()
    figure = report_of(imported(tmp_path, result), result, {}).figures[-1]
    assert figure.chart().to_dict(validate=True)["layer"]


@pytest.mark.parametrize(
    ("name", "table", "column"),
    [("values", "confident_values", "token"), ("composition", "examples", "prefix")],
)
def test_tokens_and_prefixes_stay_text(read, name, table, column):
    result = RESULTS[name]() | {"model": MARKUP, "versions": {MARKUP: MARKUP}}
    page = read(result).text
    assert "<img src=x" not in page
    assert escape(MARKUP) in page
    cells = [row[column] for row in rows_of(read(result, table=table))]
    assert FORMULA not in cells
    assert any(cell.endswith(FORMULA) for cell in cells)


def test_the_most_confident_values_come_with_their_precision(read):
    assert "12 of 48" in read(memory_results.values()).text
    first = rows_of(read(memory_results.values(), table="confident_values"))[0]
    assert (first["layer"], first["index"], first["precision"]) == ("2", "100", "0.25")


def test_a_small_corpus_and_the_readout_are_stated(read):
    page = read(memory_results.composition()).text
    assert "too few sentences for the 4,000 prefixes" in page
    assert "<dd>Raw</dd>" in page
    assert "too few" not in read(memory_results.composition() | {"prefixes": 4000}).text


def test_values_with_no_next_token_anywhere_say_so(read):
    result = memory_results.values() | {"confidence": []}
    nothing = dict.fromkeys(["agreement", "shuffled_agreement", "median_rank", "rank_quartiles"])
    for layer in result["layers"]:
        layer.update(nothing, scored=0, agreeing=0, intervals={"agreement": None})
    page = read(result)
    assert "no value had a next token" in page.context["finding"]
    for name in page.context["figures"]:
        assert b"<svg" in read(result, figure=f"{name}.svg").content


def test_an_ablation_with_nothing_measured_says_so(read):
    result = memory_results.ablation() | {"keys": []}
    for layer in result["layers"]:
        layer.update(keys=0, triggers=0, first=None, last=None, random=None, intervals={})
    assert "No trigger had a coefficient large enough" in read(result).context["finding"]
    assert b"<svg" in read(result, figure="ablation.svg").content


def test_a_last_layer_that_changes_nothing_says_so(read):
    page = read(memory_results.composition() | {"examples": []})
    assert "changed the prediction for none" in page.text
