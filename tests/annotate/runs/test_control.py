import pytest
from django.db.models import ProtectedError

from annotate.runs import control
from annotate.runs.engine import leases
from annotate.runs.models import Run
from annotate.storage import files
from annotate.web.errors import Conflict
from mining.errors import UserError
from tests.annotate.runs.toy import found, fresh, raising
from tests.support import studies


def cancel_in_shard_1(job, toy, worker):
    def during(number):
        if number == 1:
            control.cancel(job)
            worker.beat()

    toy.during = during
    worker.drain()
    toy.during = lambda number: None


def test_cancel_stops_between_batches_and_resume_repeats_nothing(queue, toy, worker):
    run = queue()
    cancel_in_shard_1(run, toy, worker)
    assert (fresh(run).state, toy.ran) == ("cancelled", [0])
    control.resume(run)
    worker.drain()
    assert found(run) == toy.ran == [0, 1, 2]


@pytest.mark.django_db(transaction=True)
def test_retry_starts_from_the_beginning(queue, toy, worker):
    run = queue()
    cancel_in_shard_1(run, toy, worker)
    control.retry(run)
    assert not list(files.work_folder(run.pk).iterdir())
    worker.drain()
    assert (found(run), toy.ran) == ([0, 1, 2], [0, 0, 1, 2])


def test_actions_that_make_no_sense_are_refused(queue, worker):
    run = queue()
    for action in (control.resume, control.retry, control.archive):
        with pytest.raises(Conflict):
            action(run)
    worker.drain()
    for action in (control.resume, control.retry, control.cancel, control.put_first):
        with pytest.raises(Conflict, match="is done"):
            action(fresh(run))
    assert found(run) == [0, 1, 2]


def test_put_first_takes_the_run_that_an_analysis_waits_for_along(queue):
    queue("composition")
    values = queue("values")
    control.put_first(values)
    assert leases.claim("worker").step.job_id == values.source_run_id


def test_an_analysis_waits_for_its_run(queue, worker):
    values = queue("values")
    assert not values.steps.exists()
    worker.drain()
    assert found(values) == found(values.source_run) == [0, 1, 2]


@pytest.mark.parametrize("resumed", ["run", "analysis"])
def test_an_analysis_fails_and_resumes_with_its_run(queue, toy, worker, resumed):
    values, toy.during = queue("values"), raising(UserError("No good."))
    worker.drain()
    assert fresh(values).error.endswith("failed: No good.")
    toy.during = lambda number: None
    control.resume(values.source_run if resumed == "run" else values)
    worker.drain()
    assert found(values) == [0, 1, 2]


def test_archiving_keeps_labels_and_nothing_is_deleted_by_a_cascade(queue, worker, annotator):
    job = queue()
    worker.drain()
    run = Run.objects.get(pk=job.pk)
    label = studies.submit(studies.key_tasks(studies.study(run))[0], annotator, studies.pattern())
    control.archive(run)
    assert fresh(run).archived and found(run) == [0, 1, 2]
    for row in (run, run.corpus, annotator):
        with pytest.raises(ProtectedError):
            row.delete()
    assert label.patterns.count() == 1
    control.restore(run)
    assert not fresh(run).archived


@pytest.mark.django_db(transaction=True)
def test_archiving_a_stopped_job_frees_its_disk(queue, toy, worker):
    run = queue()
    cancel_in_shard_1(run, toy, worker)
    control.archive(run)
    assert not list(files.work_folder(run.pk).iterdir())
    control.resume(run)
    worker.drain()
    assert found(run) == [0, 1, 2]
