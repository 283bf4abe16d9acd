from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotate.studies import blinding
from annotate.studies.members import add_members
from annotate.studies.progress import answer_counts, study_progress
from tests.support import factories, studies
from tests.support.studies import pattern, skip, submit


@pytest.fixture
def task(people):
    """The only task of a study that wants two answers."""
    return studies.key_tasks(studies.study(factories.run(layers=1, keys=1)))[0]


def test_a_study_finishes_when_everyone_skips(task, people):
    add_members(task.study, people[:3])
    skip(task, people[0])
    skip(task, people[1])
    assert not study_progress(task.study).finished
    skip(task, people[2])
    progress = study_progress(task.study)
    assert (progress.finished, progress.given_up, progress.complete) == (True, 1, 0)
    assert (progress.answers_counted, progress.skips) == (0, 3)


def test_too_few_raters_is_not_finished(task, people):
    assert study_progress(task.study).short_of_raters == 1
    submit(task, people[0])
    skip(task, factories.user("model1", is_model=True))
    progress = study_progress(task.study)
    assert (progress.finished, progress.short_of_raters) == (False, 1)
    add_members(task.study, people[1:2])
    assert study_progress(task.study).short_of_raters == 0
    submit(task, people[1])
    progress = study_progress(task.study)
    assert (progress.finished, progress.complete, progress.given_up) == (True, 1, 0)
    assert answer_counts(task.study) == (2, 2)


def test_nobody_waits_for_a_rater_whose_answer_would_not_count(task, people):
    add_members(task.study, people[:3])
    submit(task, people[0])
    skip(task, people[1])
    assert not study_progress(task.study).finished
    blinding.unblind(people[2], [task.study])
    assert study_progress(task.study).finished


def test_an_abandoned_claim_is_reserved_and_then_free(task, people):
    for minutes, reserved in ((5, 1), (-5, 0)):
        until = timezone.now() + timedelta(minutes=minutes)
        studies.assignment(task, people[0], reserved_until=until)
        assert study_progress(task.study).reserved == reserved


def test_times_leave_out_practice_and_models_and_count_a_revision_once(study, people):
    tasks = studies.key_tasks(study)
    for task, seconds in ((tasks[0], 10), (tasks[0], 30), (tasks[1], 50), (tasks[2], 100)):
        submit(task, people[0], active_seconds=seconds)
    submit(study.practice_keys.first().task, people[0], active_seconds=999)
    submit(tasks[0], factories.user("model1", is_model=True), active_seconds=1)
    progress = study_progress(study)
    assert (progress.median_seconds, progress.seconds_left) == (50, 50 * 21)
    assert [(r.labelled, r.counted, r.median_seconds) for r in progress.raters] == [
        (3, 3, 50),
        (1, 0, 1),
    ]


def test_practice_scores(study, people):
    first, _, empty = study.practice_keys.all()
    submit(first.task, people[0], *first.answer)
    submit(empty.task, people[0], pattern(ranks=range(5)))
    [rater] = study_progress(study).raters
    assert (rater.practice_done, rater.labelled) == (2, 0)
    assert rater.practice_agreement == pytest.approx((1 + 20 / 25) / 2)


def test_queries_do_not_grow(study, people):
    counts = []
    for group in (people[:1], people):
        for user in group:
            for task in studies.key_tasks(study)[: len(group)]:
                submit(task, user, pattern())
        with CaptureQueriesContext(connection) as queries:
            study_progress(study)
        counts.append(len(queries))
    assert counts[0] == counts[1]
