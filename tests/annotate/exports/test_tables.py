import codecs
import csv
import io
import json
import re
import zipfile
from collections import Counter

import pandas
import pyarrow.parquet
import pytest

from annotate.cli.commands.export import command
from annotate.exports import contents
from annotate.exports.formats import FORMATS
from annotate.exports.tables import TABLES
from annotate.rating.models import ModelAnswer
from annotate.studies.models import Study
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.exports.made_up import AWKWARD, DRAFT, PEOPLE, full_study
from tests.annotate.exports.reporting import all_figures
from tests.support import studies


def csv_rows(study, table):
    return list(csv.DictReader(io.StringIO(exported(study, "csv", table).decode("utf-8-sig"))))


def test_every_answer_is_kept_with_its_status(study):
    rows = rows_of(study, "annotations")
    assert [(r["annotation"], r["status"], r["in_figures"], r["patterns"]) for r in rows] == [
        ("L0N100/annotator-1/1", "superseded", False, 1),
        ("L0N100/annotator-2/1", "counted", True, 1),
        ("L0N100/annotator-1/2", "counted", True, 2),
        ("L0N100/annotator-3/1", "surplus", False, 1),
        ("L0N100/model-1/1", "model", False, 1),
        ("L0N100/final", "adjudicated", False, 1),
        ("L0N107/annotator-1/1", "counted", True, 0),
        ("L0N107/annotator-2/1", "counted", True, 1),
        ("L1N100/annotator-2/1", "counted", True, 1),
        ("L1N107/annotator-3/1", "later", False, 1),
        ("decoy-1/annotator-1/1", "counted", False, 1),
        ("practice-1/annotator-1/1", "practice", False, 1),
    ]
    assert [r["annotator"] for r in rows if r["model_labelled"]] == ["model-1"]
    assert (rows[6]["active_seconds"], rows[6]["aids"]) == (12.5, ["search"])
    assert (rows[1]["guideline_version"], rows[5]["note"]) == (2, "Settled")


def test_a_prefix_gets_its_category_and_its_patterns(study):
    rows = [r for r in rows_of(study, "labels") if r["annotation"] == "L0N100/annotator-1/2"]
    assert [r["rank"] for r in rows] == list(range(25))
    assert [r["prefix"] for r in rows[:6]] == AWKWARD
    categories = ["shallow"] * 3 + ["both"] + ["semantic"] * 2 + ["not-covered"] * 19
    assert [r["category"] for r in rows] == categories
    assert [r["patterns"] for r in rows[2:5]] == [["Signs"], ["Signs", "海"], ["海"]]


def test_the_other_tables(study):
    key = {"key": "L1N100", "layer": 1, "index": 100, "decoy": None, "source": "Keys"}
    assert rows_of(study, "skips") == [key | {"annotator": "annotator-1", "reason": "-unclear"}]
    [rivers] = [r for r in rows_of(study, "patterns") if r["key"] == "L1N100"]
    assert (rivers["kind"], rivers["basis"], rivers["ranks"]) == (
        "semantic",
        "topic",
        [*range(10, 20)],
    )
    assert [
        (r["annotation"], r["verifier"], r["prefix"], r["is_trigger"], r["chosen"])
        for r in rows_of(study, "verifications")
    ] == [
        ("L0N107/annotator-2/1", "annotator-3", "old ship", True, True),
        ("L0N107/annotator-2/1", "annotator-3", "seven stones", False, True),
    ]
    assert [r["origin"] for r in rows_of(study, "verifications")] == ["reserve", "random"]
    triggers = [r for r in rows_of(study, "triggers") if r["key"] == "L0N100"]
    assert Counter(r["shown"] for r in triggers) == {True: 25, False: 3}
    assert triggers[2]["offsets"] == [[0, 2], [2, 10], [10, 16]]
    assert triggers[2]["coefficient"] == 4.875
    first = rows_of(study, "keys")[0]
    assert (first["model"], first["prefixes"], first["answers_wanted"]) == ("tests/made-up", 25, 2)


def test_the_formats_hold_the_same_rows(study):
    for name, table in TABLES.items():
        exact = rows_of(study, name)
        typed = pyarrow.parquet.read_table(io.BytesIO(exported(study, "parquet", name))).to_pylist()
        for row in typed:
            times = [c for c, kind in table.columns.items() if kind == "time" and row[c]]
            row |= {c: row[c].isoformat() for c in times}
        assert exact and typed == exact
        for cells, row in zip(csv_rows(study, name), exact, strict=True):
            assert list(cells) == list(row)
            for cell, value in zip(cells.values(), row.values(), strict=True):
                if isinstance(value, list):
                    assert json.loads(cell) == value
                else:
                    assert cell.removeprefix("'") == ("" if value is None else str(value))


