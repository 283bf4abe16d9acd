"""A model rater against an endpoint that behaves, and one that does not."""

import json
import threading
from collections import Counter
from dataclasses import asdict
from datetime import timedelta

import jsonschema
import pytest
from django.utils import timezone

from annotate.labelling.reading import progress_in
from annotate.rating import jobs, running
from annotate.rating.endpoint import RETRIES
from annotate.rating.models import Exchange, RatingJob
from annotate.rating.options import Options, Order
from annotate.rating.superset import read_superset
from annotate.reports.labels import StudyData
from annotate.reports.overview import overview
from annotate.reports.selection import Selection
from annotate.runs.models import Trigger
from annotate.runs.stores import open_store
from annotate.studies import exclusions, setup
from annotate.studies.answers import study_answers
from annotate.studies.guidelines import current_guideline, save_guideline
from annotate.studies.models import Annotation
from annotate.web.errors import Conflict
from mining.errors import UserError
from tests.annotate.rating.conftest import texts_of
from tests.support import factories, studies
from tests.support.stand_in import Raw, by_last_token, completion


def plainly(prefixes):
    """What the stand-in answers, by rank."""
    endings = [prefix.split()[-1] for prefix in prefixes]
    return {
        f"Ends with {word}": [rank for rank, ending in enumerate(endings) if ending == word]
        for word, count in Counter(endings).items()
        if count >= 3
    }


def test_it_rates_a_superset_and_changes_nothing_for_people(
    db, tmp_path, endpoint, rate, annotator
):
    run = factories.stored_run(tmp_path, factories.key_records(layers=2, keys=7))
    study = studies.study(run, keys_per_layer=2, decoy_share=0.2, practice=True)
    studies.submit(studies.key_tasks(study)[0], annotator, studies.pattern())

    def for_people():
        result = overview(StudyData(study), Selection())
        tasks = list(study.tasks.values_list("key", "position", "wanted"))
        figures = asdict(result.distribution), asdict(result.agreement)
        return tasks, Trigger.objects.count(), progress_in(study, annotator), figures

    before, order = for_people(), Order(endpoint.url, "tiny", options=Options(keys_per_layer=5))
    cost = jobs.estimate(study, order)
    assert (cost.requests, cost.tasks, cost.extra_keys) == (11, 5, 6)
    assert not endpoint.asked and study.members.count() == 1

    job = rate(study, keys_per_layer=5)
    assert (job.state, job.total, job.answered, job.failed) == ("done", 11, 11, 0)
    assert (job.prompt_tokens, job.completion_tokens) == (1100, 110)
    assert for_people() == before
    sent = sum(len(m["content"]) for asked in endpoint.asked for m in asked.body["messages"])
    assert cost.prompt_tokens == pytest.approx(sent / 3.5, rel=0.05)

    found, store = read_superset(study, job.member), open_store(run)
    assert Counter((key.layer, key.task is None) for key in found.answered) == {
        (layer, extra): 3 if extra else 2 for layer in (0, 1) for extra in (False, True)
    }
    shown = {asked.texts: [row["text"] for row in asked.rows] for asked in endpoint.asked}
    for key in found.answered:
        prefixes = [each.prefix for each in store.key(key.layer, key.number).triggers]
        assert {p.description: p.ranks for p in key.patterns} == plainly(prefixes)
        assert shown[frozenset(prefixes)] != prefixes
    assert any(key.patterns for key in found.answered)
    assert Counter(each.status for each in study_answers(study)) == {"model": 5, "counted": 1}
    for asked in endpoint.asked:
        assert asked.body["messages"][0]["content"].startswith(current_guideline(study).text)
        assert {name for row in asked.rows for name in row} <= {
            *("row", "text", "last_token", "document")
        }

    # More a layer, and a study that grows into what is rated: only new keys are asked about.
    assert rate(study, keys_per_layer=5).total == 0
    assert rate(study, keys_per_layer=99).answered == 4
    setup.change_settings(study, decoy_share=0)
    setup.add_keys(study, keys_per_layer=1)
    assert rate(study).total == 0
    assert sum(each.status == "model" for each in study_answers(study)) == 7
    assert len(endpoint.asked) == len({asked.texts for asked in endpoint.asked}) == 15


