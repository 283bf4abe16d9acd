"""One answer to "is this the same key?", for every way in which a run arrives."""

from importlib import import_module

import pytest
from django.apps import apps

from annotate.analyses.profile.weights import find_weights, known_weights
from annotate.exports.formats import Export
from annotate.exports.importing import import_file
from annotate.reports.comparison import compare
from annotate.runs.key_spaces import twin_runs
from annotate.runs.models import Job, Run
from annotate.studies.models import Study
from mining.key_space import KeySpace
from tests.support import factories, studies

pytestmark = pytest.mark.django_db
COMMIT, NEXT_COMMIT = "a1" * 20, "b2" * 20


def run(**fields):
    return factories.run(layers=1, keys=2, **{"model": "lab/gpt", "revision": COMMIT} | fields)


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ({"model": "gpt", "dtype": "bfloat16"}, True),
        ({"revision": NEXT_COMMIT}, False),
        ({"header": {"sign": "negative"}}, False),
        ({"header": {"dictionaries": [{"digest": "d1"}]}}, False),
    ],
)
def test_the_explorer_and_the_comparison_agree_on_what_is_the_same_key(other, same):
    first, second = run(), run(**other)
    assert (first.key_space == second.key_space) is same
    assert (second in twin_runs(first)) is same
    compared = compare([studies.study(first), studies.study(second, keys=[(0, 100)])])
    assert [one.shared_keys for one in compared.studies] == [0, int(same)]


@pytest.mark.parametrize("revision", ["", "main"])
def test_a_revision_that_pins_nothing_leaves_models_apart(revision):
    assert run(revision=revision).key_space != run(model="other", revision=revision).key_space


def test_a_profile_takes_a_model_by_any_of_its_names():
    jobs = {run(), run(model="gpt")}
    [weights] = known_weights()
    assert set(weights.jobs()) == jobs
    assert {find_weights(name, [weights]) for name in ("gpt", f"lab/gpt@{COMMIT}")} == {weights}


def test_a_run_file_and_an_archive_bring_their_key_space(tmp_path):
    imported = factories.stored_run(tmp_path, revision=COMMIT, sign="negative")
    with (tmp_path / "study.zip").open("wb") as file:
        Export(studies.study(imported), "archive").write(file)
    copy = Study.objects.get(pk=import_file(tmp_path / "study.zip").id).run
    assert imported.key_space == copy.key_space == KeySpace(COMMIT, sign="negative")


def test_the_migration_gives_old_rows_what_saving_would():
    negative = run(header={"sign": "negative"})
    run(revision="")
    Run.objects.create(kind="mine", model="queued", options={"sign": "negative"})
    Job.objects.create(kind="values", model="lab/gpt", revision=COMMIT, source_run=negative)
    Job.objects.update(weights="", sign="positive")
    import_module("annotate.runs.migrations.0005_fill_key_spaces").fill(apps, None)
    assert list(Job.objects.order_by("id").values_list("weights", "sign")) == [
        (COMMIT, "negative"),
        ("lab/gpt@", "positive"),
        ("queued@", "negative"),
        (COMMIT, "negative"),
    ]
