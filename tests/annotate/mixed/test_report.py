"""A mixed study's report, text and files keep its sources apart."""

import csv
import io
import random
import re
from math import ceil
from statistics import fmean, variance

import pytest
from scipy.stats import permutation_test, ttest_ind

from annotate.exports.archive.reading import import_archive
from annotate.exports.card import dataset_card
from annotate.exports.contents import Contents
from annotate.exports.formats import Export
from annotate.reports.reading import read_paper, read_results, read_sources
from annotate.runs.models import Job
from annotate.runs.stores import open_store
from annotate.studies.additions import additions, plan_taking_back
from annotate.studies.setup import add_keys
from mining.errors import UserError
from tests.annotate.mixed.conftest import records
from tests.support import factories, studies
from tests.support.unblinding import see_everything


@pytest.fixture
def coverage(mixed, keys):
    """Two people answer every task. (run's id, decoy) → the coverage of each of its tasks."""
    rng, found = random.Random(0), {}
    people = [factories.user(name) for name in ("first", "second")]
    for task in mixed.tasks.filter(practice=None).select_related("key"):
        of_keys = task.key.run_id == keys.pk
        least = 3 if of_keys or task.key.decoy else 18
        sizes = [least + rng.randrange(6) for _ in people]
        for person, size in zip(people, sizes, strict=True):
            pattern = studies.pattern("shallow" if of_keys else "semantic", range(size))
            studies.submit(task, person, pattern)
        found.setdefault((task.key.run_id, task.key.decoy), []).append(fmean(sizes) / 25)
    return found


def test_figures_and_text_are_each_sources_own(mixed, keys, features, coverage):
    result = read_sources(mixed, {}).result
    for source in result.sources:
        own = {kind: shares for (run, kind), shares in coverage.items() if run == source.run}
        assert {one.decoy: one.coverage.value for one in source.controls} == pytest.approx(
            {kind: fmean(shares) for kind, shares in own.items()}
        )
        alone = read_results(mixed, {"run": source.run}).result
        assert (alone.distribution, alone.agreement) == (source.distribution, source.agreement)
        assert [layer.keys for layer in alone.distribution.layers] == [3, 3]
    assert read_results(mixed, {}).result.computed_from.endswith("source “Keys” only")

    [gap], sides = result.gaps, (coverage[features.pk, ""], coverage[keys.pk, ""])
    difference = gap.coverage.difference
    assert difference.low < difference.value < difference.high
    assert difference.value == pytest.approx(fmean(sides[0]) - fmean(sides[1]))
    assert gap.coverage_within_layers.difference.value == pytest.approx(difference.value)
    assert gap.semantic.difference.value == pytest.approx(fmean(sides[0]))
    assert gap.shallow.difference.value == pytest.approx(-fmean(sides[1]))
    exact = permutation_test(sides, lambda *two, axis: ttest_ind(*two, axis=axis).statistic)
    assert gap.coverage.p_value == pytest.approx(exact.pvalue, abs=0.003)
    alphas = [source.agreement.krippendorff_alpha.value for source in result.sources]
    assert gap.krippendorff_alpha.value == pytest.approx(alphas[1] - alphas[0])

    answer = result.findings
    assert (
        f"{fmean(sides[1]):.0%} in “Keys” (6 keys)" in answer.found and gap.finding in answer.found
    )
    assert re.search("that both have, “Features” [a-z ]+ “Keys” ", gap.finding)
    assert answer.how_sure.count("that of random") == 4 and answer.how_sure.count("(α =") == 2
    # Student's 97.5% and 80% points at 5 degrees of freedom.
    least = (2.571 + 0.920) * (sum(map(variance, sides)) / 6) ** 0.5
    assert f"coverage of {ceil(100 * least)} points would show about 80%" in answer.large_enough

    paper = read_paper(mixed, {}).result
    for words in (
        "The study drew from 2 sources, “Keys” and “Features”",
        "Source “Keys”. Following Geva et al. (2021), we studied 6 feed-forward keys of",
        "Source “Features”. Following Geva et al. (2021), we studied 6 sparse-dictionary features",
        "Layer 1 used the sparse autoencoder tests/sae (512 features, top-k activation, reading "
        "h.1.mlp), which had an explained variance of 0.83 and a mean of 16.0 active features, "
        "measured on 9,000 prefixes of the corpus.",
        "down projection",
        "prefixes with the highest activations",
        "In all, 2 annotators labelled 12 units (2 a unit).",
    ):
        assert paper.methods.count(words) == 1
    assert paper.results.startswith("Coverage in “Features” is higher than that in “Keys”")
    assert "key" not in paper.results.partition("Source “Features”.")[2].lower()
    labels = [line for line in paper.latex_table.splitlines() if line.startswith(r"\label")]
    assert len(set(labels)) == 3