def test_named_and_excluded_keys_bring_no_superset_and_no_request(db, admin, endpoint, rate):
    study = studies.study(factories.run(layers=2, keys=3), keys=[(0, 100), (0, 107)])
    exclusions.exclude_key(study, [0, 107], "A test", admin)
    job = rate(study, keys_per_layer=3)
    [key] = read_superset(study, job.member).answered
    assert (key.number, key.hand_picked, len(endpoint.asked)) == (100, True, 1)


def test_a_bad_turn_of_each_kind_is_survived(db, endpoint, rate):
    never = threading.Event()
    faults = [
        lambda asked: Raw(429),
        lambda asked: Raw(503),
        lambda asked: None,
        lambda asked: never.wait(5) or None,
        lambda asked: completion('{"patterns": []}', "length"),
        lambda asked: completion(None),
        lambda asked: Raw(body=completion("{}").body[:40]),
        lambda asked: Raw(body='{"error": {"message": "Overloaded"}}'),
        lambda asked: "As a language model, I like ships.",
        lambda asked: '{"patterns": [{"description": "x", "basis": "topic", "rows": [1, 2, 99]}]}',
    ]
    study = studies.study(factories.run(layers=1, keys=len(faults)))
    keys = [task.key for task in studies.key_tasks(study)]
    first = dict(zip(map(texts_of, keys), faults, strict=True))
    endpoint.answer = lambda asked: (
        f"Here you are:\n```json\n{by_last_token(asked)}\n```"
        if asked.turn
        else first[asked.texts](asked)
    )
    job = rate(study, timeout=1.0, concurrency=8)
    assert (job.state, job.answered, job.failed) == ("done", 10, 0)
    for key, rated in zip(keys, read_superset(study, job.member).answered, strict=True):
        prefixes = list(key.triggers.values_list("prefix", flat=True)[:25])
        assert {p.description: p.ranks for p in rated.patterns} == plainly(prefixes)
    refused, again = job.exchanges.filter(key=keys[-1])
    assert "[1, 2, 99]" in refused.reply and "no row 99" in refused.error
    assert again.prompt.startswith(refused.prompt) and "no row 99" in again.prompt


def test_a_failure_is_bounded_recorded_and_taken_up_again(small, endpoint, rate):
    down, chatty, _ = (texts_of(task.key) for task in studies.key_tasks(small))
    bad = {down: Raw(500), chatty: "There is no pattern."}
    endpoint.answer = lambda asked: bad.get(asked.texts) or by_last_token(asked)
    job = rate(small)
    assert (job.state, job.answered, job.failed) == ("done", 1, 2)
    turns = Counter(asked.texts for asked in endpoint.asked)
    assert (turns[down], turns[chatty]) == (1 + RETRIES, Options().attempts)
    assert [key.patterns for key in read_superset(small, job.member).failed] == [None, None]
    assert len(study_answers(small)) == 1

    bad.clear(), endpoint.asked.clear()
    again = rate(small)
    assert again.member == job.member and not read_superset(small, job.member).failed
    assert Counter(asked.texts for asked in endpoint.asked) == {down: 1, chatty: 1}


def test_keys_that_always_fail_do_not_keep_out_the_rest(small, endpoint, rate, monkeypatch):
    endpoint.answer = lambda asked: Raw(400)
    assert rate(small, concurrency=1).failed == 3
    last = endpoint.asked[-1].texts
    endpoint.answer = lambda asked: by_last_token(asked) if asked.texts == last else Raw(400)
    monkeypatch.setattr(running, "OUTAGES_IN_A_ROW", 2)
    again = rate(small, concurrency=1)
    assert (again.state, again.answered, again.failed) == ("done", 1, 2)


@pytest.mark.parametrize(
    ("response", "failed", "said"),
    [
        (Raw(404), 0, "Check the model’s name"),
        (Raw(400, "Unsupported parameter: 'max_tokens'"), 0, "give --reasoning"),
        (Raw(400), running.OUTAGES_IN_A_ROW, "in a row"),
        (Raw(body="<html>Sign in</html>"), running.OUTAGES_IN_A_ROW, "not a chat completion"),
        (completion("No."), 9, "No request gave a usable answer"),
    ],
)
def test_an_endpoint_that_is_no_use_fails_the_job(db, endpoint, rate, response, failed, said):
    endpoint.answer = lambda asked: response
    job = rate(studies.study(factories.run(layers=1, keys=9)), concurrency=1, attempts=1)
    assert (job.state, job.failed, len(endpoint.asked)) == ("failed", failed, failed or 1)
    assert said in job.error


