import pytest

from annotate.runs.models import Probe
from annotate.studies import blinding
from mining.errors import UserError
from mining.records import KeyRecord
from tests.annotate.analyses.heads.conftest import MARKUP
from tests.annotate.analyses.heads.reading import marks_of, rows_of
from tests.support import factories, studies

GROUPS = ("start", "subject", "relation", "end")
FACT = {"template": "The {} is in", "subject": "France", "answer": "Paris"}


@pytest.fixture
def result(results):
    return results("recall")


@pytest.fixture
def job(imported, result):
    return imported(result)


def run_with(job, key, **fields):
    [like, *_] = factories.key_records(1, 1)
    record = KeyRecord(key["layer"], key["index"], like.triggers, like.reserve)
    fields = {"model": job.model, "revision": job.revision} | fields
    return factories.run(records=[record], **fields)


def label(run, user, description):
    study = studies.study(run)
    studies.submit(*studies.key_tasks(study), user, studies.pattern(description=description))
    return study


@pytest.mark.parametrize("number", [0, 1])
def test_a_relations_figures_hold_its_numbers(job, result, api, researcher, number):
    def table(name, **query):
        address = f"/api/v1/analyses/{job.pk}/figures/{name}/csv/"
        return rows_of(api(researcher).get(address, {"relation": number, **query}))

    relation = result["relations"][number]
    layers = sum(float(value) for row in table("layers") for value in list(row.values())[1:])
    rest = relation["embeddings"] + relation["biases"]
    assert layers + rest == pytest.approx(relation["centred_logit"], abs=1e-3)
    everything, from_subject = table("heads"), table("heads", source="subject")
    for head in relation["heads"]:
        row, column = head["layer"], f"Head {head['head']}"
        assert float(from_subject[row][column]) == head["subject"]
        assert float(everything[row][column]) == pytest.approx(sum(head[g] for g in GROUPS))
    assert {row["Head"]: row["Class"] for row in table("classes")} == {
        f"Layer {h['layer']}, head {h['head']}": h["kind"] for h in relation["heads"] if h["kind"]
    }
    assert [
        (float(row["Attributed"]), float(row["Measured"]), float(row["Measured (95% low)"]))
        for row in table("knockouts")
    ] == [(one["attributed"], one["measured"], one["interval"][0]) for one in relation["knockouts"]]
    assert [float(row["The answer"]) for row in table("additivity")] == [
        one["attribution"] for one in relation["mechanisms"]
    ]
    assert [row["Mixed heads"].count("H") for row in table("thresholds")] == [
        len(row["mixed"]) for row in relation["thresholds"]
    ]


def test_a_waterfall_ends_at_the_facts_logit(job, result, api, researcher):
    fact = result["relations"][0]["facts"][1]
    address = f"/api/v1/analyses/{job.pk}/facts/0/1/"
    rows = rows_of(api(researcher).get(address, {"figure": "waterfall.csv"}))
    assert float(rows[-1]["Running total"]) == pytest.approx(fact["centred_logit"], abs=1e-3)
    steps = {row["Component"]: float(row["Attribution"]) for row in rows}
    assert steps["Layer 1, heads"] == fact["waterfall"]["attention"][1]
    assert steps["Layer 2, feed-forward block"] == fact["waterfall"]["mlps"][2]
    marks = marks_of(api(researcher).get(address, {"figure": "waterfall.svg"}))
    assert [mark.partition(":")[0] for mark in marks] == [*steps, "Centred logit"]


def test_top_keys_lead_to_their_pages_and_show_their_labels(
    job, result, pages, api, researcher, annotator
):
    keys = result["relations"][0]["facts"][0]["waterfall"]["keys"]
    first, second, third = [key for key in keys if key["coefficient"] > 0][:3]
    run = run_with(job, first)
    label(run, annotator, MARKUP)
    label(run_with(job, first, header={"sign": "negative"}), annotator, "The other end")
    label(run_with(job, second, revision="other"), annotator, "Other weights")
    label(run_with(job, third, header={"sign": "negative"}), annotator, "Only the other end")

    found = api(researcher).get(f"/api/v1/analyses/{job.pk}/facts/0/0/").json()["keys"]
    one, two, three = (found[keys.index(key)] for key in (first, second, third))
    assert one["page"] == f"/runs/{run.pk}/keys/{first['layer']}/{first['index']}/"
    assert one["descriptions"] == [{"text": MARKUP, "kind": "shallow", "model_labelled": False}]
    assert (two["page"], two["descriptions"]) == (None, [])
    assert (one["other_end"], three["other_end"]) == (False, True)
    page = pages(researcher).get(f"/analyses/{job.pk}/facts/0/0/").text
    assert f'href="{one["page"]}"' in page
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert pages(researcher).get(one["page"]).status_code == 200


