"""Known answers, awkward studies, and what must change no figure."""

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.reports.distribution import trend_sentence
from annotate.stats.estimate import Estimate
from annotate.stats.trend import Trend
from benchmarks.synthetic import build_study
from tests.support import factories, studies
from tests.support.plain_report import APPENDIX
from tests.support.studies import key_tasks, pattern, submit

PARTS = ("", "agreement", "sensitivity", "keys", "paper")
SHARES = ("shallow", "both", "semantic", "not_covered")
COEFFICIENTS = ("observed", "krippendorff_alpha", "fleiss_kappa", "gwet_ac1")
EVERYTHING = pattern(ranks=range(25))


@pytest.fixture
def readable(report, page):
    """Every part of a report answers, as JSON and as a page. Gives the first page's text."""

    def read(study):
        for part in PARTS:
            report(study, part)
            page(study, part)
        return page(study).text

    return read


def statuses(found):
    return [found[name]["status"] for name in COEFFICIENTS]


def test_the_appendix_example_gives_72_12_4_12(study, people, report, page):
    submit(key_tasks(study)[0], people[0], *APPENDIX)
    layer = report(study)["distribution"]["layers"][0]
    assert [layer[name]["value"] for name in SHARES] == [0.72, 0.12, 0.04, 0.12]
    assert "0,1,1,0.72,,,0.12,,,0.04,,,0.12,," in page(study, figure="distribution.csv").text
    assert "0 & 1 & 72.0 & & 12.0 & & 4.0 & & 12.0 & & 2.0" in report(study, "paper")["latex_table"]


def test_before_any_label_there_is_the_baseline_and_what_is_missing(study, report, readable):
    found, text = report(study), readable(study)
    assert found["distribution"]["overall"]["shallow"]["status"] == "no data"
    assert [layer["share"]["value"] for layer in found["last_token_baseline"]] == [0.4] * 3
    assert "Keys with no answer that counts: 6 of 6." in text
    assert "figure-baseline" in text
    assert "figure-distribution" not in text


def test_one_annotator_and_an_empty_layer(study, people, report, readable):
    for task in key_tasks(study)[:4]:
        submit(task, people[0], pattern())
    found = report(study)
    assert statuses(found["agreement"]) == ["no overlap"] * 4
    empty = found["distribution"]["layers"][2]
    assert empty["keys"] == 0
    assert {(empty[name]["value"], empty[name]["status"]) for name in SHARES} == {(None, "no data")}
    assert "no overlap" in readable(study)
    assert "agreement was not measured" in report(study, "paper")["results"]


def test_shared_decoys_and_models_are_no_overlap(study, people, admin, report, readable):
    first, second = key_tasks(study)[:2]
    submit(first, people[0], pattern())
    submit(first, factories.user("bot", is_model=True), pattern())
    studies.adjudicate(first, admin, pattern())
    submit(second, people[1], pattern())
    for person in people[:2]:
        submit(studies.decoy_tasks(study)[0], person, pattern())
    found = report(study, "agreement")
    assert statuses(found["prefixes"]) == ["no overlap"] * 4
    assert (found["patterns"]["f1"]["status"], found["pairs"]) == ("no overlap", [])
    assert "no overlap" in readable(study)


def test_one_category_throughout(study, people, report, readable):
    for task in key_tasks(study):
        for person in people[:2]:
            submit(task, person)
    found = report(study, "agreement")
    assert statuses(found["prefixes"]) == ["ok", "undefined", "undefined", "ok"]
    assert found["prefixes"]["observed"]["value"] == 1
    assert found["pairs"][0]["prefixes"]["cohen_kappa"]["status"] == "undefined"
    assert found["patterns"]["no_pattern_keys"] == 6
    assert "agreement beyond chance is undefined" in readable(study)


def test_24_of_25_shows_observed_agreement_and_ac1_beside_alpha(study, people, report, page):
    submit(key_tasks(study)[0], people[0], EVERYTHING)
    submit(key_tasks(study)[0], people[1], pattern(ranks=range(24)))
    found = report(study)["agreement"]
    chance = 2 * 0.98 * 0.02 / 3
    assert [found[name]["value"] for name in COEFFICIENTS] == pytest.approx(
        [0.96, 0, -1 / 49, (0.96 - chance) / (1 - chance)]
    )
    for part in ("", "agreement"):
        text = page(study, part).text
        for shown in ("<dd>0.00<", "<dd>96%<", "<dd>0.96<", "98% of the ratings are “shallow”"):
            assert shown in text


def test_which_answers_count(study, people, report):
    first, second = key_tasks(study)[:2]
    semantic = pattern("semantic", range(25))
    submit(first, factories.user("bot", is_model=True), semantic)
    submit(first, people[3], semantic, unblinded=True)
    submit(first, people[0], semantic)
    submit(first, people[1])
    submit(first, people[2], semantic)
    submit(first, people[0], EVERYTHING)
    submit(first, people[1], semantic, unblinded=True)
    studies.skip(second, people[0])
    studies.assignment(second, people[1], draft={"patterns": [semantic]})
    found = report(study)
    overall = found["distribution"]["overall"]
    assert (overall["keys"], overall["answers"]) == (1, 2)
    assert [overall[name]["value"] for name in SHARES] == [0.5, 0, 0, 0.5]
    assert found["left_out"] == {
        "surplus": 1,
        "superseded": 1,
        "later": 2,
        "model": 1,
        "excluded": 0,
    }