def test_a_reply_in_parts_or_with_senseless_counts_is_kept(small, endpoint, rate):
    parts = [{"type": "thinking", "text": "{"}, {"type": "text", "text": '{"patterns": []}'}]
    sent = {"choices": [{"message": {"content": parts}}], "usage": {"prompt_tokens": -1}}
    endpoint.answer = lambda asked: Raw(body=json.dumps(sent))
    job = rate(small, trial=1)
    kept = job.exchanges.get()
    assert (job.answered, kept.reply, kept.prompt_tokens) == (1, '{"patterns": []}', None)


def test_a_schema_is_dropped_only_if_it_was_never_taken(small, endpoint, rate):
    refusal = Raw(400, '{"error": "This response_format type is unavailable"}')
    replies = [refusal, '{"patterns": []}', '{"patterns": []}', refusal]
    endpoint.answer = lambda asked: replies.pop(0)
    dropped, taken = rate(small, trial=1), rate(small, concurrency=1)
    assert (dropped.answered, dropped.options["json_schema"]) == (1, False)
    assert (taken.answered, taken.failed, taken.options["json_schema"]) == (1, 1, True)
    assert ["response_format" in one.body for one in endpoint.asked] == [True, False, True, True]


def test_requests_run_together_up_to_the_limit(db, endpoint, rate):
    together, slots = threading.Barrier(3, timeout=20), threading.Semaphore(3)

    def answer(asked):
        if not slots.acquire(blocking=False):
            return Raw(404)
        together.wait()
        slots.release()
        return by_last_token(asked)

    endpoint.answer = answer
    assert rate(studies.study(factories.run(layers=1, keys=6)), concurrency=3).answered == 6


def test_after_a_trial_fewer_keys_a_layer_can_be_asked_for(db, endpoint, rate):
    study = studies.study(factories.run(layers=2, keys=6), keys_per_layer=1)
    rate(study, keys_per_layer=6, trial=1)
    fewer = Order(endpoint.url, "tiny", options=Options(keys_per_layer=2))
    assert jobs.estimate(study, Order(endpoint.url, "tiny")).requests == 11
    assert jobs.estimate(study, fewer).requests == 3
    found = read_superset(study, rate(study, keys_per_layer=2).member)
    assert ([key.layer for key in found.answered], found.waiting) == ([0, 0, 1, 1], [])


def test_each_source_of_a_mixed_study_gets_its_own_superset(db, endpoint, rate):
    runs = [
        factories.run(1, records=factories.key_records(1, 3, seed), model=f"tests/model-{seed}")
        for seed in (1, 2)
    ]
    study = studies.study(runs[0], other_runs=runs[1:], keys_per_layer=1)
    found = read_superset(study, rate(study, keys_per_layer=2).member)
    assert Counter(key.run for key in found.answered) == {run.pk: 2 for run in runs}


def test_a_rater_goes_on_as_it_began(small, endpoint, rate):
    first = rate(small, trial=1)
    save_guideline(small, "Something else.")
    study = setup.change_settings(small, show_next_tokens=not small.show_next_tokens)
    [note] = jobs.estimate(study, Order(endpoint.url, "tiny")).notes
    assert "keeps version 1 of the guideline" in note
    with pytest.raises(UserError, match="has answered as tiny"):
        jobs.start(study, Order(endpoint.url, "large", "tiny"))
    assert rate(study).instructions == first.instructions
    assert rate(study, name="new", trial=1).instructions.startswith("Something else.")
    shown = ["next_token" in asked.rows[0] for asked in endpoint.asked]
    assert shown == [not study.show_next_tokens] * 3 + [study.show_next_tokens]
    given = Annotation.objects.order_by("id").values_list("guideline__version", "shown_next_tokens")
    assert list(given) == list(zip([1, 1, 1, 2], shown, strict=True))


def test_a_trial_and_a_cap(db, endpoint, rate):
    study = studies.study(factories.run(layers=1, keys=7))
    assert (rate(study, trial=2).total, len(endpoint.asked)) == (2, 2)
    capped = rate(study, token_cap=200, concurrency=1)
    assert (capped.state, capped.answered, capped.total) == ("done", 2, 5)
    assert "cap" in capped.error
    endpoint.answer = lambda asked: completion(by_last_token(asked), usage=False)
    assert rate(study, token_cap=200, concurrency=1).answered == 1