def test_csv_is_safe_in_a_spreadsheet(study):
    assert exported(study, "csv").startswith(codecs.BOM_UTF8)
    prefixes = [row["prefix"] for row in csv_rows(study, "triggers")[:6]]
    assert prefixes == [f"'{text}" for text in AWKWARD[:4]] + AWKWARD[4:]
    for name in TABLES:
        cells = [cell for row in csv_rows(study, name) for cell in row.values()]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize(("format", "table"), [("jsonl", "all"), ("archive", "")])
def test_names_come_only_on_request_and_drafts_never(study, format, table):
    def text(**options):
        with zipfile.ZipFile(io.BytesIO(exported(study, format, table, **options))) as archive:
            return b"".join(map(archive.read, archive.namelist())).decode(errors="replace")

    hidden, named = text(), text(names=True)
    for name in (*PEOPLE, "a.model", "the.judge"):
        assert name in named and name not in hidden
    assert DRAFT not in hidden + named and "md5$" not in hidden + named


def test_the_tables_give_the_reports_figures(db, keylore, tmp_path):
    study = full_study(layers=3, keys=4)
    report = all_figures(study.pk)["people"]
    labels = pandas.read_parquet(io.BytesIO(exported(study, "parquet"))).query("in_figures")
    labels = labels.join(pandas.get_dummies(labels["category"], dtype=float))
    by_key = labels.groupby(["layer", "key"])[["shallow", "semantic", "both", "not-covered"]].mean()
    for layer, shares in by_key.groupby("layer").mean().iterrows():
        reported = report["distribution"]["layers"][int(layer)]
        for name, share in shares.items():
            assert reported[name.replace("-", "_")]["value"] == pytest.approx(share)

    keylore("export", study.pk, "--table", "ratings", "--out", tmp_path / "ratings.csv")
    again = keylore("agreement", tmp_path / "ratings.csv", "--json", "--categories", "4")
    for name in ("observed", "krippendorff_alpha", "fleiss_kappa", "gwet_ac1"):
        expected = report["agreement"][name]["value"]
        assert json.loads(again.stdout)[name]["value"] == pytest.approx(expected, abs=1e-12)


def test_the_size_of_a_batch_changes_nothing(study, monkeypatch):
    whole = exported(study, "jsonl", "all")
    monkeypatch.setattr(contents, "_TASKS_AT_ONCE", 1)
    assert exported(study, "jsonl", "all") == whole


def test_an_unlabelled_study_has_empty_tables_with_their_columns(db):
    study = studies.study()
    for read, format in ((pandas.read_csv, "csv"), (pandas.read_parquet, "parquet")):
        frame = read(io.BytesIO(exported(study, format)))
        assert frame.empty and list(frame) == list(TABLES["labels"].columns)


def test_random_prefixes_are_given_no_measurements(db):
    study = studies.study(decoy_share=0.25)
    study.run.keys.update(top_coefficient=5, active_share=0.5, flags=["first_token_only"])

    def by_kind(table, *columns):
        rows = [row for row in rows_of(study, table) if row["layer"] is not None]
        return {(r["decoy"], *(r[name] is None for name in columns)) for r in rows}

    expected = {
        (None, False, False, False, False),
        ("random_direction", False, False, False, False),
        ("random_prefixes", True, True, True, False),
    }
    assert by_kind("triggers", "coefficient", "coefficients", "count", "prefix") == expected
    assert (
        by_kind("keys", "flags", "top_coefficient", "active_share", "last_token_share") == expected
    )


def test_the_commands_help_names_every_format():
    (option,) = (each for each in command.params if each.name == "format")
    assert set(FORMATS) <= set(re.findall(r"\w+", option.help))


def test_a_models_responses_to_keys_beyond_the_study_are_exported(study):
    ModelAnswer.objects.filter(state="answered").update(responses={"sort": "topic"})

    def given():
        rows = rows_of(study, "model_answers")
        return [(row["responses_json"], bool(row["categories"])) for row in rows]

    assert given() == [('{"sort": "topic"}', True), (None, False)]
    Study.objects.update(asks_patterns=False)
    assert given() == [('{"sort": "topic"}', False), (None, False)]