def test_the_order_of_patterns_prefixes_and_annotators_changes_no_figure(people, report):
    run, rng = factories.run(), random.Random(0)
    answers = [
        [
            [(rng.choice(["shallow", "semantic"]), rng.sample(range(9), 5)) for _ in range(n % 4)]
            for n in rng.sample(range(9), 3)
        ]
        for _ in range(12)
    ]

    def figures(order):
        study = studies.study(run, order(people[:3]), annotators_per_key=3)
        for task, given in order(zip(key_tasks(study), answers, strict=True)):
            rank = order(range(25))
            for person, patterns in order(zip(people, given, strict=False)):
                written = [pattern(kind, [rank[n] for n in ranks]) for kind, ranks in patterns]
                submit(task, person, *order(written))
        found = report(study, "agreement")
        # It lays different keys over each other by rank, and here each key is ranked anew.
        del found["chance_f1"]
        pairs = [(p["prefixes"]["cohen_kappa"], p["patterns"]) for p in found["pairs"]]
        disputed = [key | {"task": 0} for key in found["disputed"]]
        found |= {"pairs": sorted(map(repr, pairs)), "disputed": disputed}
        return report(study)["distribution"], found

    assert figures(list) == figures(lambda things: sorted(things, key=lambda _: rng.random()))


def test_the_number_of_queries_does_not_grow_with_the_study(page):
    def queries(study):
        page(study)
        with CaptureQueriesContext(connection) as made:
            for part in PARTS:
                page(study, part)
        return len(made)

    small = queries(build_study(4, 2, layers=2, decoys=2))
    assert queries(build_study(30, 4, layers=5, decoys=6)) == small


@pytest.mark.parametrize(
    ("rho", "p_value", "keys", "words"),
    [
        (0.6, 0.0005, 120, "tend to be more semantic and less shallow"),
        (-0.1, 0.01, 900, "tend to be slightly more shallow and less semantic"),
        (0.7, 0.02, 12, "only a rough idea"),
        (0.5, 0.05, 12, "no clear trend"),
    ],
)
def test_the_trends_sentence_claims_what_the_test_shows(rho, p_value, keys, words):
    assert words in trend_sentence(Trend(Estimate(rho), p_value, keys, 6))


def test_one_layer_has_its_own_kappa_confusion_and_disputes(study, people, report, page):
    first, last = key_tasks(study)[0], key_tasks(study)[-1]
    for person, covered in zip(people, (15, 10), strict=False):
        submit(first, person, pattern(ranks=range(covered)))
        submit(last, person, pattern("semantic", range(28 - covered)))
    submit(last, factories.user("bot", is_model=True))
    found = report(study, "agreement", layer=0)
    [pair] = [pair["prefixes"] for pair in found["pairs"]]
    assert pair["cohen_kappa"]["value"] == pytest.approx((0.8 - 0.48) / (1 - 0.48))
    assert pair["confusion"] == [[10, 0, 0, 5], [0] * 4, [0] * 4, [0, 0, 0, 10]]
    assert found["layers"] == report(study, "agreement")["layers"][:1]
    assert ([key["task"] for key in found["disputed"]], found["model_pairs"]) == ([first.pk], [])
    assert 'agreement/?layer=2"' in page(study, "agreement").text
    assert "figure-confusion" in page(study, "agreement", layer=0).text
    assert "layer 0 only" in page(study, "agreement", layer=0, figure="confusion.csv").text
    assert "No overlap" in page(study, "agreement", layer=1).text
    assert "layers are 0 to 2" in page(study, "agreement", layer=3, status=400).text


def test_the_methods_say_that_dead_keys_were_left_out(db, report):
    run = factories.run(layers=1, keys=4)
    assert "never active" not in report(studies.study(run), "paper")["methods"]
    run.keys.filter(index=100).update(flags=["dead"])
    methods = report(studies.study(run), "paper")["methods"]
    assert "never active on the corpus were left out: 1 of the 4 mined." in methods


def test_the_methods_say_when_only_the_start_of_the_corpus_was_mined(db, report):
    run = factories.run(layers=1, keys=4)
    for stopped in (False, True):
        run.header |= {"corpus": {"stopped_early": stopped}}
        run.save()
        methods = report(studies.study(run), "paper")["methods"]
        assert ("Every sentence prefix of the start of" in methods) is stopped


def test_the_sensitivity_summary_warns_of_a_variant_with_few_keys(study, people, report):
    tasks = key_tasks(study)[:4]
    for task in tasks:
        submit(task, people[0], pattern())
    submit(tasks[0], people[1], pattern())
    assert "rests on only 1 of the 4 keys" in report(study, "sensitivity")["summary"]
    submit(tasks[1], people[1], pattern())
    assert "rests on" not in report(study, "sensitivity")["summary"]