@pytest.mark.parametrize("how", ["cancel", "close", "interrupt"])
def test_stopping_keeps_what_was_paid_for(small, endpoint, rate, how):
    job = jobs.start(small, Order(endpoint.url, "tiny", options=Options(concurrency=1)), here=True)

    def progress(now):
        if now.answered and how == "interrupt":
            raise KeyboardInterrupt
        if now.answered and now.is_active:
            jobs.cancel(now) if how == "cancel" else setup.change_settings(small, state="closed")

    try:
        running.run(job, "", progress)
    except KeyboardInterrupt:
        assert how == "interrupt"
    assert (job.state, job.answered) == ("failed" if how == "close" else "cancelled", 1)
    if how == "close":
        with pytest.raises(Conflict, match="closed"):
            rate(setup.change_settings(small))
        setup.change_settings(small, state="paused")
    assert (rate(small).answered, len(endpoint.asked), len(study_answers(small))) == (2, 3, 3)


def test_one_job_of_a_rater_at_a_time_until_its_process_is_gone(small, endpoint, rate, monkeypatch):
    order = Order(endpoint.url, "tiny")
    first = jobs.start(small, order, here=True)
    with pytest.raises(Conflict, match="already running"):
        jobs.start(small, order)
    assert rate(small, name="another").member != first.member

    RatingJob.objects.filter(pk=first.pk).update(lease_until=timezone.now() - timedelta(seconds=1))
    second = jobs.start(small, order, here=True)
    monkeypatch.setattr(jobs.psutil, "pid_exists", lambda pid: False)
    assert rate(small).answered == 3
    assert set(RatingJob.objects.filter(state="failed")) == {first, second}


def test_the_settings_that_are_sent(small, endpoint, rate):
    rate(small, trial=1)
    rate(small, trial=1, temperature=0.5, json_schema=False)
    rate(small, trial=1, reasoning=True, reply_tokens=9)
    plain, warm, reasoning = (asked.body for asked in endpoint.asked)
    assert plain["response_format"]["json_schema"]["schema"]["required"] == ["patterns"]
    assert (plain["model"], plain["temperature"], plain["max_tokens"]) == ("tiny", 0, 2000)
    assert set(warm) == {"model", "messages", "temperature", "seed", "max_tokens"}
    assert set(reasoning) == {"model", "messages", "response_format", "max_completion_tokens"}
    assert set(Exchange.objects.values_list("served_by", flat=True)) == {"served"}


@pytest.mark.parametrize("asks_patterns", [True, False])
def test_a_studys_own_bases_and_questions_are_put_to_it(db, endpoint, rate, asks_patterns):
    scale = {"type": "scale", "min": 1, "max": 5, "labels": {"5": "Very"}, "required": True}
    questions = [
        {"name": "clarity", "text": "How clear is it?", **scale},
        {"name": "why", "text": "Why?", "type": "text", "required": False},
    ]
    bases = {"bases": [{"name": "rhyme", "label": "Rhyme", "kind": "shallow"}]}
    study = studies.study(
        factories.run(layers=1, keys=2),
        keys_per_layer=1,
        questions=questions,
        **(bases if asks_patterns else {"asks_patterns": False}),
    )
    patterns = [{"description": "Rhymes", "basis": "rhyme", "rows": [0, 1, 2]}]
    endpoint.answer = lambda asked: json.dumps(
        {"responses": {"clarity": (9, 4)[asked.turn], "why": None}}
        | ({"patterns": patterns} if asks_patterns else {})
    )
    job = rate(study, keys_per_layer=2)
    assert (job.answered, len(endpoint.asked)) == (2, 4)
    assert [one.responses for one in job.answers.all()] == [{"clarity": 4}] * 2
    given = Annotation.objects.get()
    assert (given.responses, given.patterns.count()) == ({"clarity": 4}, asks_patterns)
    assert "How clear is it? Give a whole number from 1 to 5. 5 means “Very”." in job.instructions
    assert ('"rhyme"' in job.instructions) == ('"patterns"' in job.instructions) == asks_patterns
    schema = endpoint.asked[0].body["response_format"]["json_schema"]["schema"]
    fits = jsonschema.Draft202012Validator(schema).is_valid
    whole = json.loads(endpoint.answer(endpoint.asked[0]))
    for pattern in whole.get("patterns", ()):
        pattern["kind"] = "shallow"
    assert not fits(whole) and fits(whole | {"responses": {"clarity": 4, "why": None}})
