"""A question's figures against their definitions, in the report and in every export."""

import csv
import io
import json
import random
import zipfile
from fractions import Fraction
from math import hypot, inf
from statistics import mean

import krippendorff
import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
from scipy.stats import spearmanr

from annotate.exports.importing import import_file
from annotate.stats.responses import response_alpha
from annotate.studies.blinding import unblind
from annotate.studies.models import Study
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.questions.conftest import SORT
from tests.annotate.questions.lived import live
from tests.support import plain_report
from tests.support.routes import routes

VALUES = {"clarity": [1, 2, 3, 4, 5], "sort": SORT["choices"]}
LEVELS = {"clarity": "ordinal", "sort": "nominal"}


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def ends(estimate):
    return [estimate["value"], estimate["low"], estimate["high"]]


def given(log, name, **where):
    """For each task whose key is as `where` says: its responses to one question, if it has any."""
    found = {
        task: [one[name] for one in answers if name in one]
        for task, answers in log.items()
        if all(getattr(task.key, field) == value for field, value in where.items())
    }
    return {task: values for task, values in found.items() if values}


def plain_mean(keys):
    unit = plain_report.share([(Fraction(sum(v), len(v)) - 1) / 4 for v in keys.values()], inf)
    return [None if end is None else 1 + 4 * end for end in unit]


def plain_share(keys, value):
    shares = [Fraction(values.count(value), len(values)) for values in keys.values()]
    return plain_report.share(shares, sum(map(len, keys.values())))


def newcombe(first, second):
    gap = first[0] - second[0]
    if None in (*first, *second):
        return [gap, None, None]
    low = hypot(first[0] - first[1], second[2] - second[0])
    return [gap, gap - low, gap + hypot(first[2] - first[0], second[0] - second[1])]


def plain_alpha(keys, name):
    counts = [[values.count(value) for value in VALUES[name]] for values in keys.values()]
    return krippendorff.alpha(value_counts=counts, level_of_measurement=LEVELS[name])


def check_summary(found, keys, name):
    assert (found["keys"], found["responses"]) == (len(keys), sum(map(len, keys.values())))
    assert list(found["shares"]) == list(map(str, VALUES.get(name, ())))
    for value in VALUES.get(name, ()):
        assert ends(found["shares"][str(value)]) == close(plain_share(keys, value))
    if name == "clarity":
        assert ends(found["mean"]) == close(plain_mean(keys))


def check_gaps(found, first, second, name):
    if name == "clarity":
        expected = [newcombe(plain_mean(first), plain_mean(second))]
    else:
        values = VALUES.get(name, ())
        expected = [newcombe(plain_share(first, v), plain_share(second, v)) for v in values]
    assert [ends(one["gap"]["difference"]) for one in found] == list(map(close, expected))


def check_report(report, log, people):
    assert [question["name"] for question in report["questions"]] == ["clarity", "sort", "why"]
    for question in report["questions"]:
        name, real = question["name"], []
        for source in question["sources"]:
            own = {"name": name, "run_id": source["run"]}
            real.append(keys := given(log, **own, decoy=""))
            check_summary(source["overall"], keys, name)
            for layer, found in zip((0, 1), source["layers"], strict=True):
                check_summary(found, given(log, **own, decoy="", layer=layer), name)
            kinds = {task.key.decoy for task in given(log, **own)} - {""}
            assert {found["decoy"] for found in source["decoys"]} == kinds
            for found in source["decoys"]:
                check_summary(found, decoys := given(log, **own, decoy=found["decoy"]), name)
                check_gaps(found["gaps"], keys, decoys, name)
            if name == "clarity":
                rho = spearmanr([task.key.layer for task in keys], list(map(mean, keys.values())))
                assert source["trend"]["rho"]["value"] == close(rho.statistic)
            if name in LEVELS:
                alpha = plain_alpha(given(people, **own, decoy=""), name)
                assert source["agreement"]["krippendorff_alpha"]["value"] == close(alpha)
        for pair in question["between_sources"]:
            check_gaps(pair["gaps"], real[1], real[0], name)
        assert len(question["between_sources"]) == (len(real) - 1) * (name in LEVELS)


@pytest.mark.parametrize("level", ["ordinal", "nominal"])
def test_alpha_is_the_krippendorff_packages(level):
    for seed in range(15):
        rng = random.Random(seed)
        points = rng.randint(2, 11)
        # Some points go unused, and some keys have one rater.
        used = rng.sample(range(points), rng.randint(2, points))
        keys = [rng.choices(used, k=rng.randint(1, 5)) for _ in range(rng.randint(10, 30))]
        tallies = np.array([[key.count(value) for value in range(points)] for key in keys])
        found = response_alpha(tallies, level)
        expected = krippendorff.alpha(value_counts=tallies, level_of_measurement=level)
        assert found.value == close(expected)
        assert found.low < found.value < found.high
    assert response_alpha(np.array([[0, 2], [0, 3]]), level).value is None
    assert response_alpha(np.array([[0, 1], [1, 0]]), level).value is None


