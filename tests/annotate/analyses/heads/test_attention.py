from statistics import fmean

import pytest

from annotate.analyses.attention.head import shown_exemplar
from mining.errors import UserError
from tests.annotate.analyses.heads.conftest import MARKUP
from tests.annotate.analyses.heads.reading import drawing_of, marks_of, rows_of
from tests.support import factories, studies


@pytest.fixture
def result(results):
    return results("attention")


@pytest.fixture
def job(imported, result):
    return imported(result)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("", lambda head: head["dependency_alignment"]),
        ("entropy", lambda head: head["entropy"]),
        ("to_pos/NOUN", lambda head: head["to_pos"]["NOUN"]),
        ("from_label/nmod:poss", lambda head: head["from_label"]["nmod:poss"]),
    ],
)
def test_the_heat_map_and_curve_hold_the_chosen_statistic(
    job, result, pages, researcher, name, read
):
    grid, curve = (
        rows_of(pages(researcher).get(f"/analyses/{job.pk}/", {"statistic": name, "figure": file}))
        for file in ("heads.csv", "curve.csv")
    )
    for head in result["heads"]:
        assert float(grid[head["layer"]][f"Head {head['head']}"]) == read(head)
    assert len(curve) == 3
    for layer, row in enumerate(curve):
        values = [read(head) for head in result["heads"] if head["layer"] == layer]
        assert float(row["Mean of heads"]) == pytest.approx(fmean(values))
        assert float(row["Highest head"]) == max(values)


def test_each_cell_leads_to_its_own_head(job, result, pages, researcher):
    drawn = drawing_of(pages(researcher).get(f"/analyses/{job.pk}/?figure=heads.linked"))
    links = {link.get("href"): link.get("aria-label") for link in drawn.findall(".//{*}a")}
    assert links == {
        f"/analyses/{job.pk}/heads/{h['layer']}/{h['head']}/": (
            f"Layer {h['layer']}, head {h['head']}: {h['dependency_alignment']:.1%}"
        )
        for h in result["heads"]
    }


def test_the_tables_name_the_highest_head_and_hold_every_head(job, result, api, researcher):
    address = f"/api/v1/analyses/{job.pk}/figures"
    [row] = [
        r for r in rows_of(api(researcher).get(f"{address}/specialists/csv/")) if r["Tag"] == "VERB"
    ]
    best = max(result["heads"], key=lambda head: head["to_pos"]["VERB"])
    assert row["Highest head"] == f"Layer {best['layer']}, head {best['head']}"
    assert float(row["Baseline"]) == result["baseline"]["to_pos"]["VERB"]
    rows = rows_of(api(researcher).get(f"{address}/all_heads/csv/"))
    assert [float(row["to_label/obj"]) for row in rows] == [
        head["to_label"]["obj"] for head in result["heads"]
    ]


def test_a_heads_page_and_api_give_that_head(job, result, pages, api, researcher):
    head = result["heads"][4 * 1 + 2]
    assert api(researcher).get(f"/api/v1/analyses/{job.pk}/heads/1/2/").json() == head
    page = pages(researcher).get(f"/analyses/{job.pk}/heads/1/2/")
    shown = ["".join(p.text for p in one.pieces) + one.rest for one in page.context["exemplars"]]
    assert shown == [one["text"] for one in head["exemplars"]]
    [distance] = [row for row in page.context["standing"].rows if row[0] == "Distance"]
    place = sorted((each["distance"] for each in result["heads"]), reverse=True)
    assert distance[1] == f"{head['distance']:.2f}"
    assert distance[-1] == f"{place.index(head['distance']) + 1} of 12"
    tags = rows_of(api(researcher).get(f"/api/v1/analyses/{job.pk}/heads/1/2/?figure=to_pos.csv"))
    assert {row["Tag"]: float(row["This head"]) for row in tags} == head["to_pos"]


def test_a_character_split_over_tokens_is_shown_once_with_all_its_weight():
    exemplar = {"text": "a 🙂 b c", "document": "", "target": 2, "weight": 0.5}
    exemplar |= {"offsets": [[0, 1], [1, 3], [2, 3], [3, 5]], "weights": [0.25, 0.25, 0.5, 0]}
    shown = shown_exemplar(exemplar)
    assert [(p.text, p.weight, p.is_target, p.is_source) for p in shown.pieces] == [
        ("a", 0.25, False, False),
        (" 🙂", 0.75, True, False),
        (" b", 0, False, True),
    ]
    assert (shown.rest, shown.opening) == (" c", "a 🙂 b")


def test_with_no_parse_the_page_says_what_is_missing(imported, results, pages, researcher):
    job = imported(results("unparsed"))
    page = pages(researcher).get(f"/analyses/{job.pk}/")
    assert "This corpus has no parse, so dependency alignment" in page.text
    assert page.context["statistic"].name == "distance"
    assert set(page.context["figures"]) == {"heads", "curve", "layers"}
    assert "has no parse" in pages(researcher).get(f"/analyses/{job.pk}/heads/0/0/").text


def test_a_corpus_s_words_and_tags_stay_text(job, pages, researcher):
    client = pages(researcher)
    for address in ("?statistic=to_label/obj", "heads/0/0/", f"sentence/?text={MARKUP}"):
        page = client.get(f"/analyses/{job.pk}/{address}").text
        assert "&lt;" in page
        assert "<img src=x" not in page
    marks = marks_of(client.get(f"/analyses/{job.pk}/?figure=tags.svg"))
    assert sum("constructor" in mark for mark in marks) == 3
    rows = rows_of(client.get(f"/analyses/{job.pk}/?statistic=to_label/obj&table=specialists"))
    assert [row["Tag"][0] != "=" for row in rows if MARKUP in row["Tag"]] == [True]


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("?statistic=to_pos/NONE", 400),
        ("heads/3/0/", 404),
        ("heads/0/4/", 404),
        ("sentence/?layer=one", 400),
        ("sentence/?layer=9&head=0", 404),
        ("facts/0/0/", 404),
    ],
)
def test_what_is_not_there_is_refused(job, pages, researcher, address, status):
    assert pages(researcher).get(f"/analyses/{job.pk}/{address}").status_code == status


def test_annotators_are_refused_and_a_rater_sees_all_that_needs_no_probe(
    job, pages, api, annotator, researcher
):
    studies.study(factories.run(model=job.model), members=[researcher])
    for address, for_rater in (("", 200), ("heads/0/0/", 200), ("sentence/", 403)):
        assert pages(annotator).get(f"/analyses/{job.pk}/{address}").status_code == 403
        assert pages(researcher).get(f"/analyses/{job.pk}/{address}").status_code == for_rater
    assert api(annotator).get(f"/api/v1/analyses/{job.pk}/heads/0/0/").status_code == 403


@pytest.mark.parametrize(
    "damage",
    [
        lambda result: result["heads"].pop(),
        lambda result: result["heads"].clear(),
        lambda result: result["heads"][0]["exemplars"][0]["weights"].pop(),
    ],
)
def test_a_file_that_the_pages_could_not_draw_is_not_imported(imported, result, damage):
    damage(result)
    with pytest.raises(UserError, match="heads"):
        imported(result)
