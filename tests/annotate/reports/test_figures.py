"""The chart component."""

from xml.etree import ElementTree

from annotate.figures import Column, Link, Series, Table, charts, drawing
from annotate.stats.estimate import NO_DATA, Estimate


def test_no_band_passes_over_a_point_with_no_interval():
    known = Estimate(0.5, 0.4, 0.6)
    series = Series("A", range(8), [known, known, Estimate(0.5), known, NO_DATA, *[known] * 3])
    root = ElementTree.fromstring(drawing.svg(charts.lines([series], "Layer", ""), "Title"))

    def marks(kind):
        groups = root.iterfind(".//{*}g[@class]")
        return sum(len(g) for g in groups if g.get("class").startswith(f"mark-{kind} role-mark"))

    assert (marks("area"), marks("rule")) == (2, 1)


def test_only_local_addresses_become_links_and_control_characters_are_shown():
    links = ["/keys/", "//elsewhere.example/", "javascript:x()"]
    chart = charts.bars([Series("A", ["a\x00", "b", "c"], [1, 2, 3], links=links)], "", "")
    root = ElementTree.fromstring(drawing.svg(chart, "Title", links=True))
    assert [link.get("href") for link in root.iterfind(".//{*}a")] == ["/keys/"]
    assert "a␀" in [text.text for text in root.iterfind(".//{*}text")]


def test_csv_is_unrounded_and_says_why_a_figure_is_absent():
    rows = [[Link(0, "/keys/"), Estimate(-0.123456, -0.2, 0.1)], ["-x", NO_DATA]]
    assert Table([Column("Layer"), Column("α", ".2f")], rows).csv().decode().splitlines() == [
        "\ufeffLayer,α,α (95% low),α (95% high)",
        "0,-0.123456,-0.2,0.1",
        "'-x,no data,,",
    ]