def test_a_mixed_study_with_its_own_bases_and_questions(db, admin, api, pages, tmp_path):
    lived = live(admin, patterns=True, mixed=True)
    study, client = lived.study, api(admin)
    unblind(admin, [study])

    def read(part, pk=study.pk, **query):
        reply = client.get(f"/api/v1/studies/{pk}/report/{part}/", query)
        return json.loads(reply.content, parse_constant=pytest.fail)

    report = read("questions")
    check_report(report, lived.people, lived.people)
    by_model = read("questions", answers="models")
    assert (by_model["model_labelled"], report["model_labelled"]) == (True, False)
    check_report(by_model, lived.models, lived.people)
    for run in study.runs:
        found = read("agreement", run=run.pk, layer=1)["questions"]
        assert {one["name"]: one["krippendorff_alpha"]["value"] for one in found} == {
            name: close(
                plain_alpha(given(lived.people, name, run_id=run.pk, decoy="", layer=1), name)
            )
            for name in LEVELS
        }

    keys = report["questions"][0]["sources"][0]["overall"]
    value, low, high = ends(keys["mean"])
    paper = read("paper")
    sentence = f"in “tests/tiny”, the mean was {value:.2f} (95% interval {low:.2f} to {high:.2f})."
    assert sentence in paper["results"]
    assert f"All & {keys['keys']} & {value:.2f} &" in paper["latex_table"]
    assert "we counted rhyme as shallow, and giving in as semantic" in paper["methods"]
    [row] = [
        row
        for row in rows_of(study, "question_results")
        if (row["measure"], row["source"], row["layer"], row["decoy"])
        == ("mean", "tests/tiny", None, None)
    ]
    assert [row["estimate"], row["low"], row["high"]] == [value, low, high]

    visit_everything(pages(admin), study)
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    copy = Study.objects.get(pk=import_file(tmp_path / "study.zip").id)
    assert copy.scheme == study.scheme
    for table in ("responses", "questions", "question_results", "patterns"):
        assert rows_of(copy, table) == rows_of(study, table)


def test_a_study_of_questions_only(db, admin, api, pages, tmp_path):
    lived = live(admin, patterns=False, mixed=False)
    study, client = lived.study, api(admin)
    unblind(admin, [study])
    root = f"/api/v1/studies/{study.pk}"
    check_report(client.get(f"{root}/report/questions/").json(), lived.people, lived.people)
    everyone = client.get(f"{root}/report/questions/?with_excluded=true").json()
    assert everyone["questions"][0]["sources"][0]["overall"]["keys"] == 8
    by_models = pages(admin).get(f"/studies/{study.pk}/report/questions/?answers=models").text
    assert "Model-labelled.</strong> Over 7 keys" in by_models
    assert "to say how large a rise across the layers would show" in by_models

    # No answer has a pattern, which must never be read as "no pattern was found".
    results, agreement, paper = (
        client.get(f"{root}/report/{part}").json() for part in ("", "agreement/", "paper/")
    )
    assert results["distribution"]["overall"]["not_covered"]["value"] is None
    assert results["agreement"]["observed"]["value"] is None
    assert [one["name"] for one in agreement["questions"]] == ["clarity", "sort"]
    assert "for random directions (n = " in paper["results"]
    for word in ("pattern", "shallow", "semantic", "cover"):
        assert word not in json.dumps(paper).lower()
    for address, page in visit_everything(pages(admin), study).items():
        if "/report/" in address and not address.startswith("/api/"):
            assert "not covered" not in page.text.lower(), address
    assert [rows_of(study, name) for name in ("labels", "ratings", "estimates")] == [[]] * 3

    rows = rows_of(study, "responses")
    for status, log in (("counted", lived.people), ("model", lived.models)):
        written = [
            (row["key"], row["question"], row["value"])
            for row in rows
            if row["status"] == status and not row["decoy"]
        ]
        logged = [
            (f"L{task.key.layer}N{task.key.index}", *response)
            for task, answers in log.items()
            for answer in answers
            for response in answer.items()
            if not task.key.decoy
        ]
        assert sorted(written) == sorted(logged)
    clarity = [row["status"] for row in rows if row["question"] == "clarity"]
    assert clarity.count("superseded") == study.tasks.exclude(key=None).count()
    # The model's answer to the excluded key is among them.
    assert clarity.count("excluded") == sum(map(len, lived.excluded.values())) + 1

    values = [row["value"] for row in rows]
    as_csv = csv.DictReader(io.StringIO(exported(study, "csv").decode("utf-8-sig")))
    assert [row["value"] for row in as_csv] == [str(v).replace("=", "'=") for v in values]
    head, *cells = openpyxl.load_workbook(io.BytesIO(exported(study, "xlsx")))["responses"].values
    assert [row[head.index("value")] for row in cells] == values
    with zipfile.ZipFile(io.BytesIO(exported(study, "huggingface"))) as dataset:
        table = pyarrow.parquet.read_table(io.BytesIO(dataset.read("data/responses.parquet")))
        card = dataset.read("README.md").decode()
    assert table["value"].to_pylist() == list(map(str, values))
    alpha = plain_alpha(given(lived.people, "clarity", decoy=""), "clarity")
    assert f"| `clarity` | ordinal | {alpha:.3f} |" in card
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    copy = Study.objects.get(pk=import_file(tmp_path / "study.zip").id)
    assert (copy.scheme, rows_of(copy, "responses")) == (study.scheme, rows)


def visit_everything(client, study):
    """Every page and API route of a study that needs only its id, by the address it ends at."""
    seen = {}
    for route in routes():
        address = route.pattern.replace("<study_id>", str(study.pk))
        if "<study_id>" in route.pattern and "<" not in address and "export" not in route.name:
            page = client.get(address, follow=True)
            assert page.status_code in (200, 405), address
            seen[page.request["PATH_INFO"]] = page
    assert len(seen) > 30
    return seen