def test_every_page_names_its_source(mixed, keys, features, coverage, pages, api, admin):
    see_everything(admin)
    client, report = pages(admin), f"/studies/{mixed.pk}/report/"
    assert f'href="{report}sources/"' in client.get(f"/studies/{mixed.pk}/settings/").text
    assert "Features less Keys" in client.get(f"{report}sources/").text
    for page in ("", "agreement/", "sensitivity/", "keys/"):
        text = client.get(f"{report}{page}?run={features.pk}").text
        assert "This page shows one source of a mixed study" in text
        assert f"/runs/{keys.pk}/" not in text
    assert f"/runs/{features.pk}/keys/0/" in text and ", feature 1" in text
    assert "source “Keys” only" in client.get(f"{report}?figure=baseline.csv").text
    assert len(api(admin).get(f"/api/v1{report}sources/").json()["gaps"]) == 1
    assert api(admin).get(f"/api/v1{report}?run=999999").status_code == 400


def test_a_study_that_only_a_model_rated_opens_with_its_answer_and_says_so(mixed, pages, admin):
    model = factories.user("a-model", is_model=True)
    for task in studies.key_tasks(mixed):
        studies.submit(task, model, studies.pattern(ranks=range(10)))
    see_everything(admin)
    for page, read, found in (
        ("", read_results, "In 6 keys of “Keys”, model-labelled, 40% of prefixes"),
        ("sources/", read_sources, "Model-labelled coverage, the share"),
    ):
        answer = read(mixed, {}).result.findings
        assert answer == read(mixed, {"answers": "models"}).result.findings
        assert answer.found.startswith(found) and "annotators" not in answer.how_sure.lower()
        assert "do not show what people would say" in answer.how_sure
        assert found in pages(admin).get(f"/studies/{mixed.pk}/report/{page}").text
    assert read_results(mixed, {}).result.distribution.overall.keys == 0
    studies.submit(studies.key_tasks(mixed)[0], factories.user("person"))
    assert read_sources(mixed, {}).result.findings is None


def table(study, name):
    out = io.BytesIO()
    Export(study, "csv", name).write(out)
    return list(csv.DictReader(io.StringIO(out.getvalue().decode("utf-8-sig"))))


def test_tables_and_an_archive_keep_the_sources(db, tmp_path, annotator, monkeypatch):
    runs = []
    for seed, model in enumerate(("tests/one", "tests/two")):
        (tmp_path / str(seed)).mkdir()
        runs.append(factories.stored_run(tmp_path / str(seed), records(seed, keys=2), model=model))
    # The first source is the later run, so the archive's order is not the study's.
    study = studies.study(runs[1], other_runs=runs[:1], keys_per_layer=1)
    add_keys(study, run=runs[0].pk)
    studies.submit(studies.key_tasks(study)[0], annotator, studies.pattern())

    rows = [row for row in table(study, "keys") if row["unit"]]
    assert len({row["key"] for row in rows}) == 6
    assert {(row["key"][:2], row["source"], row["model"]) for row in rows} == {
        ("S1", "tests/two", "tests/two"),
        ("S2", "tests/one", "tests/one"),
    }
    assert "### Source 2: tests/one" in dataset_card(Contents(study), ["keys"])

    with (tmp_path / "study.zip").open("wb") as out:
        Export(study, "archive").write(out)
    copy = import_archive(tmp_path / "study.zip", "study.zip")
    for name in ("keys", "labels", "triggers"):
        assert table(copy, name) == table(study, name)
    for ours, theirs in zip(study.runs, copy.runs, strict=True):
        assert open_store(theirs).key(0, 100) == open_store(ours).key(0, 100)
    assert {run for run, *_ in plan_taking_back(additions(copy).get()).keys} == {copy.runs[1].pk}

    monkeypatch.setattr("annotate.exports.archive.reading.inconsistency", lambda _: "it is odd")
    with pytest.raises(UserError, match="it is odd"):
        import_archive(tmp_path / "study.zip", "study.zip")
    assert Job._base_manager.count() == 4