def test_facts_and_their_relations_stay_text(job, pages, researcher):
    for address in ("?relation=1", "facts/1/0/", "facts/1/1/"):
        page = pages(researcher).get(f"/analyses/{job.pk}/{address}").text
        assert "&lt;img src=x" in page
        assert "<img src=x" not in page
    rows = rows_of(pages(researcher).get(f"/analyses/{job.pk}/?table=all_facts"))
    assert len(rows) == 5
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]


def test_a_relation_with_no_kept_fact_still_lists_its_facts(imported, result, pages, researcher):
    first = result["relations"][0]
    first |= {"kept": 0, "dropped": 3, "centred_logit": None, "interval": None}
    first |= {
        name: [] for name in ("mlps", "heads", "keys", "thresholds", "mechanisms", "knockouts")
    }
    for fact in first["facts"]:
        fact |= {"waterfall": None, "mechanisms": []}
    client, address = pages(researcher), f"/analyses/{imported(result).pk}/"
    assert client.get(address).context["relation_number"] == 1
    page = client.get(address, {"relation": 0}).text
    assert "none of the 3 answers" in page
    assert "the old king" in page
    dropped = client.get(f"{address}facts/0/0/")
    assert "this fact was dropped" in dropped.text
    assert {field.name: field.value() for field in dropped.context["form"]} == FACT


def test_a_typed_fact_gets_the_waterfall_that_the_analysis_has(
    job, result, pages, researcher, admin, probe_worker
):
    page = pages(researcher).post(f"/analyses/{job.pk}/trace/", FACT, follow=True)
    wanted = result["relations"][0]["facts"][0]["waterfall"]["mlps"]
    assert page.context["fact"]["waterfall"]["mlps"] == pytest.approx(wanted, abs=1e-4)
    [(address, _)] = page.redirect_chain
    assert "Type it again" in pages(admin).get(address).text


def test_a_typed_fact_that_is_wrong_or_waits_keeps_what_was_typed(job, pages, researcher):
    client = pages(researcher)
    page = client.post(f"/analyses/{job.pk}/trace/", FACT | {"template": "No slot"}).text
    assert "has no slot" in page
    assert 'value="France"' in page
    probe = Probe.objects.create(
        job=job, name="fact_waterfall", arguments=FACT, asked_by=researcher
    )
    assert "Waiting for a worker" in client.get(f"/analyses/{job.pk}/trace/{probe.pk}/").text
    Probe.objects.update(state="failed", error="The text is too long.")
    page = client.get(f"/analyses/{job.pk}/trace/{probe.pk}/").text
    assert "The text is too long." in page
    assert 'value="France"' in page


def test_annotators_and_blind_raters_see_no_keys(job, pages, api, annotator, researcher):
    study = studies.study(factories.run(model=job.model), members=[researcher])

    def statuses(user):
        here = ("", "?table=all_keys", "result.json", "facts/0/0/", "trace/", "trace/1/")
        in_api = ("result/", "figures/all_keys/csv/", "facts/0/0/")
        return {pages(user).get(f"/analyses/{job.pk}/{each}").status_code for each in here} | {
            api(user).get(f"/api/v1/analyses/{job.pk}/{each}").status_code for each in in_api
        }

    assert statuses(annotator) == statuses(researcher) == {403}
    blinding.unblind(researcher, [study])
    assert statuses(researcher) == {200}


@pytest.mark.parametrize(
    ("address", "status"),
    [("?relation=2", 400), ("?source=verb", 400), ("facts/2/0/", 404), ("facts/0/3/", 404)],
)
def test_what_is_not_there_is_refused(job, pages, researcher, address, status):
    assert pages(researcher).get(f"/analyses/{job.pk}/{address}").status_code == status


@pytest.mark.parametrize(
    "damage",
    [
        lambda relation: relation["heads"].pop(),
        lambda relation: relation["mlps"].clear(),
        lambda relation: relation["facts"][0]["waterfall"]["attention"].pop(),
        lambda relation: relation["facts"].pop(),
    ],
)
def test_a_file_that_the_pages_could_not_draw_is_not_imported(imported, result, damage):
    damage(result["relations"][0])
    with pytest.raises(UserError, match="relations"):
        imported(result)
