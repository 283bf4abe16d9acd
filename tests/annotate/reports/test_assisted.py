"""Assisted estimates in a study's report, and the answer that it opens with."""

import csv
import io
import random
from math import nan

import pytest

from annotate.reports.labels import StudyData
from annotate.reports.overview import overview
from annotate.reports.selection import Selection
from annotate.runs.models import Key
from annotate.studies import exclusions
from annotate.studies.history import record
from annotate.studies.models import Annotation, Pattern, Study
from tests.support import factories, studies
from tests.support.partly_labelled import add_model, make_study, patterns_of
from tests.support.plain_assisted import plain_assisted


@pytest.fixture
def made(annotator):
    return make_study(annotator)


def read(study, **selection):
    data = StudyData(Study.objects.get(pk=study.pk), with_excluded="with_excluded" in selection)
    return overview(data, Selection(**selection))


def biased(truth):
    rng = random.Random(1)
    return {
        key: (a // 2 + rng.randint(5, 6), b + rng.randint(0, 1)) for key, (a, b) in truth.items()
    }


def plain_shares(truth, predicted, labelled):
    """A layer → its shallow, semantic and not-covered shares. `predicted` has those of each key."""

    def of(place):
        human = [shares(truth[key])[place] if key in labelled else nan for key in predicted]
        theirs = [three[place] for three in predicted.values()]
        return plain_assisted([key.layer for key in predicted], human, theirs)

    fits = [of(place) for place in range(3)]
    values = {layer: [fit[layer][0] for fit in fits] for layer in fits[0]}
    return {layer: [value / sum(three) for value in three] for layer, three in values.items()}


def shares(numbers):
    return numbers[0] / 25, numbers[1] / 25, 1 - sum(numbers) / 25


def assert_plain(found, *plain):
    for layer, expected in plain_shares(*plain).items():
        one = found.layers[layer]
        assert [one.shallow.value, one.semantic.value, one.not_covered.value] == pytest.approx(
            expected
        )


def keys_of(study):
    return [task.key for task in studies.key_tasks(study)]


def unlabel(task):
    Pattern.objects.filter(annotation__assignment__task=task).delete()
    Annotation.objects.filter(assignment__task=task).delete()
    task.assignments.all().delete()


def test_a_model_is_corrected_by_people_and_changes_none_of_their_figures(
    made, report, page, api, researcher
):
    study, truth = made
    before, said = report(study), biased(truth)
    name = add_model(study, said).pseudonym
    after, found = report(study), read(study).assisted
    assert after["distribution"] == before["distribution"]
    assert_plain(found, truth, {key: shares(said[key]) for key in said}, keys_of(study))
    assert (found.predictor, found.keys_per_layer) == (name, pytest.approx(7))
    assert 21 < found.as_precise_as < 40
    assert after["assisted"]["layers"][1]["shallow"]["low"] == found.layers[1].shallow.low

    gain = f"{name} (model-labelled) on 120 keys are as precise as {found.as_precise_as:.0f} keys"
    paper = report(study, "paper")
    assert gain in page(study).text and gain in paper["results"]
    assert found.rise.size.interval_text("+.2f") in paper["results"]
    assert "of 120 keys use a regression estimator" in paper["methods"]
    assert f"(21 in all, sampled at random) is corrected by {name} (" in paper["methods"]
    assert "Their Wilson intervals are at the effective sample size" in paper["methods"]
    assert found.rise.size.low > 0 and "layers to be more semantic (p" in after["findings"]["found"]
    own, assisted = paper["latex_table"].split(r"\end{table}")[:2]
    assert f"2 & 7 & 40 & {100 * found.layers[2].shallow.value:.1f}" in assisted
    assert "ssisted" not in own
    assert "Shallow only, assisted, layer 2" in page(study, figure="distribution.svg").text
    table = api(researcher).get(
        f"/api/v1/studies/{study.pk}/export/", {"format": "csv", "table": "estimates"}
    )
    rows = csv.DictReader(io.StringIO(table.getvalue().decode("utf-8-sig")))
    exported = {
        row["estimator"]: float(row["share"])
        for row in rows
        if (row["layer"], row["category"]) == ("", "semantic")
    }
    people = after["distribution"]["overall"]["semantic"]["value"]
    assert exported == {"people": people, "assisted": found.overall.semantic.value}
    assert report(study, answers="models")["assisted"] is None


def test_the_baseline_predicts_only_keys_that_the_sample_could_have_taken(made):
    study, truth = made
    dead, small, inexact = (key for key in truth if key.index == 1000)
    for key, change in (dead, {"flags": ["dead"]}), (small, {"size": 2}):
        Key.objects.filter(pk=key.pk).update(last_token_share=1, **change)
    Key.objects.filter(pk=inexact.pk).update(scored_in="bfloat16")
    picked, waiting, *_ = studies.key_tasks(study)
    study.tasks.filter(pk=picked.pk).update(hand_picked=True)
    unlabel(waiting)
    found, out = read(study).assisted, (dead, small, inexact, picked.key)
    predicted = {key: [key.last_token_share] * 3 for key in truth if key not in out}
    assert_plain(found, truth, predicted, keys_of(study)[2:])
    assert (found.by_model, found.left_out["hand_picked"]) == (False, 1)
    assert [(one.keys, one.predicted_keys) for one in found.layers] == [(5, 38), (7, 39), (7, 39)]


@pytest.mark.parametrize(("failures", "used"), [(6, True), (7, False)])
def test_a_model_may_fail_on_a_twentieth_of_its_keys(made, report, failures, used):
    study, truth = made
    said, labelled = biased(truth), keys_of(study)
    failed = [labelled[0], *(key for key in truth if key not in labelled)][:failures]
    add_model(study, said | dict.fromkeys(failed))
    result = read(study)
    assert result.assisted.by_model == used
    if used:
        predicted = {key: shares(said[key]) for key in said if key not in failed}
        assert_plain(result.assisted, truth, predicted, labelled)
        assert "leave out 6 keys on which the model failed" in report(study, "paper")["methods"]
    else:
        assert "no answer for 7 of the 120 keys" in result.not_assisted[0]


def test_the_model_with_most_keys_is_used_if_it_rated_peoples_keys_and_more(made):
    study, truth = made
    labelled = keys_of(study)
    add_model(study, {key: truth[key] for key in labelled}, "narrow")
    add_model(study, {key: truth[key] for key in truth if key not in labelled[:2]}, "stopped")
    stopped, narrow = read(study).not_assisted
    assert "2 of the 21 keys that people labelled" in stopped and "rate more" in narrow
    add_model(study, {key: truth[key] for key in truth if key.index < 1020}, "perfect")
    widest = add_model(study, dict.fromkeys(truth, (5, 5)), "useless")
    result = read(study)
    assert result.assisted.predictor == widest.pseudonym
    assert "are no more precise than people’s own" in result.findings.large_enough


def test_skips_and_exclusions_choose_keys_but_taking_back_an_addition_does_not(
    made, admin, annotator
):
    study, _ = made
    first, second, *_ = studies.key_tasks(study)
    exclusions.exclude_key(study, (0, first.key.index), "Garbled", admin)
    assert read(study).assisted.overall.predicted_keys == 119
    unlabel(second)
    studies.skip(second, annotator)
    result = read(study)
    assert not result.assisted
    assert "2 of 21 sampled keys were skipped or excluded" in result.not_assisted[0]
    assert read(study, with_excluded=True).assisted.overall.keys == 20
    record(study, admin, "keys_taken_back", "Took back 1 key.", keys=[[0, first.key.index]])
    assert read(study).assisted.overall.keys == 19


def test_keys_that_are_no_random_sample_or_too_few_are_refused(made, admin):
    study, _ = made
    tasks = studies.key_tasks(study)
    studies.adjudicate(tasks[0], admin)
    assert "no random sample" in read(study, source="adjudicated_only").not_assisted[0]
    for task in tasks[::2]:
        unlabel(task)
    assert (
        "at least 13 sampled keys labelled in these layers, not 10" in read(study).not_assisted[0]
    )
    study.tasks.update(hand_picked=None)
    assert "not recorded as a random sample" in read(study).not_assisted[0]
    study.run.header = {"options": {"keys": "0:100"}}
    study.run.save()
    result = read(study)
    assert not result.assisted and "hand-picked" in result.not_assisted[0]
    assert "With 10 hand-picked, they do not stand for their layers." in result.findings.found


@pytest.mark.parametrize(
    ("rise", "jitter", "found", "size"),
    [
        (0, 1, "no clear trend", "are enough to tell"),
        (0, 5, "no clear trend", "too few to rule out a trend"),
        (6, 5, "more semantic", "may overstate the trend"),
    ],
)
def test_whether_it_was_large_enough_follows_the_spread_and_not_the_trend(
    annotator, rise, jitter, found, size
):
    study = studies.study(factories.run(2, 6))
    for number, task in enumerate(studies.key_tasks(study)):
        semantic = 8 + rise * task.key.layer + jitter * (number % 3 - 1)
        studies.submit(task, annotator, *patterns_of(25 - semantic - 3, semantic))
    answer = read(study).findings
    assert found in answer.found and size in answer.large_enough
    # A score is (2 × semantic − 22) / 25, and a layer has two keys at each of three values.
    assert f"their own spread ({2 * jitter / 25 * (4 / 5) ** 0.5:.2f})" in answer.large_enough


def test_the_answer_of_a_study_that_has_hardly_begun(study, people, page):
    assert read(study).findings is None and "How sure" not in page(study).text
    first, *_, last = studies.key_tasks(study)
    studies.submit(first, people[0], *patterns_of(5, 10))
    answer = read(study).findings
    assert answer.found.startswith("In 1 key, 60% of prefixes are in a pattern: 20% in shallow")
    assert "No decoy is labelled" in answer.how_sure and "agreement is not known" in answer.how_sure
    assert "only one layer" in answer.large_enough and answer.large_enough in page(study).text
    studies.submit(last, people[0])
    size = read(study).findings.large_enough
    assert "At a guessed spread (0.50)" in size and "under 1% of the time" in size
    studies.submit(studies.decoy_tasks(study)[0], people[0], *patterns_of(5, 0))
    assert "cannot be told from that of random" in read(study).findings.how_sure
